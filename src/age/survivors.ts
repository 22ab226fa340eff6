import { SECOND_MS } from '../common/duration';
import { lastOf, nth } from './nth';
import { consumed, type Point, secondsBetween, TICK_SECONDS, unexplained } from './points';
import { leastUncounted, type Uncounted } from './uncounted';

/** How many of the messages that were in the queue at some point are still there. Zero or less: none. */
export interface Survivors {
  least: number;
  likely: number;
  most: number;
}

export interface Manner {
  /** Messages that consumers hold are left out. */
  onlyReady: boolean;
  /** The queue's settings let it discard messages, or it is full and does. */
  mayDiscard: boolean;
  isDiscarding: boolean;
  /** Nobody publishes to it, and it discards nothing: what leaves it uncounted was purged. */
  losesOnlyToPurges: boolean;
}

/** The pace of the last seconds, which the statistics do not show yet, is taken from this much time before them. */
const PACE_WINDOW_MS = 30 * SECOND_MS;
/** A steady loss can take this long to stand out from the noise. */
const LOSS_LOOKBACK_MS = 90 * SECOND_MS;

/**
 * In a FIFO queue the survivors of a moment are its depth less the departures since, and also today's depth less the
 * arrivals since. A counter only ever misses messages, so each side can only overstate, and the smaller is right.
 */
export function countSurvivors(points: Point[], manner: Manner): Survivors[] {
  const end = points.length - 1;
  const last = nth(points, end);
  const [evident, certain] = [leastUncounted(points, false), leastUncounted(points, true)];
  const recentLoss = nth(evident, lookBack(points, end)).lost > 0 && isStillLosing(points);
  const isLosing = recentLoss || manner.isDiscarding;
  const unseen = unseenArrivals(points, isLosing, manner.mayDiscard);
  const ahead = departuresAhead(points, isLosing, manner.onlyReady);
  const held = manner.onlyReady ? undefined : oldestHeld(points);
  const skipped = manner.onlyReady ? last.unacked : 0;
  const purge = lastPurge(points);

  return points.map((point, index): Survivors => {
    const byDepartures = point.depth - (consumed(last) - consumed(point));
    const byArrivals = last.depth - (last.published - point.published);
    const spared = held ? sparedSince(points, index, held) : { least: 0, likely: 0, most: 0 };
    const until = held?.isLong ? Math.max(held.index, index) : end;
    const turnover = turnoverBetween(nth(certain, index), nth(certain, until));
    const purged = purge && index < purge.index && purge.index <= until ? purge.hidden : 0;
    const gone = turnover + (manner.losesOnlyToPurges ? purged : 0) + skipped;
    const hasLost = manner.isDiscarding || nth(evident, lookBack(points, index)).lost > 0;
    const mayHaveLost = hasLost || manner.mayDiscard || !held?.isLong;
    const doubt =
      last.doubtful - point.doubtful + (nth(evident, index).gained > 0 || manner.losesOnlyToPurges ? purged : 0);
    const least = Math.min(
      byDepartures - inLastTick(points, index, consumed),
      mayHaveLost ? byArrivals + unseen.least + spared.least - inLastTick(points, end, consumed) : byDepartures,
    );
    const likely = hasLost ? Math.min(byDepartures, byArrivals + unseen.likely + spared.likely) : byDepartures;
    const most = Math.min(byDepartures, byArrivals + unseen.most + spared.most);
    const isHeld = held?.isLong ?? false;
    return {
      least:
        least -
        turnoverBetween(nth(evident, index), nth(evident, until)) -
        doubt -
        skipped -
        Math.ceil(ahead.consumed + (isHeld ? 0 : ahead.lost)),
      likely: Math.min(likely, most) - gone - (ahead.consumed + (isHeld ? 0 : ahead.lost)) / 2,
      most: most - gone + Math.min(skipped, inLastTick(points, end, consumed)),
    };
  });
}

/** Uncounted arrivals and uncounted departures at different times cancel on both sides, so they are taken off apart. */
function turnoverBetween(from: Uncounted, to: Uncounted): number {
  return Math.min(from.gained - to.gained, from.lost - to.lost);
}

/** Where to start looking for a loss that bears on this point. An empty queue wipes the slate. */
function lookBack(points: Point[], index: number): number {
  let from = index;
  const isRecent = (): boolean => index - from < 3 || nth(points, index).at - nth(points, from).at < LOSS_LOOKBACK_MS;
  while (from > 0 && nth(points, from).depth > 0 && isRecent()) from--;
  return from;
}

function stepAt(points: Point[], index: number, value: (point: Point) => number): number {
  return index < 1 ? 0 : value(nth(points, index)) - value(nth(points, index - 1));
}

function rateAt(points: Point[], index: number, value: (point: Point) => number): number {
  return index < 1 ? 0 : stepAt(points, index, value) / secondsBetween(nth(points, index - 1), nth(points, index));
}

/** The most that a counter rose in the tick before a point: its steady share, and all of any burst. */
function inLastTick(points: Point[], index: number, value: (point: Point) => number): number {
  if (points.length < 2) return 0;
  const step = Math.max(1, index);
  const steady = Math.min(
    rateAt(points, step, value),
    rateAt(points, step === 1 ? Math.min(2, points.length - 1) : step - 1, value),
  );
  const earlier = Math.max(
    0,
    secondsBetween(nth(points, step - 1), nth(points, step)) - TICK_SECONDS - nth(points, index).blur,
  );
  return stepAt(points, step, value) - steady * earlier;
}

/** One fall is a purge, or a burst that the depth has yet to show. Expiry and overflow go on. */
function isStillLosing(points: Point[]): boolean {
  const end = points.length - 1;
  const recent = points.slice(Math.max(1, end - 3)).map((_, back) => stepAt(points, end - back, unexplained));
  return recent.filter((change) => change < 0).length >= Math.min(3, recent.length) && recent.length > 1;
}

/** Publishes that the last counters include and the last depth does not. */
function unseenArrivals(points: Point[], isLosing: boolean, mayDiscard: boolean): Survivors {
  const end = points.length - 1;
  const published = (point: Point): number => point.published;
  const inLastStep = stepAt(points, end, published);
  const steady = Math.min(rateAt(points, end, published), rateAt(points, end - 1, published)) * TICK_SECONDS;
  const inTick = inLastTick(points, end, published);
  if (isLosing) return { least: 0, likely: inTick - steady / 2, most: inTick };
  const missing = Math.max(0, -stepAt(points, end, unexplained));
  const unconfirmed = missing <= inLastStep ? missing : 0;
  return { least: mayDiscard ? 0 : unconfirmed, likely: unconfirmed + steady / 2, most: inLastStep };
}

/** The most that will have left, at the recent pace, between the broker's reading and ours. */
function departuresAhead(points: Point[], isLosing: boolean, onlyReady: boolean): { consumed: number; lost: number } {
  const end = points.length - 1;
  const start = Math.max(
    0,
    points.findLastIndex(({ at }) => at <= nth(points, end).at - PACE_WINDOW_MS),
  );
  const pace = (value: (point: Point) => number): number =>
    Math.max(
      0,
      rateAt(points, end, value),
      (value(nth(points, end)) - value(nth(points, start))) / secondsBetween(nth(points, start), nth(points, end)),
    );
  const taken = onlyReady ? 2 * pace((point) => point.handedOut - point.redelivered) : 0;
  return {
    consumed: Math.max(pace(consumed), taken) * TICK_SECONDS,
    lost: isLosing ? pace((point) => -unexplained(point)) * 2 * TICK_SECONDS : 0,
  };
}

interface Held {
  /** The last point before the oldest held message was handed out. */
  index: number;
  /** The share of the step after that point for which it was held. */
  share: number;
  /** Held for more than the last step. */
  isLong: boolean;
}

function oldestHeld(points: Point[]): Held | undefined {
  const end = points.length - 1;
  const { unacked, handedOut } = nth(points, end);
  if (unacked === 0 || end === 0) return undefined;
  const index = points.findLastIndex((point) => handedOut - point.handedOut >= unacked);
  if (index < 0) return { index: 0, share: 1, isLong: true };
  const handedOutInStep = nth(points, index + 1).handedOut - nth(points, index).handedOut;
  const share = (unacked - (handedOut - nth(points, index + 1).handedOut)) / handedOutInStep;
  return { index, share, isLong: index < end - 1 };
}

/** Whether consumers hold a message that they took before the last sample but one. */
export function holdsOldMessages(points: Point[]): boolean {
  return oldestHeld(points)?.isLong ?? false;
}

/** Expiry, overflow and purges take only ready messages, so they pass over an older one that a consumer holds. */
function sparedSince(points: Point[], index: number, held: Held): Survivors {
  const last = lastOf(points);
  const mayBeRejected = (point: Point): number =>
    point.handedOut - point.redelivered - point.acked - point.unacked - point.rejected;
  const discardedSince = (from: number): number => {
    const point = nth(points, Math.max(from, index));
    return Math.max(
      0,
      unexplained(point) - unexplained(last) - Math.max(0, mayBeRejected(last) - mayBeRejected(point)),
    );
  };
  const [least, most] = [discardedSince(held.index + 1), discardedSince(held.index)];
  const likely = least + (most - least) * held.share;
  return { least, likely, most: held.isLong ? most : likely };
}

/** A purge takes every ready message, but what arrives uncounted before the next sample hides a part of that. */
function lastPurge(points: Point[]): { index: number; hidden: number } | undefined {
  for (let index = points.length - 1; index > 0; index--) {
    const [before, point] = [nth(points, index - 1), nth(points, index)];
    const [from, to] = [nth(points, Math.max(0, index - 2)), points[index + 1] ?? point];
    const taken = to.handedOut - from.handedOut + (to.completed - to.acked) - (from.completed - from.acked);
    const fall = before.ready - point.ready;
    if (fall > taken) return { index, hidden: Math.max(0, point.ready - (point.published - before.published)) };
  }
  return undefined;
}
