import { SECOND_MS } from '../common/duration';
import { formatDuration } from '../common/format';
import { lastOf, nth } from '../common/nth';
import { completed, type Sample } from '../model/queue';
import { type Bounds, LAG_SECONDS } from './bounds';
import { keepsFalling } from './lag';
import type { Limits } from './limits';
import { consumed, type Point, secondsBetween } from './points';
import { leastUncounted } from './uncounted';

interface LowerBound {
  low: number;
  reason: string;
}

const STEPS_TO_SHOW_EXPIRY = 3;
const NEITHER_COUNTED = 'messages arrive uncounted, as dead letters do, and';

/**
 * Sets the counters' bounds against the queue's TTL and length limit. Arrivals that nobody counts and discards that
 * nobody counts cancel, and look like a queue that stands still.
 */
export function allowForDiscards(bounds: Bounds, points: Point[], limits: Limits, now: Sample): Bounds | LowerBound {
  const { ttl, isDroppingHead } = limits;
  if (ttl === null && !isDroppingHead) return bounds;
  const isPublishedTo = now.counters.published > 0 && !limits.hasRefusedPublishes;
  const start = points.findLastIndex(({ depth }) => depth === 0);
  const { gained, lost } = nth(leastUncounted(points, true), start);
  if (isDroppingHead && (!isPublishedTo || gained > 0)) {
    return { low: 0, reason: `${NEITHER_COUNTED} overflow, which is not counted either` };
  }
  if (ttl === null) return bounds;
  const isFlowing = lastOf(points).published > nth(points, start).published;
  const isAccountedFor = now.counters.published - completed(now.counters) === now.depth;
  const isExpiring = lost > 0 || isLevelUnderTraffic(points);
  if (limits.mayPredateTtl && isPublishedTo && gained === 0 && !isExpiring && (isFlowing || isAccountedFor))
    return beforeAnyExpiry(bounds, points, ttl);
  if (bounds.low <= ttl + (isPublishedTo ? LAG_SECONDS : 0)) {
    // One that a consumer has just taken can outlive the TTL by a little.
    const high = bounds.high === null || now.unacked > 0 ? bounds.high : Math.min(bounds.high, ttl + LAG_SECONDS);
    return { ...atMostTtl(bounds, ttl), high };
  }
  const low = unexpiredGrowth(points, ttl);
  // Messages are seen to expire, so the head is about as old as the TTL.
  if (isFlowing && (isExpiring || gained === 0) && now.unacked === 0)
    return { low, seconds: ttl, high: ttl + LAG_SECONDS };
  return { low, reason: `${NEITHER_COUNTED} expire after ${formatDuration(ttl)}, which is not counted either` };
}

/**
 * Nothing is seen to expire. That takes a few samples to show; past them, the messages are from before a TTL policy.
 * Those never expire, and hold up the ones behind them.
 */
function beforeAnyExpiry(bounds: Bounds, points: Point[], ttl: number): Bounds {
  const step = secondsBetween(nth(points, points.length - 2), lastOf(points));
  return bounds.seconds > ttl + LAG_SECONDS + STEPS_TO_SHOW_EXPIRY * step ? bounds : atMostTtl(bounds, ttl);
}

/** More comes than consumers take, step after step, and the depth does not move. */
function isLevelUnderTraffic(points: Point[]): boolean {
  const recent = points.slice(-STEPS_TO_SHOW_EXPIRY - 1);
  return (
    recent.length > STEPS_TO_SHOW_EXPIRY &&
    keepsFalling(recent) &&
    recent.every(({ depth }) => depth === lastOf(points).depth)
  );
}

function atMostTtl(bounds: Bounds, ttl: number): Bounds {
  if (bounds.high === null) return bounds;
  return {
    low: Math.min(bounds.low, Math.max(0, ttl - LAG_SECONDS)),
    seconds: Math.min(bounds.seconds, ttl),
    high: bounds.high,
  };
}

/** How long ago the depth first rose, by more than consumers have taken since, too lately for that to have expired. */
function unexpiredGrowth(points: Point[], ttl: number): number {
  const last = lastOf(points);
  const recent = points.filter(({ at, blur }) => (last.at - at) / SECOND_MS + blur + LAG_SECONDS < ttl);
  let trough = recent[0] ?? last;
  for (const point of recent) {
    if (point.depth < trough.depth) trough = point;
    if (point.depth - trough.depth > consumed(last) - consumed(trough)) return (last.at - point.at) / SECOND_MS;
  }
  return 0;
}
