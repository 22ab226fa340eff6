import type { ChannelModel } from 'amqplib';
import { type Answered, askInTerminal } from '../support/context';
import { sharedBroker } from '../support/shared';
import { waitFor } from '../support/wait';
import { publishMany, startConsumer, startPublisher } from '../support/workload';

const broker = sharedBroker();
const OLD_ENOUGH = 20;
const FILLED = ['quorum', 'classic', 'dead', 'priority', 'refusing', 'held'];
let vhost: string;
let connection: ChannelModel;
let [startedAt, filledAt] = [0, 0];

const status = (queue: string): Promise<Answered> =>
  askInTerminal(broker.monitor.url, `status ${queue} vhost=${vhost} timeout=30s`);

beforeAll(async () => {
  vhost = await broker.createVhost('age');
  connection = await broker.connect(vhost);
  const channel = await connection.createChannel();
  const quorum = { 'x-queue-type': 'quorum' };
  const queues = {
    quorum,
    classic: {},
    dead: quorum,
    dying: { 'x-message-ttl': 0, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' },
    priority: { 'x-max-priority': 3 },
    refusing: { 'x-max-length': 10, 'x-overflow': 'reject-publish' },
    held: { 'x-message-ttl': 3000 },
    stream: { 'x-queue-type': 'stream' },
  };
  for (const [name, args] of Object.entries(queues)) await channel.assertQueue(name, { arguments: args });
  await startConsumer(connection, { queue: 'held', stalled: true });
  startedAt = Date.now();
  const anHourAgo = { timestamp: Math.round(startedAt / 1000) - 3600 };
  const entrances = ['quorum', 'classic', 'dying', 'priority', 'refusing', 'held', 'stream'];
  await Promise.all(entrances.map((to) => publishMany(connection, { to, count: 10, properties: anHourAgo })));
  filledAt = Date.now();
  for (const to of ['quorum', 'refusing', 'held'])
    await startPublisher(connection, { to, perSecond: 2, confirms: false });
  const haveAged = async (): Promise<boolean> => {
    if (Date.now() < filledAt + OLD_ENOUGH * 1000) return false;
    const { json } = await status('*');
    return FILLED.every((name) => json.queues.some((one: Answered['json']) => one.queue === name && one.age.low >= 5));
  };
  await waitFor(haveAged, { what: 'the backlogs to age', timeoutMs: 60_000 });
}, 90_000);

afterAll(async () => {
  await connection.close();
  await broker.deleteVhost(vhost);
});

test.each(FILLED)('the true age of the %s queue lies inside the bounds, from a cold start', async (queue) => {
  const { json, exitCode } = await status(queue);
  const seenAt = Date.parse(json.asOf);
  expect(exitCode).toBe(0);
  expect(json.age.low).toBeGreaterThanOrEqual(5);
  expect(json.age.low).toBeLessThanOrEqual((seenAt - startedAt) / 1000);
  expect(json.age.high ?? Number.POSITIVE_INFINITY).toBeGreaterThanOrEqual((seenAt - filledAt) / 1000);
});

test('a priority queue has only a lower bound, and says why', async () => {
  expect((await status('priority')).json.age).toMatchObject({ high: null, reason: expect.any(String) });
});

test('an old timestamp is mentioned and not believed', async () => {
  const { json, text } = await status('classic');
  expect(json.age.seconds).toBeLessThan(600);
  expect(text).toMatch(/published 1 h( \d min)? ago/);
});

test('a stream has no age, which is no fault', async () => {
  expect(await status('stream')).toMatchObject({ exitCode: 0, json: { type: 'stream', age: { seconds: null } } });
});
