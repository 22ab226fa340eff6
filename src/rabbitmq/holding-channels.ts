import { z } from 'zod';
import { groupBy, lastOf, nth } from '../common/collections';
import { SECOND_MS } from '../common/duration';
import { attempt } from '../common/errors';
import type { HoldingChannel } from '../model/client';
import { type QueueDetail, type QueueName, queueKey } from '../model/queue';
import type { Series } from '../model/series';
import { hasManyClients, MAX_CHANNELS_BY_NAME } from './client-lists';
import type { Cluster } from './cluster';
import { isAddressable } from './management-api';
import { listOf, maybeText, seriesSchema } from './schemas';

/** A channel that holds more messages than it has been sent since some moment has held one of them since then. */

const TIMEOUT_MS = 3 * SECOND_MS;
/** Past this many vhosts, one list of the whole cluster is the lighter load. */
const MAX_VHOSTS_TO_ASK = 3;
/** Each channel's history takes a request or two. */
const MAX_CHANNELS = { ofAQueue: 4, inAll: 20 };
/** A channel that was sent all it holds within this time is at work. */
const AT_WORK_SECONDS = 10;
/** What the broker keeps by default. */
const SPANS = [
  { msg_rates_age: 600, msg_rates_incr: 5 },
  { msg_rates_age: 3600, msg_rates_incr: 60 },
];

const channelSchema = z
  .object({
    name: z.string(),
    consumer_count: z.number(),
    messages_unacknowledged: z.number(),
    message_stats: z.object({ deliver_get: z.number(), deliver_get_details: z.object({ rate: z.number() }) }),
  })
  .transform((raw) => ({
    name: raw.name,
    consumers: raw.consumer_count,
    unacked: raw.messages_unacknowledged,
    delivered: raw.message_stats.deliver_get,
    perSecond: raw.message_stats.deliver_get_details.rate,
  }));
const CHANNEL_COLUMNS =
  'name,consumer_count,messages_unacknowledged,message_stats.deliver_get,message_stats.deliver_get_details.rate';

type Channel = z.output<typeof channelSchema>;

const consumerSchema = z
  .object({ queue: z.object({ vhost: z.string(), name: z.string() }), channel_details: z.object({ name: maybeText }) })
  .transform((raw) => ({ key: queueKey(raw.queue), channel: raw.channel_details.name }));
const CONSUMER_COLUMNS = 'queue.vhost,queue.name,channel_details.name';

/** One that was read by itself comes with its consumers. */
type HoldingQueue = QueueName & Partial<Pick<QueueDetail, 'consumerDetails'>>;

/**
 * For these queues, by `queueKey`, the channel that has held a message longest. The first queues come first where there
 * are too many. It takes one list of channels while all are at work.
 */
export async function readHoldingChannels(
  cluster: Cluster,
  queues: HoldingQueue[],
): Promise<Map<string, HoldingChannel>> {
  const api = cluster.api.within(TIMEOUT_MS);
  const vhosts = [...new Set(queues.map(({ vhost }) => vhost))];
  const areFew = vhosts.length <= MAX_VHOSTS_TO_ASK && vhosts.every(isAddressable);
  const list = async <T>(paths: string[][], item: z.ZodType<T>, columns: string): Promise<T[]> =>
    (await Promise.all(paths.map((path) => api.get(path, listOf(item), { query: { columns } })))).flatMap(
      ({ value }) => value,
    );
  const channelPaths = areFew ? vhosts.map((vhost) => ['vhosts', vhost, 'channels']) : [['channels']];
  const known = queues.every(({ consumerDetails }) => consumerDetails)
    ? queues.flatMap((queue) => queue.consumerDetails?.map(({ channel }) => ({ key: queueKey(queue), channel })) ?? [])
    : undefined;
  const names = known && [...new Set(known.flatMap(({ channel }) => channel ?? []))];
  const channels =
    names && names.length <= MAX_CHANNELS_BY_NAME && hasManyClients(cluster)
      ? await readTotalsByName(api, names)
      : await list(channelPaths, channelSchema, CHANNEL_COLUMNS);
  const slow = channels.filter(({ unacked, perSecond }) => unacked > perSecond * AT_WORK_SECONDS);
  if (slow.length === 0) return new Map();

  const consumerPaths = areFew ? vhosts.map((vhost) => ['consumers', vhost]) : [['consumers']];
  const consumers = groupBy(
    known ?? (await list(consumerPaths, consumerSchema, CONSUMER_COLUMNS)),
    ({ channel }) => channel,
  );
  // A channel's numbers are those of all its queues together, so one that is shared proves nothing about any.
  const byQueue = groupBy(slow, ({ name, consumers: count }) => {
    const own = consumers.get(name);
    return own?.length === count && own.every(({ key }) => key === own[0].key) ? own[0].key : undefined;
  });
  // A worker that hangs falls behind the others in deliveries.
  const suspects = queues.map(queueKey).flatMap((key) =>
    (byQueue.get(key) ?? [])
      .toSorted((a, b) => a.perSecond - b.perSecond || a.delivered - b.delivered)
      .slice(0, MAX_CHANNELS.ofAQueue)
      .map((channel) => ({ key, channel })),
  );
  const longest = new Map<string, HoldingChannel>();
  const reads = suspects.slice(0, MAX_CHANNELS.inAll).map(async ({ key, channel }) => {
    const read = await attempt(readHold(api, channel));
    if (read.ok && read.value && read.value.seconds > (longest.get(key)?.seconds ?? 0)) longest.set(key, read.value);
  });
  await Promise.all(reads);
  return longest;
}

/** Without those that have closed, or have had no delivery. */
async function readTotalsByName(api: Cluster['api'], names: string[]): Promise<Channel[]> {
  const [schema, query] = [channelSchema.optional().catch(undefined), { columns: CHANNEL_COLUMNS }];
  const replies = await Promise.all(names.map((name) => api.find(['channels', name], schema, { query })));
  return replies.flatMap((reply) => reply?.value ?? []);
}

const deliveriesSchema = z
  .object({ message_stats: z.object({ deliver_get_details: seriesSchema }) })
  .transform((raw) => raw.message_stats.deliver_get_details);

async function readHold(api: Cluster['api'], channel: Channel): Promise<HoldingChannel | undefined> {
  let hold: HoldingChannel | undefined;
  for (const span of SPANS) {
    const query = { columns: 'message_stats.deliver_get_details', ...span };
    const found = holdOf(
      channel,
      (await api.find(['channels', channel.name], deliveriesSchema, { query }))?.value ?? [],
    );
    if (found && found.seconds >= (hold?.seconds ?? 0)) hold = found;
    if (!found?.isAtLeast) break;
  }
  return hold;
}

function holdOf({ name, unacked, delivered }: Channel, deliveries: Series): HoldingChannel | undefined {
  if (deliveries.length === 0) return undefined;
  const last = lastOf(deliveries);
  const start = deliveries.findIndex(({ value }) => value > Math.max(delivered, last.value) - unacked);
  if (start < 0) return undefined;
  return { name, unacked, seconds: (last.at - nth(deliveries, start).at) / SECOND_MS, isAtLeast: start === 0 };
}
