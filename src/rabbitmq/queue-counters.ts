import { z } from 'zod';
import { groupBy, nth } from '../common/collections';
import { HOUR_MS, MINUTE_MS } from '../common/duration';
import { attempt } from '../common/errors';
import {
  completed,
  lowerBoundSamples,
  lowerBounds,
  type Queue,
  type QueueConsumer,
  queueKey,
  type Sample,
  withoutUncounted,
} from '../model/queue';
import type { ProtocolConnection } from '../model/readers';
import { type LinkedQueue, listLinkedQueues, readAmqp10Traffic } from './amqp10/link-counts';
import type { Cluster } from './cluster';
import { isAddressable } from './management-api';
import { CLIENTS_TIMEOUT_MS, readUncountedConnections, UNCOUNTED_PROTOCOLS } from './protocols';
import { listOf, maybeText } from './schemas';

/**
 * Decides which of a queue's counters can be believed. The broker's `message_stats` count only clients that have a
 * channel: AMQP 0-9-1 and STOMP. AMQP 1.0, MQTT and stream clients leave them at zero.
 */

type Consumer = Pick<QueueConsumer, 'tag' | 'channel'>;

const MQTT_QUEUE_PREFIX = 'mqtt-subscription-';
/** Past this many vhosts, one list of all consumers is the lighter load. */
const MAX_VHOSTS_TO_ASK = 3;
/** Depth and counters are read at different moments, so they can differ by this share of the publishes. */
const LAG_SHARE = 0.02;

/**
 * The queues with their final counters: a side that is not counted in full is null. Every queue passes through here,
 * from a list or by itself, so this is where another source of counters belongs.
 * `consumers` are those of a queue that was read by itself. A list costs one more request, and more with such clients.
 */
export async function resolveCounters(cluster: Cluster, queues: Queue[], consumers?: Consumer[]): Promise<Queue[]> {
  const mayHaveSuchConsumers = (queue: Queue): boolean => consumers?.some(protocolOf) ?? Boolean(queue.consumers);
  const isInDoubt = (queue: Queue): boolean =>
    queue.counters !== null && (queue.type === 'stream' || mayHaveSuchConsumers(queue) || hasSurplus(queue));
  if (!queues.some(isInDoubt)) return queues;
  const connections = await readUncountedConnections(cluster);
  forgetOldGaps(cluster);
  if (connections?.length === 0) return queues;
  const protocols = connections && groupBy(connections, ({ vhost }) => vhost);
  const suspects = queues.filter((queue) => mayHaveSuchConsumers(queue) && (protocols?.has(queue.vhost) ?? true));
  const byQueue = consumers
    ? new Map(suspects.map((queue) => [queueKey(queue), consumers]))
    : cluster.cache.statisticsMode?.hasStatistics === false
      ? await deduceConsumers(cluster, suspects, connections)
      : await readConsumers(cluster, suspects);
  const protocolsIn = new Map(
    [...(protocols ?? [])].map(([vhost, all]) => [vhost, new Set(all.map((one) => one.protocol))]),
  );
  const linked: LinkedQueue[] = [];
  const resolved = queues.map((queue) => {
    const inUse = protocols && (protocolsIn.get(queue.vhost) ?? new Set<string>());
    if (!queue.counters || inUse?.size === 0) return queue;
    const attached = byQueue && withoutGoneConsumers(queue, byQueue.get(queueKey(queue)) ?? []);
    const departures = whyNoDepartures(queue, attached, inUse);
    if (departures) cluster.cache.departuresUncountedAt.set(queueKey(queue), queue.seenAt);
    const arrivals = whyNoArrivals(queue, departures !== undefined, inUse);
    if (!arrivals && !departures) return queue;
    const sides = { arrivals: arrivals !== undefined, departures: departures !== undefined };
    const marked = { ...queue, uncounted: { arrivals, departures }, counters: withoutUncounted(queue.counters, sides) };
    const links = attached?.filter(isAmqp10Link).length;
    if (departures && links)
      linked.push({
        queue: marked,
        counted: lowerBounds(queue.counters),
        consumers: links,
        hasUnseenPublishers: inUse?.size !== 1,
      });
    return marked;
  });
  const traffic = await readAmqp10Traffic(cluster, connections ?? [], linked);
  for (const { queue } of linked) queue.amqp10 = traffic.get(queueKey(queue));
  return resolved;
}

/** By then the broker's history has moved past them. */
function forgetOldGaps({ cache, now }: Cluster): void {
  for (const [key, at] of cache.departuresUncountedAt)
    if (now() - at > HOUR_MS) cache.departuresUncountedAt.delete(key);
}

/** `consumers` and `inUse`, the vhost's uncounted protocols, are undefined where they could not be read. */
function whyNoDepartures(queue: Queue, consumers?: Consumer[], inUse?: Set<string>): string | undefined {
  const reason = (who: string): string => `the broker counts no deliveries or acks for ${who}`;
  if (queue.type === 'stream' && inUse?.has('stream')) return reason('readers that use the stream protocol');
  if (!consumers) {
    const hasDelivered = queue.counters?.delivered || queue.counters?.deliveredAutoAck;
    return queue.consumers && !hasDelivered
      ? 'its consumers could not be read, and none has a counted delivery'
      : undefined;
  }
  // An AMQP 0-9-1 consumer also lacks a channel for its first seconds, so a connection must bear the protocol out.
  const found = consumers.flatMap((one) => protocolOf(one) ?? []).filter((name) => inUse?.has(name) ?? true);
  if (found.length === 0) return undefined;
  const names = [...new Set(found)].sort().join(' and ');
  return reason(
    found.length < consumers.length
      ? `${found.length} of its ${consumers.length} consumers (${names})`
      : `its ${names} ${found.length === 1 ? 'consumer' : 'consumers'}`,
  );
}

/** The broker does not say where a connection publishes, so only the queue's own numbers can show it. */
function whyNoArrivals(queue: Queue, hasUncountedConsumers: boolean, inUse?: Set<string>): string | undefined {
  if (!inUse && !hasUncountedConsumers) return undefined;
  // With no counted publish and no counted consumer, any number of messages may be passing through.
  if (!hasSurplus(queue) && !(hasUncountedConsumers && queue.counters?.published === 0)) return undefined;
  const names = [...(inUse ?? UNCOUNTED_PROTOCOLS.keys())].sort().join(' or ');
  return `messages may come from ${names} clients, whose publishes the broker does not count`;
}

/** The uncounted protocol that a consumer seems to use. Only AMQP 0-9-1 has tags that the broker makes up. */
function protocolOf({ tag, channel }: Consumer): string | undefined {
  if (tag === 'mqtt') return 'MQTT';
  if (tag.startsWith('stream.subid-')) return 'stream';
  return channel === null && !tag.startsWith('amq.ctag-') ? 'AMQP 1.0' : undefined;
}

/**
 * The broker goes on listing some consumers, with no channel, for minutes after they have gone: those of AMQP 1.0, and
 * those of a classic queue that were connected to another node. The queue's own count of consumers falls at once.
 */
export function withoutGoneConsumers<C extends Consumer>(queue: Queue, consumers: C[]): C[] {
  const surplus = Math.max(0, consumers.length - (queue.consumers ?? consumers.length));
  const mayBeGone = consumers.filter((one) => isAmqp10Link(one) || (queue.type === 'classic' && one.channel === null));
  // Where it is unclear which has gone, the uncounted one stays: its work would otherwise pass for a loss.
  mayBeGone.sort((a, b) => Number(lacksItsChannel(b)) - Number(lacksItsChannel(a)));
  const gone = new Set(mayBeGone.slice(0, surplus));
  return consumers.filter((consumer) => !gone.has(consumer));
}

/** A consumer of AMQP 0-9-1 that has gone, or is a few seconds old. */
export function lacksItsChannel(consumer: Consumer): boolean {
  const protocol = protocolOf(consumer);
  return consumer.channel === null && !isAmqp10Link(consumer) && protocol !== 'MQTT' && protocol !== 'stream';
}

/** Its tag is its link's number. */
export function isAmqp10Link({ tag, channel }: Consumer): boolean {
  return channel === null && /^\d+$/.test(tag);
}

/**
 * Marks the part of the broker's history in which uncounted consumers, gone since, were at work: what they finished
 * would pass for lost. `hadSuchConsumers` is for a queue that shows signs of them, where the bot did not see when.
 */
export function withEarlierGaps(
  { cache }: Cluster,
  queue: Queue,
  samples: Sample[],
  hadSuchConsumers: boolean,
): Sample[] {
  const isSuspect = hadSuchConsumers || queue.name.startsWith(MQTT_QUEUE_PREFIX);
  const seenAt = cache.departuresUncountedAt.get(queueKey(queue));
  if (!isSuspect && seenAt === undefined) return samples;
  // They may have worked on until the sweep after the last that saw them.
  const until = Math.min(lastUnexplainedDeparture(samples), isSuspect ? queue.seenAt : (seenAt ?? 0) + MINUTE_MS);
  const sides = { arrivals: false, departures: true };
  return samples.map((sample) =>
    sample.at <= until && sample.at < queue.seenAt
      ? { ...sample, counters: withoutUncounted(sample.counters, sides) }
      : sample,
  );
}

/** When the number of messages that left with no ack last reached a new high. */
function lastUnexplainedDeparture(samples: Sample[]): number {
  let [most, at] = [Number.NEGATIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const [index, { counters, depth }] of lowerBoundSamples(samples).entries()) {
    const gone = counters.published - completed(counters) - depth;
    // The newest sample is read at another moment of the broker's tick, so it does not compare with the others.
    if (index > 0 && index < samples.length - 1 && gone > most) at = nth(samples, index - 1).at;
    most = Math.max(most, gone);
  }
  return at;
}

/** Whether more messages have been in the queue than were counted as published. */
function hasSurplus({ type, depth, counters }: Queue): boolean {
  if (!counters) return false;
  const counted = lowerBounds(counters);
  // A stream keeps what has been read, and can deliver it many times.
  const seen = (depth ?? 0) + (type === 'stream' ? 0 : completed(counted));
  return seen > counted.published * (1 + LAG_SHARE);
}

const consumersSchema = listOf(
  z
    .object({
      queue: z.object({ vhost: z.string(), name: z.string() }),
      consumer_tag: z.string().catch(''),
      channel_details: z.object({ name: maybeText }).nullable().catch(null),
    })
    .transform((raw) => ({
      key: queueKey(raw.queue),
      tag: raw.consumer_tag,
      channel: raw.channel_details?.name ?? null,
    })),
);

/** The consumers in these queues' vhosts, by `queueKey`. Undefined when they could not be read. */
async function readConsumers({ api }: Cluster, queues: Queue[]): Promise<Map<string, Consumer[]> | undefined> {
  const vhosts = [...new Set(queues.map(({ vhost }) => vhost))];
  const areFew = vhosts.length <= MAX_VHOSTS_TO_ASK && vhosts.every(isAddressable);
  const paths = areFew ? vhosts.map((vhost) => ['consumers', vhost]) : [['consumers']];
  const query = { columns: 'queue.vhost,queue.name,consumer_tag,channel_details.name' };
  const replies = await attempt(
    Promise.all(paths.map((path) => api.within(CLIENTS_TIMEOUT_MS).get(path, consumersSchema, { query }))),
  );
  if (!replies.ok) return undefined;
  const consumers = replies.value.flatMap(({ value }) => value);
  return groupBy(consumers, ({ key }) => key);
}

/** With statistics off the broker lists no consumers. Links and the names of MQTT queues show those that it does not count. */
async function deduceConsumers(
  cluster: Cluster,
  queues: Queue[],
  connections: ProtocolConnection[] | undefined,
): Promise<Map<string, Consumer[]> | undefined> {
  const linked = connections && (await listLinkedQueues(cluster, connections));
  if (!linked) return undefined;
  const links = groupBy(linked, (key) => key);
  const consumersOf = (queue: Queue): Consumer[] =>
    Array.from({ length: queue.consumers ?? 0 }, (_, index) => {
      if (queue.name.startsWith(MQTT_QUEUE_PREFIX)) return { tag: 'mqtt', channel: null };
      return { tag: String(index), channel: index < (links.get(queueKey(queue))?.length ?? 0) ? null : 'unlisted' };
    });
  return new Map(queues.map((queue) => [queueKey(queue), consumersOf(queue)]));
}
