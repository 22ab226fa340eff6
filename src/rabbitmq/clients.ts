import { z } from 'zod';
import { groupBy } from '../common/collections';
import type { ChannelDetail, ClientChannel, ClientConnection, ExchangeTraffic } from '../model/client';
import type { QueueRef } from '../model/queue';
import { riseOf } from '../model/series';
import type { Cluster } from './cluster';
import { lacksItsChannel } from './queue-counters';
import {
  flag,
  historyQuery,
  listOf,
  maybeNumber,
  maybeRedactedText,
  maybeText,
  maybeTime,
  seriesSchema,
  table,
} from './schemas';

/** What applications are doing: their connections, channels and consumers, and what they publish to each exchange. */

const HISTORY_SECONDS = 300;

const count = z.number().default(0).catch(0);

const rateSchema = z.object({ rate: count }).default({ rate: 0 }).catch({ rate: 0 });

const channelTotalsSchema = z.object({
  publish: count,
  redeliver: count,
  drop_unroutable: count,
  return_unroutable: count,
  publish_details: rateSchema,
  drop_unroutable_details: rateSchema,
  return_unroutable_details: rateSchema,
});

const channelSchema = z
  .object({
    name: z.string(),
    node: maybeText,
    state: maybeText,
    connection_details: z.object({ name: maybeText }).catch({ name: null }),
    consumer_count: maybeNumber,
    messages_unacknowledged: maybeNumber,
    messages_unconfirmed: maybeNumber,
    global_prefetch_count: maybeNumber,
    confirm: flag,
    transactional: flag,
    idle_since: maybeTime,
    message_stats: channelTotalsSchema.prefault({}).catch(channelTotalsSchema.parse({})),
  })
  .transform(
    (raw): ClientChannel => ({
      name: raw.name,
      connection: raw.connection_details.name,
      node: raw.node,
      state: raw.state,
      consumers: raw.consumer_count,
      unacked: raw.messages_unacknowledged,
      unconfirmed: raw.messages_unconfirmed,
      sharedPrefetch: raw.global_prefetch_count || null,
      confirms: raw.confirm,
      transactional: raw.transactional,
      idleSince: raw.idle_since,
      published: raw.message_stats.publish,
      redelivered: raw.message_stats.redeliver,
      publishRate: raw.message_stats.publish_details.rate,
      unroutable: {
        total: raw.message_stats.drop_unroutable + raw.message_stats.return_unroutable,
        rate: raw.message_stats.drop_unroutable_details.rate + raw.message_stats.return_unroutable_details.rate,
      },
    }),
  );

const CHANNEL_COLUMNS =
  'name,node,state,connection_details.name,consumer_count,messages_unacknowledged,messages_unconfirmed,global_prefetch_count,confirm,transactional,idle_since,message_stats.publish,message_stats.redeliver,message_stats.publish_details.rate,message_stats.drop_unroutable,message_stats.drop_unroutable_details.rate,message_stats.return_unroutable,message_stats.return_unroutable_details.rate';

export async function listChannels({ api }: Cluster, vhost: string): Promise<ClientChannel[]> {
  const query = { columns: CHANNEL_COLUMNS };
  return (await api.get(['vhosts', vhost, 'channels'], listOf(channelSchema), { query })).value;
}

/** Of the whole cluster, by vhost. The broker does most of this work to list those of any one vhost. */
export async function listAllChannels({ api }: Cluster): Promise<Map<unknown, ClientChannel[]>> {
  const { value } = await api.get(['channels'], listOf(table), { query: { columns: `vhost,${CHANNEL_COLUMNS}` } });
  const channelsSchema = listOf(channelSchema);
  return new Map([...groupBy(value, ({ vhost }) => vhost)].map(([vhost, rows]) => [vhost, channelsSchema.parse(rows)]));
}

const channelCountersSchema = z.object({
  publish_details: seriesSchema,
  confirm_details: seriesSchema,
  deliver_get_details: seriesSchema,
  ack_details: seriesSchema,
  drop_unroutable_details: seriesSchema,
  return_unroutable_details: seriesSchema,
});

const channelDetailSchema = z
  .object({
    consumer_details: listOf(z.object({ queue: z.object({ name: z.string() }) })).catch([]),
    message_stats: channelCountersSchema.catch(channelCountersSchema.parse({})),
  })
  .transform(
    ({ consumer_details, message_stats: counters }): ChannelDetail => ({
      consumesFrom: consumer_details.map(({ queue }) => queue.name),
      published: counters.publish_details,
      confirmed: counters.confirm_details,
      delivered: counters.deliver_get_details,
      acked: counters.ack_details,
      dropped: counters.drop_unroutable_details,
      returned: counters.return_unroutable_details,
    }),
  );

const DETAIL_COLUMNS = [
  'consumer_details',
  ...Object.keys(channelCountersSchema.shape).map((counter) => `message_stats.${counter}`),
];

/** Undefined when the channel has closed. */
export async function readChannelDetail({ api }: Cluster, name: string): Promise<ChannelDetail | undefined> {
  const query = { columns: DETAIL_COLUMNS.join(','), ...historyQuery('msg_rates', HISTORY_SECONDS) };
  return (await api.find(['channels', name], channelDetailSchema, { query }))?.value;
}

const wholeChannelSchema = channelSchema.and(channelDetailSchema.transform((detail) => ({ detail })));

/** With its detail, which makes its totals up to 5 s older than a list's. Undefined when it has closed. */
export async function readChannel({ api }: Cluster, name: string): Promise<ClientChannel | undefined> {
  // The rates come with the detail.
  const columns = [...CHANNEL_COLUMNS.split(',').filter((column) => !column.endsWith('.rate')), ...DETAIL_COLUMNS];
  const query = { columns: columns.join(','), ...historyQuery('msg_rates', HISTORY_SECONDS) };
  return (await api.find(['channels', name], wholeChannelSchema, { query }))?.value;
}

const connectionSchema = z
  .object({
    name: z.string(),
    user_provided_name: maybeRedactedText,
    client_properties: z
      .object({ connection_name: maybeRedactedText, product: maybeRedactedText, client_api: maybeRedactedText })
      .catch({ connection_name: null, product: null, client_api: null }),
    protocol: maybeText,
    vhost: maybeText,
    user: maybeText,
    peer_host: maybeText,
    node: maybeText,
    state: maybeText,
    connected_at: maybeNumber,
    timeout: maybeNumber,
    channels: maybeNumber,
    channel_max: maybeNumber,
    recv_oct: maybeNumber,
  })
  .transform(
    // With a spread, V8 would give each of thousands its own shape, and every loop over them would be slow.
    (raw): ClientConnection => ({
      name: raw.name,
      label: raw.user_provided_name ?? raw.client_properties.connection_name,
      protocol: raw.protocol,
      vhost: raw.vhost,
      user: raw.user,
      host: raw.peer_host,
      node: raw.node,
      state: raw.state,
      connectedAt: raw.connected_at,
      library: raw.client_properties.product,
      clientApi: raw.client_properties.client_api,
      heartbeatSeconds: raw.timeout,
      channels: raw.channels,
      channelLimit: raw.channel_max,
      bytesReceived: raw.recv_oct,
    }),
  );

const CONNECTION_COLUMNS =
  'name,user_provided_name,client_properties.connection_name,client_properties.product,client_properties.client_api,protocol,vhost,user,peer_host,node,state,connected_at,timeout,channels,channel_max,recv_oct';

/** Of one vhost, or of every vhost that the cluster covers. */
export async function listConnections(cluster: Cluster, vhost?: string): Promise<ClientConnection[]> {
  const path = vhost === undefined ? ['connections'] : ['vhosts', vhost, 'connections'];
  const { value } = await cluster.api.get(path, listOf(connectionSchema), { query: { columns: CONNECTION_COLUMNS } });
  return value.filter((connection) => cluster.covers(connection.vhost ?? ''));
}

/** Undefined when the connection has closed. */
export async function readConnection({ api }: Cluster, name: string): Promise<ClientConnection | undefined> {
  return (await api.find(['connections', name], connectionSchema, { query: { columns: CONNECTION_COLUMNS } }))?.value;
}

const bytesSchema = z
  .object({ send_oct_details: seriesSchema, recv_oct_details: seriesSchema })
  .transform((raw) => ({ bytesOut: raw.send_oct_details, bytesIn: raw.recv_oct_details }));

/** Undefined when the connection has closed. */
export async function readConnectionBytes(
  { api }: Cluster,
  connection: string,
): Promise<Pick<ClientConnection, 'bytesOut' | 'bytesIn'> | undefined> {
  const query = { columns: 'send_oct_details,recv_oct_details', ...historyQuery('data_rates', HISTORY_SECONDS) };
  return (await api.find(['connections', connection], bytesSchema, { query }))?.value;
}

/** One consumer, as far as changes to it are tracked. */
export interface ConsumerPrefetch {
  vhost: string;
  queue: string;
  prefetch: number | null;
}

const prefetchesSchema = listOf(
  z.object({
    queue: z.object({ vhost: z.string(), name: z.string() }),
    prefetch_count: maybeNumber,
    consumer_tag: maybeText,
    channel_details: z.object({ name: maybeText }).nullish().catch(null),
  }),
);

/** Without consumers that have lost their channel, which a cluster goes on listing for minutes. */
export async function listPrefetches({ api }: Cluster): Promise<ConsumerPrefetch[]> {
  const query = { columns: 'queue,prefetch_count,consumer_tag,channel_details.name' };
  const { value } = await api.get(['consumers'], prefetchesSchema, { query });
  return value
    .filter(
      ({ consumer_tag: tag, channel_details: its }) => !tag || !lacksItsChannel({ tag, channel: its?.name ?? null }),
    )
    .map(({ queue, prefetch_count }) => ({ vhost: queue.vhost, queue: queue.name, prefetch: prefetch_count }));
}

const consumerConnectionsSchema = listOf(
  z.object({
    queue: z.object({ vhost: z.string(), name: z.string() }),
    channel_details: z.object({ connection_name: maybeText }).catch({ connection_name: null }),
  }),
);

/** Every consumer of the cluster, with its connection's name. */
export async function listConsumerConnections({
  api,
  name: cluster,
}: Cluster): Promise<{ queue: QueueRef; connection: string | null }[]> {
  const query = { columns: 'queue,channel_details.connection_name' };
  const { value } = await api.get(['consumers'], consumerConnectionsSchema, { query });
  return value.map(({ queue, channel_details }) => ({
    queue: { cluster, ...queue },
    connection: channel_details.connection_name,
  }));
}

const EXCHANGE_HISTORY_SECONDS = 60;

const trafficSchema = z
  .object({
    name: z.string(),
    message_stats: z.object({ publish_in_details: seriesSchema, publish_out_details: seriesSchema }),
  })
  .transform(
    ({ name, message_stats }): ExchangeTraffic => ({
      name,
      taken: message_stats.publish_in_details,
      routed: message_stats.publish_out_details,
    }),
  );

/** The last minute of each exchange in the vhost that has ever been published to. */
export async function listExchangeTraffic({ api }: Cluster, vhost: string): Promise<ExchangeTraffic[]> {
  const columns = 'name,message_stats.publish_in_details.samples,message_stats.publish_out_details.samples';
  const query = { columns, ...historyQuery('msg_rates', EXCHANGE_HISTORY_SECONDS) };
  return (await api.get(['exchanges', vhost], listOf(trafficSchema), { query })).value;
}

const vhostCountersSchema = listOf(z.object({ name: z.string(), message_stats: channelCountersSchema }));

/** Whether the vhost's channels have dropped or returned a publish in the last minute. Undefined if it has no counters. */
export async function hasHadUnroutable({ api }: Cluster, vhost: string): Promise<boolean | undefined> {
  // Only an administrator may read one vhost by itself, and RabbitMQ 4.2 fails on a page of them.
  const query = historyQuery('msg_rates', EXCHANGE_HISTORY_SECONDS);
  const { value } = await api.get(['vhosts'], vhostCountersSchema, { query });
  const counters = value.find(({ name }) => name === vhost)?.message_stats;
  const rises = [counters?.drop_unroutable_details, counters?.return_unroutable_details].map((all) =>
    riseOf(all ?? []),
  );
  return rises.includes(null) ? undefined : rises.some((rise) => rise?.amount);
}
