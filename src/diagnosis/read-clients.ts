import { attempt } from '../common/errors';
import type { Clients } from '../model/client';
import type { QueueDetail } from '../model/queue';
import { listChannels, listConnections, readBytesOut, readChannelDetail } from '../rabbitmq/clients';
import type { Cluster } from '../rabbitmq/cluster';
import { meanSize, SIZE_THAT_MATTERS } from './message-size';
import { workersOf } from './workers';

/** How many get a request of their own, for their history. */
interface CloseLooks {
  consumers: number;
  publishers: number;
  connections: number;
}

const FOR_A_DIAGNOSIS: CloseLooks = { consumers: 10, publishers: 4, connections: 2 };
export const FOR_A_LIST: CloseLooks = { consumers: 31, publishers: 0, connections: 0 };

/** A vhost's channels and connections, with the history of those that matter most to one queue. */
export async function readClients(
  cluster: Cluster,
  vhost: string,
  queueRead: Promise<QueueDetail>,
  most = FOR_A_DIAGNOSIS,
): Promise<Clients> {
  const [queue, channels, connections] = await Promise.all([
    queueRead,
    listChannels(cluster, vhost),
    listConnections(cluster, vhost),
  ]);
  const fullest = workersOf(queue, { channels, connections }).sort((a, b) => (b.unacked ?? 0) - (a.unacked ?? 0));
  // The emptiest is what the others are compared with.
  const workers = [...fullest.slice(0, most.consumers - 1), ...fullest.slice(-1)];
  const publishers = channels
    .filter(({ published }) => published > 0)
    .sort((a, b) => (b.unconfirmed ?? 0) + b.publishRate - (a.unconfirmed ?? 0) - a.publishRate);
  const chosen = new Set([...workers.flatMap(({ channel }) => channel ?? []), ...publishers.slice(0, most.publishers)]);
  const maySize = (meanSize(queue) ?? 0) >= SIZE_THAT_MATTERS;
  const measured = [...new Set(workers.flatMap(({ connection }) => (maySize && connection) || []))];
  await Promise.all([
    ...[...chosen].map(async (channel) => {
      channel.detail = await readChannelDetail(cluster, channel.name);
    }),
    ...measured.slice(0, most.connections).map(async (connection) => {
      const bytes = await attempt(readBytesOut(cluster, connection.name));
      if (bytes.ok) connection.bytesOut = bytes.value;
    }),
  ]);
  return { channels, connections };
}
