import { SECOND_MS } from '../common/duration';
import { formatDuration } from '../common/format';
import { completed, type Queue, type Sample, sampleOf } from '../model/queue';
import { type Bounds, boundAge, LAG_SECONDS } from './bounds';
import { stampedAge } from './head-timestamp';
import { oldestHeld } from './held';
import { type Limits, limitsOf } from './limits';
import { lastOf, nth } from './nth';
import { consumed, type Point, toPoints } from './points';
import { countSurvivors } from './survivors';
import { leastUncounted } from './uncounted';

/** How long the oldest unfinished message has been in the queue, in seconds, at `queue.seenAt`. */
export interface Age {
  /** Null: unknown. */
  seconds: number | null;
  low: number | null;
  /** Null: at least `low`. */
  high: number | null;
  source: 'flow' | 'timestamp' | 'empty' | 'none';
  /** Why the age is unknown or has no upper bound. It follows a colon in a sentence. */
  reason?: string;
  /** The broker's own history may bound it, or narrow its bounds. */
  needsHistory?: true;
  /** The age by the publisher's timestamp, where that is well beyond `low` and the counters do not bear it out. */
  publishedAgo?: number;
}

/** `ready` leaves out the messages that consumers hold. */
export type Count = 'all' | 'ready';

const EMPTY: Age = { seconds: 0, low: 0, high: LAG_SECONDS, source: 'empty' };
/** Publishing and arriving this far apart is more than a slow network or a drifting clock. */
const LONG_BEFORE_SECONDS = 60;

/** A bound this loose comes from a hole in the samples. */
const MISSED_SWEEPS_SECONDS = 90;
const BROKER_REMEMBERS_SECONDS = 3600;

/** `samples` are oldest first. The queue as given is added to them. */
export function estimateAge(queue: Queue, samples: readonly Sample[], count: Count = 'all'): Age {
  if (queue.type === 'stream') return unknown('a stream keeps messages after they are read, so it has no age');
  if ((count === 'ready' ? queue.ready : queue.depth) === 0) return EMPTY;
  const now = sampleOf(queue);
  if (!now) return unknown(whyNoCounters(queue));
  const history = [...samples.filter(({ at }) => at < now.at), now];
  const limits = limitsOf(queue, history);
  const isPublishedTo = now.counters.published > 0 && !limits.hasRefusedPublishes;
  const points = toPoints(history, {
    ignoresPublishes: limits.hasRefusedPublishes,
    ignoresRejections: limits.requeuesToTheBack && isPublishedTo,
  });
  const mayDiscard = limits.ttl !== null || limits.hasLengthLimit;
  const survivors = countSurvivors(points, {
    onlyReady: count === 'ready',
    mayDiscard,
    isDiscarding: limits.isDroppingHead,
    losesOnlyToPurges: now.counters.published === 0 && !mayDiscard,
  });
  const bounds = boundAge(points, survivors, now.at);
  const isHeld = count === 'all' && (oldestHeld(points)?.isLong || now.depth > now.ready + now.unacked);
  // A TTL that came by policy may not apply to older messages. Where every message is accounted for, none has expired.
  const isExempt =
    isHeld || (isPublishedTo && bounds.low > (limits.ttl ?? 0) + LAG_SECONDS && isAccountedFor(now, points));
  const blind = isExempt ? undefined : hiddenTurnover(points, bounds, limits, isPublishedTo);
  const age = blind ?? qualify(isExempt ? bounds : belowTtl(bounds, limits.ttl, points), points, limits);
  return count === 'all' ? crossCheck(age, queue, points) : age;
}

function isAccountedFor({ depth, counters }: Sample, points: Point[]): boolean {
  const inLastStep = lastOf(points).published - nth(points, points.length - 2).published;
  return Math.abs(counters.published - completed(counters) - depth) <= inLastStep;
}

function unknown(reason: string): Age {
  return { seconds: null, low: null, high: null, source: 'none', reason };
}

function atLeast(seconds: number, reason: string): Age {
  const low = Math.floor(seconds);
  return low > 0 ? { seconds: low, low, high: null, source: 'flow', reason } : unknown(reason);
}

export function whyNoCounters({ state, depth }: Queue): string {
  if (state === 'minority') return 'the queue has lost its majority, so the broker has no counters for it';
  if (['down', 'crashed', 'stopped'].includes(state ?? ''))
    return `the queue is ${state}, so the broker has no counters for it`;
  if (depth !== null)
    return 'the broker counts no messages; its statistics are switched off, or its rates_mode is none';
  return 'the broker has no statistics for it; a new queue has none for about 10 s';
}

/** Arrivals that nobody counts and departures that nobody counts cancel, and look like a queue that stands still. */
function hiddenTurnover(points: Point[], bounds: Bounds, limits: Limits, isPublishedTo: boolean): Age | undefined {
  const { ttl, isDroppingHead } = limits;
  const outlivesTtl = ttl !== null && bounds.low > ttl + (isPublishedTo ? LAG_SECONDS : 0);
  if (!isDroppingHead && !outlivesTtl) return undefined;
  const start = Math.max(
    0,
    points.findLastIndex(({ depth }) => depth === 0),
  );
  if (isPublishedTo && nth(leastUncounted(points, true), start).gained === 0 && !outlivesTtl) return undefined;
  const way = isDroppingHead ? 'overflow' : `expire after ${formatDuration(ttl)}`;
  const reason = `messages arrive uncounted, as dead letters do, and ${way}, which is not counted either`;
  return atLeast(isDroppingHead || ttl === null ? 0 : unexpiredGrowth(points, ttl), reason);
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

/** No ready message outlives the queue's TTL. One that a consumer has just taken can, by a little. */
function belowTtl(bounds: Bounds, ttl: number | null, points: Point[]): Bounds {
  if (ttl === null || bounds.high === null) return bounds;
  const heldFor = lastOf(points).unacked > 0 ? Number.POSITIVE_INFINITY : LAG_SECONDS;
  const low = Math.min(bounds.low, Math.max(0, ttl - LAG_SECONDS));
  return { low, seconds: Math.min(bounds.seconds, ttl), high: Math.min(bounds.high, ttl + heldFor) };
}

/** The lower bound holds in any order of delivery. The upper one needs FIFO, and a history that goes back far enough. */
function qualify({ low, seconds, high }: Bounds, points: Point[], limits: Limits): Age {
  const [first, last] = [nth(points, 0), lastOf(points)];
  if (high === null) {
    const span = formatDuration(Math.round((last.at - first.at) / SECOND_MS));
    const reason =
      first === last
        ? 'there is no history of this queue yet'
        : `its backlog may be older than the ${span} of history there is`;
    return { ...atLeast(low, reason), needsHistory: true };
  }
  if (limits.hasPriorities)
    return atLeast(low, 'it is a priority queue, so a message of low priority may have waited longer');
  const since = points.findLast(({ at }) => at <= last.at - high * SECOND_MS) ?? first;
  if (limits.requeuesToTheBack && last.redelivered > since.redelivered) {
    return atLeast(
      low,
      'messages are being requeued, and a quorum queue with no delivery limit sends them to the back',
    );
  }
  const age: Age = { seconds: Math.round(seconds), low: Math.floor(low), high: Math.ceil(high), source: 'flow' };
  return high - seconds > MISSED_SWEEPS_SECONDS && seconds < BROKER_REMEMBERS_SECONDS
    ? { ...age, needsHistory: true }
    : age;
}

/** The head's timestamp never moves a bound: it may be from a wrong clock, or from before a dead-lettering. */
function crossCheck(age: Age, queue: Queue, points: Point[]): Age {
  const stamped = stampedAge(queue);
  if (stamped === null) return age;
  if (stamped > (age.high ?? age.low ?? 0) + LONG_BEFORE_SECONDS) return { ...age, publishedAgo: Math.round(stamped) };
  if (age.low === null || age.high === null || stamped < age.low || stamped > age.high) return age;
  // The stamp lags as the depth does, so on a queue that moves it is no better than the counters.
  const [before, last] = [points.at(-3) ?? nth(points, 0), lastOf(points)];
  const standsStill =
    consumed(last) === consumed(before) && last.depth - before.depth >= last.published - before.published;
  const isCoarse = age.high - age.low > LONG_BEFORE_SECONDS && age.low > LONG_BEFORE_SECONDS;
  const wasPublishedHere = (queue.counters?.published ?? 0) > 0;
  return wasPublishedHere && (standsStill || isCoarse)
    ? { ...age, seconds: Math.round(stamped), source: 'timestamp' }
    : age;
}
