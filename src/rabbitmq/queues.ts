import { z } from 'zod';
import { nth } from '../common/collections';
import { attempt } from '../common/errors';
import { FRAMEWORKS } from '../model/frameworks';
import { lowerBounds, type Queue, type QueueConsumer, type QueueDetail, type QueueRef } from '../model/queue';
import type { Cluster } from './cluster';
import { rememberList } from './large-lists';
import { listFromMetrics, readFromMetrics } from './metrics/queues';
import { fetchQueue, fetchQueuePages, withoutRepeats } from './queue-api';
import { isAmqp10Link, resolveCounters, withEarlierGaps, withoutGoneConsumers } from './queue-counters';
import { QUEUE_COLUMNS, queueSchema, toQueue } from './queue-fields';
import { resolveFrameworks } from './queue-frameworks';
import { readHistory } from './queue-samples';
import { flag, listOf, maybeNumber, maybeText, redactedTable, redactedText, texts } from './schemas';
import { readLongInterval, readStatisticsMode } from './statistics';
import { withStreamReaders } from './stream-readers';

/** Every queue that the asker may see, in the cluster or in one vhost. One that cannot be read spoils no other. */
export function listQueues(cluster: Cluster, vhost?: string): Promise<Queue[]> {
  return list(cluster, vhost, 'statistics');
}

/** The same for a sweep. With `metricsUrl` it is current however many queues there are, and has few of their sizes. */
export async function listCurrentQueues(cluster: Cluster): Promise<Queue[]> {
  const queues = await list(cluster, undefined, 'metrics');
  rememberList(cluster, queues);
  return queues;
}

async function list(cluster: Cluster, vhost: string | undefined, prefers: 'statistics' | 'metrics'): Promise<Queue[]> {
  const mode = cluster.settings.metricsUrl && (await readStatisticsMode(cluster));
  const usesMetrics = mode?.isCounting && (prefers === 'metrics' || !mode.hasStatistics);
  const fromMetrics = usesMetrics ? await listFromMetrics(cluster, mode.hasStatistics) : undefined;
  const queues =
    fromMetrics?.filter((queue) => (vhost ?? queue.vhost) === queue.vhost) ??
    (await listFromStatistics(cluster, vhost));
  return resolveClients(
    cluster,
    queues.filter((queue) => cluster.covers(queue.vhost)),
  );
}

async function listFromStatistics(cluster: Cluster, vhost?: string): Promise<Queue[]> {
  const askedAt = cluster.now();
  // The second key gives depths even where statistics are switched off.
  const pages = await fetchQueuePages(cluster, vhost, queueSchema, {
    columns: QUEUE_COLUMNS,
    enable_queue_totals: true,
  });
  const isCounting =
    pages.every(({ value }) => value.length === 0) ||
    pages.some(({ value }) => value.some((raw) => raw.message_stats)) ||
    (await readStatisticsMode(cluster)).isCounting;
  const queues = withoutRepeats(
    pages.map(({ value, at }) => value.map((raw) => toQueue(raw, cluster.name, at, isCounting))),
  );
  if (pages.length === 1) {
    const seenAt = cluster.cache.dateList(vhost, queues, askedAt, nth(pages, 0).at);
    for (const queue of queues) queue.seenAt = seenAt;
  }
  return queues;
}

/** Adds what takes a look at the clients and the nodes. `consumers` are those of a queue that was read by itself. */
async function resolveClients(cluster: Cluster, queues: Queue[], consumers?: QueueConsumer[]): Promise<Queue[]> {
  // Quorum queues and streams report on a timer of their own.
  const classic = queues.filter(({ type, counters }) => type === 'classic' && counters);
  const interval = classic.length > 0 ? await readLongInterval(cluster) : undefined;
  if (interval) for (const queue of classic) queue.statisticsInterval = interval;
  const recognised = await resolveFrameworks(cluster, queues, consumers);
  return withStreamReaders(cluster, await resolveCounters(cluster, recognised, consumers));
}

const consumerSchema = z
  .object({
    consumer_tag: redactedText,
    channel_details: z
      .object({ name: maybeText, connection_name: maybeText, peer_host: maybeText, user: maybeText })
      .nullable()
      .catch(null),
    prefetch_count: maybeNumber,
    ack_required: z.boolean().catch(true),
    exclusive: flag,
    active: z.boolean().catch(true),
    activity_status: maybeText,
    consumer_timeout: maybeNumber,
    arguments: redactedTable,
  })
  .transform(
    (raw): QueueConsumer => ({
      tag: raw.consumer_tag,
      channel: raw.channel_details?.name ?? null,
      connection: raw.channel_details?.connection_name ?? null,
      peerHost: raw.channel_details?.peer_host ?? null,
      user: raw.channel_details?.user ?? null,
      prefetch: raw.prefetch_count,
      ackRequired: raw.ack_required,
      exclusive: raw.exclusive,
      active: raw.active,
      activity: raw.activity_status,
      timeoutMs: raw.consumer_timeout,
      arguments: raw.arguments,
    }),
  );

const incomingSchema = z
  .object({ exchange: z.object({ name: z.string() }), stats: z.object({ publish: maybeNumber }) })
  .transform(({ exchange, stats }) => ({ exchange: exchange.name, published: stats.publish }));

const detailSchema = queueSchema.extend({
  arguments: redactedTable,
  consumer_details: listOf(consumerSchema).catch([]),
  incoming: listOf(incomingSchema).catch([]),
  messages_dlx: maybeNumber,
  message_bytes_ready: maybeNumber,
  message_bytes_unacknowledged: maybeNumber,
  message_bytes_persistent: maybeNumber,
  memory: maybeNumber,
  members: texts,
  online: texts,
  consumer_utilisation: maybeNumber,
});

/**
 * One queue with its consumers and the broker's history of it. Undefined when there is no such queue.
 * The history is a request of its own, since asking for it makes the broker's totals up to 5 s older.
 */
export async function readQueue(cluster: Cluster, ref: QueueRef): Promise<QueueDetail | undefined> {
  const mode = cluster.settings.metricsUrl && (await readStatisticsMode(cluster));
  const usesMetrics = Boolean(mode?.isCounting && !mode.hasStatistics);
  // With statistics off, the totals come in place of the policy.
  const reply = await fetchQueue(cluster, ref, detailSchema, { enable_queue_totals: !usesMetrics });
  if (!reply) return undefined;
  const { value: raw, at } = reply;
  const isCounting = Boolean(raw.message_stats) || (await readStatisticsMode(cluster)).isCounting;
  const given = toQueue(raw, cluster.name, at, isCounting);
  const reported = usesMetrics ? await readFromMetrics(cluster, given) : given;
  const queue = nth(await resolveClients(cluster, [reported], usesMetrics ? undefined : raw.consumer_details), 0);
  // The detail of a classic queue on a dead node says `running`. Only the list says `down`.
  const listed = queue.depth === null ? await attempt(listQueues(cluster, ref.vhost)) : undefined;
  const state = listed?.ok ? listed.value.find(({ name }) => name === ref.name)?.state : undefined;
  const history = await readHistory(cluster, queue);
  const consumers = withoutGoneConsumers(queue, raw.consumer_details);
  const hadLinks = raw.consumer_details.some((one) => isAmqp10Link(one) && !consumers.includes(one));
  return {
    ...queue,
    state: state ?? queue.state,
    samples: withEarlierGaps(cluster, queue, history.samples, hadLinks),
    historyFailure: history.failure,
    messageStats: reported.counters && lowerBounds(reported.counters),
    consumerDetails: withLinkConnections(queue, consumers).map((one) =>
      hidesPrefetch(queue, one) ? { ...one, prefetch: null } : one,
    ),
    incoming: raw.incoming,
    awaitingDeadLetter: raw.messages_dlx,
    readyBytes: raw.message_bytes_ready,
    unackedBytes: raw.message_bytes_unacknowledged,
    persistentBytes: raw.message_bytes_persistent,
    memory: raw.memory,
    members: raw.members,
    online: raw.online,
    consumerUtilisation: raw.consumer_utilisation,
  };
}

/** The broker names no connection for an AMQP 1.0 consumer. While all are active they are alike, so any link will do. */
function withLinkConnections({ amqp10 }: Queue, consumers: QueueConsumer[]): QueueConsumer[] {
  const linked = consumers.filter(isAmqp10Link);
  if (amqp10?.links.length !== linked.length || linked.some(({ active }) => !active)) return consumers;
  return consumers.map((one) => ({
    ...one,
    connection: amqp10.links[linked.indexOf(one)]?.connection ?? one.connection,
  }));
}

/** A link has credit, and Celery a limit for its whole channel. The broker shows 0, which would read as unlimited. */
function hidesPrefetch({ framework }: Queue, consumer: QueueConsumer): boolean {
  const hasChannelPrefetch = framework !== undefined && FRAMEWORKS[framework.name].hasChannelPrefetch === true;
  return isAmqp10Link(consumer) || (hasChannelPrefetch && consumer.prefetch === 0);
}
