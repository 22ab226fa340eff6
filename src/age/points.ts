import { SECOND_MS } from '../common/duration';
import { type Counters, completed, type Sample } from '../model/queue';

/** The broker collects counters this often. Depths take up to one more round, as each queue reports on its own timer. */
export const TICK_SECONDS = 5;

/** A sample whose counters run from the first sample on, unbroken by resets. */
export interface Point {
  at: number;
  blur: number;
  depth: number;
  ready: number;
  unacked: number;
  published: number;
  completed: number;
  /** Deliveries that await an ack, redeliveries among them. */
  handedOut: number;
  acked: number;
  redelivered: number;
  /** Handed out, and surely neither acked, held nor requeued. */
  rejected: number;
  /** Messages that may have left while the counters were being reset. */
  doubtful: number;
}

export interface Counting {
  /** A full queue that refuses a publish still counts it. */
  ignoresPublishes?: boolean;
  /** Where a requeued message goes to the back, it looks like a rejection until its turn comes again. */
  ignoresRejections?: boolean;
}

export function toPoints(samples: readonly Sample[], counting: Counting = {}): Point[] {
  const points: Point[] = [];
  let earlier: Sample | undefined;
  for (const sample of usable(samples)) {
    const last = points.at(-1);
    const [is, was] = [sample.counters, (earlier ?? sample).counters];
    const isReset = hasFallen(was, is);
    const rise = (value: (counters: Counters) => number): number => (isReset ? 0 : value(is) - value(was));
    points.push({
      at: sample.at,
      blur: sample.blur ?? 0,
      depth: sample.depth,
      ready: sample.ready,
      unacked: sample.unacked,
      published: (last?.published ?? 0) + (counting.ignoresPublishes ? 0 : rise(published)),
      completed: (last?.completed ?? 0) + rise(completed),
      handedOut: (last?.handedOut ?? 0) + rise(handedOut),
      acked: (last?.acked ?? 0) + rise(acked),
      redelivered: (last?.redelivered ?? 0) + rise(redelivered),
      rejected: 0,
      doubtful: (last?.doubtful ?? 0) + (isReset ? completedDuringReset(points, sample) : 0),
    });
    earlier = sample;
  }
  if (!counting.ignoresRejections) countRejections(points);
  return points;
}

const published = (counters: Counters): number => counters.published;
const handedOut = (counters: Counters): number => counters.delivered + counters.fetched;
const acked = (counters: Counters): number => counters.acked;
const redelivered = (counters: Counters): number => counters.redelivered;

function hasFallen(was: Counters, is: Counters): boolean {
  return is.published < was.published || completed(is) < completed(was) || handedOut(is) < handedOut(was);
}

function completedDuringReset(points: Point[], after: Sample): number {
  const [before, last] = [points.at(-2), points.at(-1)];
  const atTheOldPace =
    before && last ? ((last.completed - before.completed) * (after.at - last.at)) / (last.at - before.at) : 0;
  return atTheOldPace + completed(after.counters);
}

export function isUnchanged(a: Sample, b: Sample): boolean {
  return (
    a.depth === b.depth &&
    a.ready === b.ready &&
    a.unacked === b.unacked &&
    a.counters.published === b.counters.published &&
    a.counters.redelivered === b.counters.redelivered &&
    completed(a.counters) === completed(b.counters) &&
    handedOut(a.counters) === handedOut(b.counters)
  );
}

/** Leaves out second readings of one tick, and the zeros that a broker shows while its statistics are missing. */
function usable(samples: readonly Sample[]): Sample[] {
  const kept: Sample[] = [];
  for (const [index, sample] of samples.entries()) {
    const [last, next] = [kept.at(-1), samples[index + 1]];
    if (last && sample.at <= last.at) continue;
    if (last && sample.at - last.at < (TICK_SECONDS - 0.5) * SECOND_MS && isUnchanged(last, sample)) continue;
    if (last && next && hasFallen(last.counters, sample.counters)) {
      if (!hasFallen(last.counters, next.counters) || (sample.depth === 0 && next.depth > 0)) continue;
    }
    kept.push(sample);
  }
  return kept;
}

/**
 * The broker counts no rejection, but it counts the delivery before it. A delivery that is neither acked nor held was
 * rejected or requeued. Requeued messages go out first, so a later first delivery shows that it was not requeued.
 */
function countRejections(points: Point[]): void {
  const firstDeliveries = (point: Point): number => point.handedOut - point.redelivered;
  const baseline = -Math.min(points[0]?.unacked ?? 0, points[1]?.unacked ?? 0);
  let wasRejecting = false;
  for (const [index, point] of points.entries()) {
    const [before, next] = [points[index - 1], points[index + 1] ?? point];
    if (!before) continue;
    const isConfirmed: boolean =
      firstDeliveries(next) > firstDeliveries(point) || (wasRejecting && point.redelivered === before.redelivered);
    const mayRemain = Math.max(before.unacked, point.unacked, next.unacked) + next.redelivered - point.redelivered;
    const gone = firstDeliveries(point) - point.acked - mayRemain - baseline;
    point.rejected = isConfirmed ? Math.max(before.rejected, gone) : before.rejected;
    wasRejecting = point.rejected > before.rejected;
  }
}

/** Messages that surely left by way of a consumer. */
export function consumed(point: Point): number {
  return point.completed + point.rejected;
}

/** The part of the depth that no counter explains. It rises with dead-letter arrivals, and falls with expiry and purges. */
export function unexplained(point: Point): number {
  return point.depth - point.published + consumed(point);
}

/** Polls are not in step with the broker's ticks, so two that are close together can still be a whole tick apart. */
export function secondsBetween(earlier: Point, later: Point): number {
  return Math.max(TICK_SECONDS, (later.at - earlier.at) / SECOND_MS);
}
