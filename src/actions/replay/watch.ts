import { SECOND_MS } from '../../common/duration';
import { formatDuration, plural } from '../../common/format';
import type { Reading } from './reading';

/** What became of the messages sent so far, as far as can be seen. */
export type Verdict =
  | { kind: 'watching' | 'handled' }
  | { kind: 'unverified'; why: string }
  /** The sentence says what was seen. */
  | { kind: 'failing'; sentence: string };

export interface Sighting {
  at: number;
  /** Each destination that got messages: how it was before the run, how it is, and how many it got. */
  destinations: { before: Reading; now: Reading; sent: number }[];
  bounced: number;
  /** When a retry queue last held more than it did before the run. */
  retryingAt: number | undefined;
}

/** For a handler to fail, and the broker to dead-letter the message. */
const GRACE_MS = 1500;
/** By now the statistics, which move every 5 s, must show whatever happened. */
const STATISTICS_LAG_MS = 15 * SECOND_MS;

/** Follows a batch of replayed messages until consumers have had them, for no longer than `mostSeconds`. */
export class Watch {
  private readonly emptiedAt = new Map<string, number>();

  constructor(
    private readonly startedAt: number,
    private readonly mostSeconds: number,
    /** Without it, reaching the consumers and not coming back is enough. */
    private readonly needsAcks: boolean,
  ) {}

  judge(sighting: Sighting): Verdict {
    const { at, destinations, retryingAt } = sighting;
    const verdicts = destinations.map((destination) => this.judgeOne(destination, sighting));
    const worst = (['failing', 'watching', 'unverified'] as const)
      .map((kind) => verdicts.find((verdict) => verdict.kind === kind))
      .find(Boolean);
    const isRetrying = retryingAt !== undefined && at - retryingAt < GRACE_MS;
    if (worst?.kind === 'failing' || (worst?.kind !== 'watching' && !isRetrying)) return worst ?? { kind: 'handled' };
    if (at - this.startedAt < this.mostSeconds * SECOND_MS) return { kind: 'watching' };
    const state = isRetrying ? 'some were still waiting to be retried' : 'consumers had not finished with them';
    return { kind: 'unverified', why: `${state} after ${formatDuration(this.mostSeconds)}` };
  }

  private judgeOne(
    { before, now, sent }: Sighting['destinations'][number],
    { at, bounced, retryingAt }: Sighting,
  ): Verdict {
    const { queue, ready, unacked, completed } = now;
    if (now.consumers === 0) return { kind: 'unverified', why: `${queue} has no consumers` };
    if (ready === 0 && !this.emptiedAt.has(queue)) this.emptiedAt.set(queue, at);
    const sinceEmptyMs = at - (this.emptiedAt.get(queue) ?? Number.POSITIVE_INFINITY);
    const finished = (completed ?? 0) - (before.completed ?? 0) + bounced;
    const ahead = sinceEmptyMs >= 0 ? 0 : before.ready + ready;
    const isAcked = finished >= ahead + sent;
    if (isAcked || !this.needsAcks) {
      const quietMs = isAcked && sinceEmptyMs < 0 ? at - this.startedAt : sinceEmptyMs;
      if (quietMs >= GRACE_MS) return { kind: 'handled' };
    }
    // Only a backlog that was there before shows how fast the consumers can go.
    const wait = before.bestPerSecond ? Math.min(before.ready, ready) / before.bestPerSecond : 0;
    if (sinceEmptyMs < 0 && wait > this.mostSeconds) {
      return { kind: 'unverified', why: `they wait about ${formatDuration(wait)} in ${queue}` };
    }
    if (sinceEmptyMs < STATISTICS_LAG_MS) return { kind: 'watching' };
    if (completed === null) return { kind: 'unverified', why: `the broker has no statistics for ${queue}` };
    const mayBeRetried = retryingAt !== undefined && at - retryingAt < STATISTICS_LAG_MS;
    if (ready > 0 || unacked !== 0 || mayBeRetried) return { kind: 'watching' };
    const gone = `${plural(sent - finished, 'message')} left ${queue} without an ack, and did not come back`;
    if (finished * 2 >= sent) return { kind: 'unverified', why: gone };
    return { kind: 'failing', sentence: `${gone}: its consumers seem to be rejecting them.` };
  }
}
