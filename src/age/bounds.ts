import { SECOND_MS } from '../common/duration';
import { nth } from './nth';
import { type Point, TICK_SECONDS } from './points';
import type { Survivors } from './survivors';

/** Seconds. `high` is null when messages may be older than the first point. */
export interface Bounds {
  low: number;
  seconds: number;
  high: number | null;
}

/** The most that a depth trails the queue: one tick to report it, and one to collect it. */
export const LAG_SECONDS = 2 * TICK_SECONDS;
/** Between the mean lag of a counter, half a tick, and that of a depth, a whole one. */
const USUAL_LAG_SECONDS = 3.5;

/** The oldest message arrived after the last point with no survivors, and before the first with some. */
export function boundAge(points: Point[], survivors: Survivors[], now: number): Bounds {
  const since = (at: number): number => Math.max(0, now - at) / SECOND_MS;
  const cleared = survivors.findLastIndex(({ most }) => most <= 0);
  const occupied = survivors.findIndex(({ least }, index) => index > cleared && least > 0);
  const low = occupied < 0 ? 0 : since(nth(points, occupied).at);
  if (cleared < 0) return { low, seconds: low, high: null };
  const high = since(nth(points, cleared).at) + nth(points, cleared).blur + LAG_SECONDS;
  const likely = since(likelyArrival(points, survivors, cleared));
  return { low, seconds: Math.min(high, Math.max(low, likely)), high };
}

function likelyArrival(points: Point[], survivors: Survivors[], cleared: number): number {
  // The oldest survivor is the one that takes the count from 0 to 1.
  const counts = survivors.map(({ likely }) => likely - 0.5);
  const before = Math.max(
    cleared,
    counts.findLastIndex((count) => count <= 0),
  );
  const [from, to] = [nth(points, before), points[before + 1]];
  if (!to) return Number.POSITIVE_INFINITY;
  const rateAfter = (index: number): number =>
    (nth(counts, index + 1) - nth(counts, index)) / (nth(points, index + 1).at - nth(points, index).at);
  // Steady arrivals are spread over the step. A burst may have come anywhere in it, so the middle errs least.
  const neighbours = [rateAfter(before - 1), ...(points[before + 2] ? [rateAfter(before + 1)] : [])];
  const steadiness = within01(Math.min(...neighbours) / rateAfter(before));
  const share =
    steadiness * within01(-nth(counts, before) / (nth(counts, before + 1) - nth(counts, before))) +
    (1 - steadiness) / 2;
  return from.at + share * (to.at - from.at) - (USUAL_LAG_SECONDS + from.blur / 2) * SECOND_MS;
}

function within01(value: number): number {
  return Number.isFinite(value) ? Math.min(1, Math.max(0, value)) : 0;
}
