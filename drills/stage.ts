import type { ChannelModel } from 'amqplib';
import type { BrokerAccess } from '../test/support/broker-access';
import { seededRandom } from '../test/support/random';
import { waitFor } from '../test/support/wait';
import type { QueueType, Stage } from './drill';

export interface OpenStage extends Stage {
  /** Ends its workloads. The vhost stays, since removing one takes the broker a second or more. */
  strike(): Promise<void>;
}

/** The numbers depend on the seed, the drill and the queue type alone, so one drill can be staged again by itself. */
export async function openStage(broker: BrokerAccess, name: string, type: QueueType, seed: number): Promise<OpenStage> {
  const vhost = await broker.createVhost('drill');
  const connections: ChannelModel[] = [];
  const timers = new Set<NodeJS.Timeout>();
  const connect = async (label: string): Promise<ChannelModel> => {
    const connection = await broker.connect(vhost, label);
    connections.push(connection);
    return connection;
  };
  // In a cluster, a new vhost takes a moment to start on every node.
  const connection = await waitFor(() => connect('shop'), { what: 'the vhost to start' });
  const channel = await connection.createChannel();
  channel.on('error', () => {});
  // A change may come due after its channel has closed, or its node has been killed.
  const safely = (change: () => unknown) => (): Promise<unknown> =>
    Promise.resolve()
      .then(change)
      .catch(() => {});
  return {
    broker,
    vhost,
    type,
    random: seededRandom([...`${name} ${type}`].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) | 0, seed)),
    connection,
    channel,
    connect,
    // A busy broker now and then fails to start a quorum queue, which over AMQP would close the connection.
    declare: async (queue, args) => {
      const body = { durable: true, arguments: { 'x-queue-type': type, ...args } };
      await waitFor(() => broker.api('PUT', ['queues', vhost, queue], body).then(() => true), {
        what: `the queue ${queue}`,
      });
    },
    after: (seconds, change) => timers.add(setTimeout(safely(change), seconds * 1000).unref()),
    every: (seconds, change) => timers.add(setInterval(safely(change), seconds * 1000).unref()),
    strike: async () => {
      timers.forEach(clearTimeout);
      await Promise.allSettled(connections.map((open) => open.close()));
    },
  };
}
