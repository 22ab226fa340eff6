import { lastOf, nth } from '../common/nth';
import { firstDeliveries, type Point, type Range, unaccountedDeliveries, unexplained } from './points';

/** When consumers took the oldest message that they still hold. */
export interface Held {
  /** The last point before that. */
  index: number;
  /** The share of the step after that point for which they had it. */
  share: number;
  /** They have had it for more than the last step. */
  isLong: boolean;
}

export function oldestHeld(points: Point[]): Held | undefined {
  const end = points.length - 1;
  const last = lastOf(points);
  const { unacked, handedOut } = last;
  if (unacked === 0 || end === 0) return undefined;
  // A redelivery hands out the same message again, unless messages have been finished meanwhile.
  const replacedSince = (point: Point): number =>
    Math.max(
      firstDeliveries(last) - firstDeliveries(point),
      Math.min(handedOut - point.handedOut, last.acked - point.acked),
    );
  const index = points.findLastIndex((point) => replacedSince(point) >= unacked);
  if (index < 0) return { index: 0, share: 1, isLong: true };
  const [before, after] = [nth(points, index), nth(points, index + 1)];
  const share = (unacked - replacedSince(after)) / (replacedSince(before) - replacedSince(after));
  return { index, share, isLong: index < end - 1 };
}

/**
 * Expiry, overflow and purges take only ready messages, so they pass over an older one that a consumer holds.
 * This is how many have gone that way since a point, and so bring the oldest message no nearer to leaving.
 */
export function passedOver(points: Point[], index: number, held: Held | undefined, isSteady: boolean): Range {
  if (!held) return { least: 0, likely: 0, most: 0 };
  const last = lastOf(points);
  const discardedSince = (from: number): number => {
    const point = nth(points, Math.max(from, index));
    const mayBeRejected = Math.max(0, unaccountedDeliveries(last) - unaccountedDeliveries(point));
    return Math.max(0, unexplained(point) - unexplained(last) - mayBeRejected);
  };
  const [least, most] = [discardedSince(held.index + 1), discardedSince(held.index)];
  const likely = least + (most - least) * held.share;
  return { least, likely, most: isSteady && !held.isLong ? likely : most };
}
