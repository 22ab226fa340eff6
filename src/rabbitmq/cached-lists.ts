import type { ClusterSettings } from '../config/clusters';
import type { Queue } from '../model/queue';

/** The broker gives the same list again for this many times as long as it took to make. */
const CACHED_TIMES_AS_LONG = 5;
/** A slower answer than this was held up by something else, such as a sick node. */
const MOST_WORK_MS_A_QUEUE = 2;

interface MadeList {
  digest: number;
  at: number;
  cachedUntil: number;
}

const lastMade = new WeakMap<ClusterSettings, MadeList>();

/**
 * Gives a list that came from the broker's cache the time of its first reading.
 * Taken as new, it would show thousands of busy queues standing still for half a minute, and then leaping.
 */
export function backdateIfCached(cluster: ClusterSettings, queues: Queue[], askedAt: number, at: number): Queue[] {
  const [digest, made] = [digestOf(queues), lastMade.get(cluster)];
  if (made?.digest === digest && askedAt < made.cachedUntil)
    return queues.map((queue) => ({ ...queue, seenAt: made.at }));
  const workMs = Math.min(at - askedAt, queues.length * MOST_WORK_MS_A_QUEUE);
  lastMade.set(cluster, { digest, at, cachedUntil: at + CACHED_TIMES_AS_LONG * workMs });
  return queues;
}

function digestOf(queues: Queue[]): number {
  let digest = 0;
  const add = (count: number | null): void => {
    digest = (Math.imul(digest, 0x01000193) + (count ?? -1) + 2) | 0;
  };
  for (const { depth, unacked, consumers, counters } of queues) {
    add(depth);
    add(unacked);
    add(consumers);
    if (counters) Object.values(counters).forEach(add);
  }
  return digest;
}
