import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Cluster } from '../../src/rabbitmq/cluster';
import { readNodes } from '../../src/rabbitmq/nodes';
import { clusterAt } from '../support/context';
import { LOOPBACK } from '../support/ports';

/** What a real cluster of three answers, and leaves unanswered, while one node is frozen. */
const ROLL_CALL_MS = 4200;
const NODES = ['rabbit@a', 'rabbit@b', 'rabbit@c'];

/** Under this prefix it answers as RabbitMQ 3 does, whose roll call names nobody. */
const OLD = '/old';

let server: Server;
let mood: 'well' | 'one frozen' | 'all slow';

beforeAll(async () => {
  server = createServer(({ url = '' }, reply) => {
    const send = (body: unknown): void =>
      void reply.setHeader('content-type', 'application/json').end(JSON.stringify(body));
    if (mood === 'well')
      send(NODES.map((name) => ({ name, running: true, mem_alarm: name === 'rabbit@b', disk_free: 'unknown' })));
    else if (url.includes('whoami')) send({});
    else if (mood === 'all slow') return;
    else if (url.includes('disable_stats'))
      setTimeout(
        send,
        ROLL_CALL_MS,
        NODES.map((name) => ({ name, running: url.startsWith(OLD) || name !== 'rabbit@c' })),
      ).unref();
    else if (/%40[ab]\/memory/.test(url)) send({ memory: {} });
  });
  await new Promise<void>((resolve) => server.listen(0, LOOPBACK, resolve));
});

afterAll(() => server.close().closeAllConnections());

const connect = (prefix = ''): Cluster =>
  clusterAt(`http://${LOOPBACK}:${(server.address() as AddressInfo).port}${prefix}`);
const hurried = (cluster: Cluster): Cluster => ({ ...cluster, api: cluster.api.with({ fresh: true }).within(3000) });
const ONE_FROZEN = [
  { state: 'running', alarms: null },
  { state: 'running' },
  { name: 'rabbit@c', state: 'unresponsive' },
];

test('reads alarms, and a number that the broker does not know as null', async () => {
  mood = 'well';
  expect(await readNodes(connect())).toMatchObject([{ alarms: [], diskFree: null }, { alarms: ['memory'] }, {}]);
});

test('a frozen node is named within the deadline if the nodes are known, and from cold only by waiting past it', async () => {
  mood = 'well';
  const known = connect();
  await readNodes(known);
  mood = 'one frozen';
  await Promise.all([
    expect(readNodes(hurried(known))).resolves.toMatchObject(ONE_FROZEN),
    expect(readNodes(hurried(connect()), { patient: true })).resolves.toMatchObject(ONE_FROZEN),
    expect(readNodes(hurried(connect(OLD)), { patient: true })).resolves.toMatchObject(ONE_FROZEN),
    expect(readNodes(hurried(connect()))).rejects.toMatchObject({ code: 'broker-timeout' }),
  ]);
});

test('no node is blamed when all are slow', async () => {
  mood = 'well';
  const known = connect();
  await readNodes(known);
  mood = 'all slow';
  await expect(readNodes(hurried(known))).rejects.toMatchObject({ code: 'broker-timeout' });
});
