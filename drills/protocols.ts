import { setTimeout as sleep } from 'node:timers/promises';
import type { MqttClient } from 'mqtt';
import { connect as connectToStreams, Offset } from 'rabbitmq-stream-js-client';
import rhea from 'rhea';
import { Amqp10Client, type Amqp10Work } from '../test/support/amqp10';
import { connectMqtt } from '../test/support/mqtt';
import { LOOPBACK } from '../test/support/ports';
import { waitFor } from '../test/support/wait';
import { publishMany } from '../test/support/workload';
import { type Drill, type DrillVhost, WORK } from './drill';
import { DEAD_LETTERS, deadLettersTo, feed, openChannel } from './workloads';

// Clients that the broker's counters leave out: AMQP 1.0, MQTT, and the readers of streams.

async function amqp10(stage: DrillVhost): Promise<Amqp10Client> {
  const client = await Amqp10Client.connect(stage.broker, stage.vhost);
  stage.onClose(() => client.close());
  return client;
}

/** A worker, and a publisher that speaks either protocol. */
function amqp10Work(publisher: '0-9-1' | '1.0', perSecond: number, work: Amqp10Work, args = {}): Drill['stage'] {
  return async (stage) => {
    await stage.declare(WORK, args);
    await (await amqp10(stage)).work(WORK, work);
    if (publisher === '0-9-1') return feed(stage, perSecond);
    const client = await amqp10(stage);
    const send = (): Promise<void> => client.publish(`/queues/${WORK}`, [rhea.message.encode({ body: 'job' })]);
    await send();
    return stage.every(1 / perSecond, send);
  };
}

function overAmqp10(publisher: '0-9-1' | '1.0'): Drill[] {
  const drills: Drill[] = [
    {
      name: 'accepts each after 2 s',
      verdict: null,
      says: 'is keeping up',
      maxAge: '30s',
      incident: false,
      age: [0, 8],
      quick: publisher === '1.0',
      stage: amqp10Work(publisher, 5, { credit: 50, workMs: 2000 }),
    },
    {
      name: 'hangs with its credit used up',
      verdict: 'consumers/stalled',
      says: 'out of credit',
      age: [40, 80],
      maxAge: '30s',
      incident: true,
      seconds: 70,
      stage: amqp10Work(publisher, 5, { credit: 20, outcome: 'none' }),
    },
    {
      name: 'takes everything and settles nothing',
      verdict: 'consumers/stalled',
      age: [30, 65],
      seconds: 50,
      stage: amqp10Work(publisher, 5, { credit: 10_000, outcome: 'none' }),
    },
    {
      name: 'stops granting credit',
      verdict: 'consumers/out-of-credit',
      quick: publisher === '0-9-1',
      stage: amqp10Work(publisher, 5, { credit: 25, topsUp: false }),
    },
    {
      name: 'is outpaced',
      verdict: 'consumers/too-slow',
      says: 'too slow',
      age: [18, 45],
      stage: amqp10Work(publisher, 10, { credit: 1, workMs: 300 }),
    },
  ];
  return drills.map((drill) => ({ ...drill, name: `AMQP 1.0 worker ${drill.name}, fed over ${publisher}`, since: 4 }));
}

const amqp10Outcomes: Drill[] = [
  {
    name: 'AMQP 1.0 worker rejects everything, unseen',
    verdict: null,
    says: 'cannot see whether messages are accepted or rejected',
    since: 4,
    stage: amqp10Work('0-9-1', 5, { outcome: 'reject' }),
  },
  {
    name: 'AMQP 1.0 worker rejects everything to a dead-letter queue',
    verdict: 'consumers/rejecting',
    since: 4,
    stage: async (stage) => {
      await stage.declare(DEAD_LETTERS);
      await amqp10Work('0-9-1', 5, { outcome: 'reject' }, deadLettersTo(DEAD_LETTERS))(stage);
    },
  },
  {
    name: 'AMQP 1.0 worker releases everything',
    verdict: 'consumers/redelivery-loop',
    since: 4,
    types: ['classic'],
    stage: amqp10Work('0-9-1', 2, { credit: 2, workMs: 50, outcome: 'release' }),
  },
];

const SESSION = 'mqtt-subscription-sensor-7qos1';

/** A persistent session on a topic that another MQTT client publishes to. */
function mqttSession(then: (subscriber: MqttClient) => unknown): Drill['stage'] {
  return async (stage) => {
    const subscriber = await connectMqtt(stage.broker, stage.vhost, { clientId: 'sensor-7', clean: false });
    const publisher = await connectMqtt(stage.broker, stage.vhost);
    stage.onClose(() => Promise.all([subscriber.endAsync(true), publisher.endAsync(true)]));
    await subscriber.subscribeAsync('orders/#', { qos: 1 });
    await then(subscriber);
    stage.every(0.25, () => publisher.publishAsync('orders/new', 'order', { qos: 1 }));
  };
}

const mqttDrills: Drill[] = [
  {
    name: 'MQTT client has gone, and its session fills',
    verdict: 'queue/no-consumers',
    says: 'sensor-7 is offline, and its queue keeps filling',
    quick: true,
    stage: mqttSession((subscriber) => subscriber.endAsync()),
  },
  { name: 'MQTT client keeps up', verdict: null, says: 'Nothing is waiting', stage: mqttSession(() => {}) },
  {
    name: 'MQTT client stays connected, and acknowledges nothing',
    verdict: 'consumers/too-slow',
    says: 'the MQTT client sensor-7',
    stage: mqttSession((subscriber) => Object.assign(subscriber, { handleMessage: () => {} })),
  },
];

/** `workMs` is for each message, one at a time. Without it, the reader never acknowledges. */
async function streamReader(
  stage: DrillVhost,
  name: string,
  prefetch: number,
  workMs?: number,
  offset = 'next',
): Promise<void> {
  const channel = await openChannel(stage, name, prefetch);
  let done: Promise<unknown> = Promise.resolve();
  const read: Parameters<typeof channel.consume>[1] = (message) => {
    if (!message || workMs === undefined) return;
    done = done.then(() => sleep(workMs).then(() => channel.ack(message))).catch(() => {});
  };
  await channel.consume(WORK, read, { arguments: { 'x-stream-offset': offset } });
}

function stream(perSecond: number, readers: (stage: DrillVhost) => Promise<unknown>): Drill['stage'] {
  return async (stage) => {
    await stage.declare(WORK, { 'x-queue-type': 'stream' });
    // In a cluster, its replica on the reader's node starts a moment later.
    await waitFor(() => streamReader(stage, 'audit', 100, 1).then(() => true), { what: 'the stream to be readable' });
    await readers(stage);
    await feed(stage, perSecond);
  };
}

async function nativeReader({ broker, vhost, onClose }: DrillVhost, workMs: number): Promise<void> {
  const endpoint = { host: LOOPBACK, port: broker.pluginPorts?.stream ?? 0 };
  const { username, password } = broker.admin;
  const addressResolver = { enabled: true, endpoint } as const;
  const client = await connectToStreams({
    hostname: LOOPBACK,
    port: endpoint.port,
    username,
    password,
    vhost,
    addressResolver,
    connectionName: 'indexer',
  });
  onClose(() => client.close());
  await client.declareConsumer({ stream: WORK, offset: Offset.first() }, () =>
    sleep(workMs, undefined, { ref: false }),
  );
}

const streamDrills: Drill[] = [
  {
    name: 'stream reader never acknowledges',
    verdict: 'consumers/reader-stopped',
    says: 'search has finished nothing',
    // A quick drill is looked at whenever its turn comes.
    age: [30, Number.POSITIVE_INFINITY],
    quick: true,
    stage: stream(4, (stage) => streamReader(stage, 'search', 100)),
  },
  {
    name: 'stream reader is outpaced',
    verdict: 'consumers/reader-slow',
    says: 'too slow: search',
    age: [35, 65],
    maxAge: '20s',
    incident: true,
    seconds: 70,
    stage: stream(10, (stage) => streamReader(stage, 'search', 5, 400)),
  },
  {
    name: 'stream readers keep up',
    verdict: null,
    says: 'caught up',
    maxAge: '20s',
    incident: false,
    age: [0, 5],
    stage: stream(20, async (stage) => (await amqp10(stage)).work(WORK)),
    since: 4,
  },
  {
    name: 'stream reader catches up from the start',
    verdict: null,
    stage: stream(2, async (stage) => {
      await publishMany(stage.connection, { to: WORK, count: 2000 });
      await streamReader(stage, 'search', 10, 50, 'first');
    }),
  },
  {
    name: 'stream protocol reader hangs',
    verdict: 'consumers/reader-slow',
    age: [25, 55],
    needsPlugins: true,
    stage: stream(4, (stage) => nativeReader(stage, 3_600_000)),
  },
  {
    name: 'stream protocol reader keeps up',
    verdict: null,
    says: 'No fault found',
    needsPlugins: true,
    stage: stream(4, (stage) => nativeReader(stage, 1)),
  },
];

/** Sessions and streams have a type of their own, so each is staged once. */
export const protocolDrills: Drill[] = [
  ...overAmqp10('0-9-1'),
  ...overAmqp10('1.0'),
  ...amqp10Outcomes,
  ...mqttDrills.map((drill): Drill => ({ ...drill, queue: SESSION, types: ['classic'], needsPlugins: true })),
  ...streamDrills.map((drill): Drill => ({ ...drill, types: ['classic'] })),
];
