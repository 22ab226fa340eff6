import { groupBy, memoize, sum } from '../../common/collections';
import { formatCount } from '../../common/format';
import { type ClientChannel, type ClientConnection, type Clients, connectionLabel, peerOf } from '../../model/client';
import {
  type CountedSample,
  completed,
  lowerBoundSamples,
  type Measure,
  type QueueConsumer,
  type QueueDetail,
  sinceDeparturesCounted,
} from '../../model/queue';
import { type Rise, riseOf, type Series } from '../../model/series';
import { deadLetterTargets } from '../../topology/dead-letters';
import { steadyInflow } from './backlog';
import { cycleOf } from './cycles';
import { type QueueWithRelated, redeliversRetries, rejectionsIn } from './dead-lettering';
import { type Pace, paceAcross } from './pace';
import { keepsHappening, lastSeconds, type Rhythm, rhythmOf, STEP_SECONDS, seriesOf, timelineOf } from './timeline';

/** A queue's consumers on one channel. The broker counts by channel, so this is the finest that can be told apart. */
export interface Worker {
  label: string;
  consumers: QueueConsumer[];
  channel?: ClientChannel;
  connection?: ClientConnection;
  /** False for a standby behind a single active consumer. */
  isActive: boolean;
  isBlocked: boolean;
  /** Whether the channel also consumes other queues, which are then in its numbers. */
  isShared: boolean;
  /** Infinite when there is no limit. */
  prefetch: number;
  unacked: number | null;
  acked: Rise | null;
  delivered: Rise | null;
}

export const WORKER_WINDOW_SECONDS = 30;

/** Dozens of checks ask for the workers, and a vhost can have thousands of clients. */
const channelIndex = memoize((channels: ClientChannel[]) => new Map(channels.map((one) => [one.name, one])));
const connectionIndex = memoize(
  (connections: ClientConnection[]) => new Map(connections.map((one) => [one.name, one])),
);

export function workersOf(queue: QueueDetail, { channels, connections }: Clients): Worker[] {
  const [channelsByName, connectionsByName] = [channelIndex(channels), connectionIndex(connections)];
  return [...groupBy(queue.consumerDetails, ({ channel, connection, tag }) => channel ?? connection ?? tag)].map(
    ([name, consumers]) => {
      const channel = channelsByName.get(name);
      const connection = connectionsByName.get(consumers[0]?.connection ?? '');
      const recent = (series: Series | undefined): Rise | null => {
        // A channel that has never had a delivery has no counters.
        if (series?.length === 0) return { amount: 0, seconds: WORKER_WINDOW_SECONDS, perSecond: 0 };
        return series ? riseOf(lastSeconds(sinceOpened(series, connection), WORKER_WINDOW_SECONDS)) : null;
      };
      return {
        label: connection
          ? (queue.framework?.workerNames?.[connection.name] ?? connectionLabel(connection))
          : peerOf(name),
        consumers,
        channel,
        connection,
        isActive: consumers.some(({ active }) => active),
        isBlocked: connection?.state === 'blocked',
        isShared: (channel?.consumers ?? 0) > consumers.length,
        prefetch: Math.min(
          sum(consumers.map(({ prefetch, ackRequired }) => (ackRequired && prefetch) || Number.POSITIVE_INFINITY)),
          channel?.sharedPrefetch ?? Number.POSITIVE_INFINITY,
        ),
        unacked: channel?.unacked ?? null,
        acked: recent(channel?.detail?.acked),
        delivered: recent(channel?.detail?.delivered),
      };
    },
  );
}

/** Times before a connection opened read as zero, which would halve a young worker's rate. */
function sinceOpened(series: Series, connection: ClientConnection | undefined): Series {
  const since = series.filter(({ at }) => at >= (connection?.connectedAt ?? 0));
  return since.length > 1 ? since : series;
}

export function activeConsumers({ consumerDetails, consumers }: QueueDetail): number {
  return consumerDetails.length > 0 ? consumerDetails.filter(({ active }) => active).length : (consumers ?? 0);
}

export function hasSingleActiveConsumer(queue: QueueDetail): boolean {
  return queue.arguments['x-single-active-consumer'] === true;
}

/** Whether messages have waited, sample after sample, while consumers used under half of a prefetch that is known. */
export function isUnderfed({ queue, clients }: { queue: QueueDetail; clients: Clients }): boolean {
  const room = sum(workersOf(queue, clients).map(({ isActive, prefetch }) => (isActive ? prefetch : 0)));
  const samples = timelineOf(queue).slice(-3);
  const hasRoom = ({ ready, unacked }: CountedSample): boolean => ready > unacked && unacked > 0 && unacked < room / 2;
  // RabbitMQ 4 reports a limit on the whole channel as none.
  return Number.isFinite(room) && samples.length === 3 && samples.every(hasRoom);
}

/** Why another consumer would get nothing, as a sentence. */
export function whyNoMoreConsumers(queue: QueueDetail): string | undefined {
  if (hasSingleActiveConsumer(queue)) return 'Another consumer would only stand by.';
  if (queue.exclusive) return 'The queue is exclusive to one connection, so no consumer can be added.';
  const isExclusive = queue.consumerDetails.some(({ exclusive }) => exclusive);
  return isExclusive ? 'Its consumer is exclusive, so no consumer can be added.' : undefined;
}

export function describePrefetch(prefetch: number | null): string {
  if (prefetch === null) return 'unknown';
  return prefetch > 0 && Number.isFinite(prefetch) ? formatCount(prefetch) : 'unlimited';
}

/** Long enough to hold two turns of a slow crash loop. */
const WINDOWS_SECONDS = [60, 180];
/** If this share of the redeliveries went to channels that have since closed, restarts cause them, not nacks. */
const CLOSED_CHANNELS_SHARE = 0.4;

interface Redeliveries {
  pace: Pace;
  rhythm: Rhythm;
  /** Whether consumers that disconnect and reconnect explain them. Null when the channels could not be listed. */
  followRestarts: boolean | null;
}

interface QueueWithClients extends QueueWithRelated {
  clients: Clients;
  /** Why the clients could not be listed, if so. */
  unreadable: { clients?: string };
}

/** Messages that are being delivered again and again without being finished. */
export function redeliveriesOf(observation: QueueWithClients): Redeliveries | undefined {
  const { queue, clients, unreadable } = observation;
  if (redeliversRetries(observation)) return undefined;
  const timeline = timelineOf(queue);
  const windows = WINDOWS_SECONDS.map((seconds) => {
    const samples = lastSeconds(timeline, seconds);
    const redelivered = seriesOf(samples, ({ counters }) => counters.redelivered);
    return { pace: paceAcross(samples), rhythm: rhythmOf(redelivered, queue.seenAt) };
  });
  const window = windows.find(({ rhythm }) => rhythm.times.length >= 3) ?? windows.at(-1);
  if (!window || window.pace.redelivered === 0) return undefined;
  // Messages that were requeued or dead-lettered long ago are marked too, but those are finished this time.
  if (window.pace.handedOut - window.pace.finished < window.pace.redelivered / 2) return undefined;
  if (unreadable.clients) return { ...window, followRestarts: null };
  // A poller's channel is not among the consumers', and it requeues without any restart.
  if (timeline.at(-1)?.counters.fetched !== lastSeconds(timeline, window.pace.seconds)[0]?.counters.fetched) {
    return { ...window, followRestarts: false };
  }
  const workers = workersOf(queue, clients);
  const toPresent = sum(workers.map(({ channel }) => channel?.redelivered));
  const firstAt = window.rhythm.times[0] ?? 0;
  const cameSince =
    workers.length > 0 &&
    workers.every(({ connection }) => (connection?.connectedAt ?? 0) > firstAt - 2 * STEP_SECONDS * 1000);
  const wentElsewhere = toPresent <= window.pace.redelivered * (1 - CLOSED_CHANNELS_SHARE);
  return { ...window, followRestarts: wentElsewhere || (window.rhythm.times.length === 1 && cameSince) };
}

const NAMED_FOR_RETRIES = /retr(y|ies)|back-?off/i;

/** Retries a second through one delay queue. Zero if all work comes in through it, which is scheduling and not retrying. */
export function retryRate(retry: QueueDetail, observation: QueueWithClients): number {
  const { queue, topology, clients } = observation;
  const workersPublish = workersOf(queue, clients).some(({ channel }) => channel?.published);
  const rejected = deadLetterTargets(topology, queue.name).includes(retry.name) ? rejectionsIn(observation) : undefined;
  const isRepublishedTo =
    (workersPublish || NAMED_FOR_RETRIES.test(retry.name)) &&
    Boolean(queue.counters?.published && retry.counters?.published);
  return rejected?.perSecond ?? (isRepublishedTo ? steadyInflow(retry)?.perSecond : undefined) ?? 0;
}

/** A poller that has been seen only once gets this long to come again. */
const POLL_TIMEOUT_SECONDS = 30;
const LEFT_IN_HAND_SHARE = 0.01;

/** Whether clients poll the queue, or connect now and then to drain it. A peek from the management UI does not count. */
export function hasIntermittentConsumers(queue: QueueDetail): boolean {
  const timeline = timelineOf(queue);
  const rhythm = (measure: Measure): Rhythm => rhythmOf(seriesOf(timeline, measure), queue.seenAt);
  const polls = rhythm(({ counters }) => counters.fetched + counters.fetchedAutoAck + counters.fetchedEmpty);
  const work = rhythm(({ counters }) => completed(counters) + counters.fetchedEmpty);
  const isPolled = keepsHappening(polls, 1) || (polls.quietFor ?? Number.POSITIVE_INFINITY) <= POLL_TIMEOUT_SECONDS;
  if (isPolled && (work.times.length > 0 || polls.times.length >= 3)) return true;
  const pauses = work.times.filter((at, index) => at - (work.times[index - 1] ?? at) > 2 * STEP_SECONDS * 1000);
  // Two visits will do where the last one found a backlog and cleared it.
  const visits = cycleOf(queue)?.kind === 'batches' ? 2 : 3;
  // Redeliveries are the sign of a crash, but a job that has cleared the backlog can leave with a message in hand.
  const mayRedeliver = visits === 2 ? LEFT_IN_HAND_SHARE * (queue.counters?.acked ?? 0) : 0;
  return (
    pauses.length >= visits - 1 &&
    keepsHappening(work, visits) &&
    (queue.counters?.redelivered ?? 0) <= mayRedeliver &&
    (visits === 2 ? pauses.length + 1 : pauses.length) * 3 >= work.times.length
  );
}

/** A lower bound on how long the oldest unacked delivery has been held. */
export function longestHeldSeconds(queue: QueueDetail): number {
  const samples = lowerBoundSamples(sinceDeparturesCounted(queue.samples));
  const last = samples.at(-1);
  if (!last?.unacked) return 0;
  // One of a sample's unacked messages is still held if fewer than that many have been settled since.
  const settledSince = (sample: CountedSample): number =>
    last.counters.delivered - sample.counters.delivered - (last.unacked - sample.unacked);
  const since = samples[samples.findLastIndex((sample) => settledSince(sample) >= sample.unacked) + 1];
  return (last.at - (since ?? last).at) / 1000;
}
