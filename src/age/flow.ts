import { SECOND_MS } from '../common/duration';
import { lastOf, nth } from '../common/nth';
import type { Sample } from '../model/queue';
import { keepsFalling } from './lag';
import { type Counting, secondsBetween, toPoints, unaccountedDeliveries, unexplained } from './points';
import { leastUncounted } from './uncounted';

/** Messages a second, over the last `seconds`. */
export interface Flow {
  seconds: number;
  /** Dead letters included, though the broker counts no publish for them. */
  arrivals: number;
  departures: number;
  /** Auto-acks included. */
  acked: number;
  /** Rejected, expired, dropped on overflow or purged. */
  leftWithoutAck: number;
  growth: number;
  /** Seconds until the queue is empty at this pace. Null when it is not shrinking. */
  drainSeconds: number | null;
}

/** Long enough to smooth out single messages, and short enough to show a stall at once. */
export const FLOW_WINDOW_SECONDS = 30;

/** Null with fewer than two samples. */
export function measureFlow(
  samples: readonly Sample[],
  windowSeconds = FLOW_WINDOW_SECONDS,
  counting?: Counting,
): Flow | null {
  if (samples.length < 2) return null;
  const endAt = lastOf(samples).at;
  const windowAt = endAt - windowSeconds * SECOND_MS;
  // The zeros from before a new queue existed would water its rates down.
  const born = samples.findIndex(({ depth, counters }) => depth + counters.published + counters.delivered > 0) - 1;
  const start = Math.max(
    0,
    born,
    samples.findLastIndex(({ at }) => at <= windowAt),
  );
  const all = toPoints(samples.slice(Math.max(0, start - 1)), counting);
  const from = Math.max(
    0,
    all.findLastIndex(({ at }) => at <= nth(samples, start).at),
  );
  const [first, second, last] = [nth(all, from), all[from + 1], lastOf(all)];
  if (!second) return null;
  const wasStill =
    first.depth === second.depth && first.published === second.published && first.completed === second.completed;
  const seconds = secondsBetween(wasStill ? { ...first, at: Math.max(first.at, windowAt) } : first, last);
  const { gained, lost } = nth(leastUncounted(all, false), from);
  // Once rejections or a mismatch are proved to be more than noise, all of it counts.
  const unproven = last.rejected > 0 ? Math.max(0, unaccountedDeliveries(last) - unaccountedDeliveries(first)) : 0;
  const net = unexplained(last) - unexplained(first) + unproven;
  const isSteadyLoss = keepsFalling(all, all.length - 1 - from);
  const turnover = Math.min(gained, lost);
  const arrivals = last.published - first.published + (gained > 0 ? turnover + Math.max(0, net) : 0);
  const unacked =
    last.rejected - first.rejected + unproven + (lost > 0 || isSteadyLoss ? turnover + Math.max(0, -net) : 0);
  const acked = last.completed - first.completed;
  const growth = (last.depth - first.depth) / seconds;
  return {
    seconds,
    arrivals: arrivals / seconds,
    departures: (acked + unacked) / seconds,
    acked: acked / seconds,
    leftWithoutAck: unacked / seconds,
    growth,
    drainSeconds: last.depth === 0 ? 0 : growth < 0 ? last.depth / -growth : null,
  };
}
