import { listPrefetches } from '../../src/rabbitmq/clients';
import { listQueues, readQueue } from '../../src/rabbitmq/queues';
import { clusterAt } from '../support/context';
import type { TestServer } from '../support/http-server';
import { backlog, brokerWith, rawQueue, serveApi } from './fake-queues';

const queue = { vhost: 'shop', name: 'orders' };
const CLASSIC = { queue, consumer_tag: 'worker', channel_details: { name: 'channel (1)' } };
const JUST_STARTED = { queue, consumer_tag: 'amq.ctag-x', channel_details: {} };
const JUST_STARTED_NAMED = { queue, consumer_tag: 'worker', channel_details: {} };
const AMQP_10 = { queue, consumer_tag: '0', channel_details: {} };
const MQTT = { queue, consumer_tag: 'mqtt', channel_details: {} };
const UNPUBLISHED = { ...backlog(5), message_stats: {} };

let server: TestServer | undefined;
afterEach(() => server?.stop());

/** The queue from the list and from its detail. With no `protocol`, the connections cannot be read. */
async function readBothWays(fields: object, consumers: object[], protocol?: string) {
  const rest = brokerWith([
    rawQueue('orders', { consumers: consumers.length, consumer_details: consumers, ...fields }),
  ]);
  server = await serveApi((path, query) => {
    if (path[0] === 'connections') return protocol ? [{ vhost: 'shop', protocol }] : 500;
    return path[0] === 'consumers' ? consumers : rest(path, query);
  });
  const [listed] = await listQueues(clusterAt(server.url));
  return [listed, await readQueue(clusterAt(server.url), { cluster: 'test', ...queue })];
}

test.each([
  ['an AMQP 1.0 consumer', [AMQP_10], 'AMQP 1-0', /its AMQP 1.0 consumer$/],
  ['an MQTT consumer', [MQTT], 'MQTT 3-1-1', /its MQTT consumer$/],
  ['consumers of two protocols', [AMQP_10, CLASSIC], 'AMQP 1-0', /1 of its 2 consumers \(AMQP 1.0\)/],
  ['an AMQP 1.0 consumer whose connection cannot be read', [AMQP_10], undefined, /AMQP 1.0/],
])('with %s, departures are not counted, and publishes are', async (_, consumers, protocol, reason) => {
  for (const read of await readBothWays(backlog(5), consumers, protocol)) {
    expect(read?.counters).toMatchObject({ published: 5, delivered: null, acked: null });
    expect(read?.uncounted).toEqual({ departures: expect.stringMatching(reason) });
  }
});

test.each([
  ['beside AMQP 1.0 clients', CLASSIC, 'AMQP 1-0'],
  ['that has just started beside AMQP 1.0 clients', JUST_STARTED, 'AMQP 1-0'],
  ['that has just started beside MQTT clients', JUST_STARTED_NAMED, 'MQTT 5-0'],
  ['that has just started', JUST_STARTED_NAMED, 'AMQP 0-9-1'],
])('an AMQP 0-9-1 consumer %s is counted', async (_, consumer, protocol) => {
  for (const read of await readBothWays(backlog(5), [consumer], protocol)) {
    expect(read?.counters).toMatchObject({ published: 5, acked: 0 });
    expect(read?.uncounted).toBeUndefined();
  }
});

test('messages with no publish are uncounted arrivals where the vhost has such clients', async () => {
  for (const read of await readBothWays(UNPUBLISHED, [CLASSIC], 'MQTT 5-0')) {
    expect(read?.counters).toMatchObject({ published: null, acked: 0 });
    expect(read?.uncounted).toEqual({ arrivals: expect.stringContaining('MQTT') });
  }
});

test('an AMQP 1.0 consumer that the broker still lists after it has gone is left out', async () => {
  const [listed, detail] = await readBothWays({ ...backlog(5), consumers: 1 }, [AMQP_10, CLASSIC], 'AMQP 1-0');
  expect([listed?.counters?.acked, detail?.counters?.acked]).toEqual([0, 0]);
  expect(detail).toMatchObject({ consumerDetails: [{ tag: 'worker' }] });
});

describe('consumers that were connected to another node, and are still listed after they have gone', () => {
  const GONE = { queue, consumer_tag: 'amq.ctag-gone', channel_details: {} };
  const GONE_NAMED = { queue, consumer_tag: 'None1', channel_details: {} };

  test.each([
    ['the only one', [GONE], []],
    ['an MQTT client', [MQTT], []],
    ['two of three', [GONE, CLASSIC, GONE_NAMED], ['worker']],
    ['one beside an AMQP 1.0 consumer', [AMQP_10, GONE_NAMED], ['0']],
    ['none, while the count includes one that has just started', [JUST_STARTED, CLASSIC], ['amq.ctag-x', 'worker']],
  ])('are left out: %s', async (_, consumers, left) => {
    const [listed, detail] = await readBothWays({ ...backlog(5), consumers: left.length }, consumers, 'AMQP 1-0');
    expect(detail).toMatchObject({ consumerDetails: left.map((tag) => ({ tag })) });
    expect(listed?.counters?.acked).toBe(left.includes('0') ? null : 0);
  });

  test('do not count when changes are tracked', async () => {
    const consumers = [GONE, CLASSIC, GONE_NAMED, AMQP_10, MQTT];
    server = await serveApi(() => consumers.map((one, index) => ({ ...one, prefetch_count: index })));
    expect((await listPrefetches(clusterAt(server.url))).map(({ prefetch }) => prefetch)).toEqual([1, 3, 4]);
  });
});
