import { SECOND_MS } from '../common/duration';
import { nth } from '../common/nth';
import { consumed, type Point, unexplained } from './points';

/** Messages that surely came or went with no counter moving, between one point and the last. */
export interface Uncounted {
  gained: number;
  lost: number;
}

/** `collect_statistics_interval` is often raised this far, and the API does not show it. It delays only the depth. */
const SLOWEST_DEPTH_MS = 60 * SECOND_MS;
/** A depth that has changed in two such steps running shows that the interval was not raised. */
const PROMPT_STEP_MS = 20 * SECOND_MS;
const SLOWEST_PROMPT_DEPTH_MS = 9 * SECOND_MS;

/**
 * For each point, the least uncounted traffic since then that fits the samples. Depth and counters are read at
 * different moments, so a mismatch that the traffic around a sample can explain proves nothing.
 * On one node the depth is never newer than the counters. In a cluster it can be: `depthMayLead` allows for that.
 */
export function leastUncounted(points: Point[], depthMayLead: boolean): Uncounted[] {
  const result: Uncounted[] = new Array(points.length);
  let [floor, ceiling] = [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  const readings = depthReadings(points);
  let [gained, lost] = [0, 0];
  for (let index = points.length - 1; index >= 0; index--) {
    const [least, most] = plausibleRange(points, index, nth(readings, index), depthMayLead);
    if (least > ceiling) {
      lost += least - ceiling;
      [floor, ceiling] = [least, least];
    } else if (most < floor) {
      gained += floor - most;
      [floor, ceiling] = [most, most];
    } else {
      [floor, ceiling] = [Math.max(floor, least), Math.min(ceiling, most)];
    }
    result[index] = { gained, lost };
  }
  return result;
}

function plausibleRange(points: Point[], index: number, readSince: number, depthMayLead: boolean): [number, number] {
  const point = nth(points, index);
  // Nothing is known of the traffic before the first point, so that after it stands in.
  const [from, to] = index === 0 ? [point, points[1] ?? point] : [nth(points, readSince), point];
  const next = depthMayLead || point.blur > 0 ? (points[index + 1] ?? point) : point;
  const over = to.published - from.published + consumed(next) - consumed(point);
  const under = consumed(to) - consumed(from) + next.published - point.published;
  const either = point.blur > 0 ? Math.max(over, under) : 0;
  return [unexplained(point) - Math.max(under, either), unexplained(point) + Math.max(over, either)];
}

/** For each point, the earliest one after which its depth may have been read. */
export function depthReadings(points: Point[]): number[] {
  const hasJustChanged = (index: number): boolean => {
    const [before, point] = [nth(points, index - 1), nth(points, index)];
    return point.depth !== before.depth && point.at - before.at <= PROMPT_STEP_MS;
  };
  const isPrompt = points.some((_, index) => hasJustChanged(index) && hasJustChanged(index - 1));
  const slowestMs = isPrompt ? SLOWEST_PROMPT_DEPTH_MS : SLOWEST_DEPTH_MS;
  return points.map(({ at, depth }, index) => {
    let since = index - 1;
    while (since > 0 && nth(points, since).depth === depth && at - nth(points, since).at < slowestMs) since--;
    return since;
  });
}
