import { readFailure } from '../../../src/actions/dead-letters/failure';
import { isWrapped } from '../../../src/actions/dead-letters/frameworks';
import { deadLetterQueuesOf, holdsDeadLetters, workQueuesBehind } from '../../../src/actions/dead-letters/paths';
import type { TopologyQueue } from '../../../src/topology/topology';
import { deadLetters, topologyOf } from '../../topology/build';
import { deaths, withHeaders } from './letters';

const topology = topologyOf({
  exchanges: { shop: 'topic' },
  queues: {
    orders: { ...deadLetters('', 'orders.retry'), consumers: 2 },
    'orders.retry': { 'x-message-ttl': 5000, ...deadLetters('', 'orders') },
    emails: { 'x-message-ttl': 60_000, ...deadLetters('', 'morgue') },
    billing: { ...deadLetters('', 'billing.dlq'), consumers: 1 },
    'billing.dlq': { 'x-message-ttl': 60_000, ...deadLetters('', 'morgue') },
    morgue: {},
    audit: {},
    orders_error: {},
  },
  bindings: [
    ['shop', 'order.*', 'orders'],
    ['shop', '*.refunded', 'audit'],
  ],
});

function spring(routingKey: string, exchange = 'shop'): object {
  return { 'x-original-exchange': exchange, 'x-original-routingKey': routingKey, 'x-exception-message': 'boom' };
}

test.each<[string, object, string | undefined]>([
  ['a rejection', deaths('orders rejected'), 'orders'],
  ['a retry queue that comes first', deaths('orders.retry expired', 'orders rejected'), 'orders'],
  ['only the retry queue', deaths('orders.retry expired'), 'orders'],
  ['a TTL on a work queue with no consumers', deaths('emails expired'), 'emails'],
  ['a holding queue on the way', deaths('billing.dlq expired', 'billing rejected'), 'billing'],
  ['the later of two work queues', deaths('billing maxlen', 'orders rejected'), 'billing'],
  ['a queue that is gone', deaths('old delivery_limit'), 'old'],
  ['no headers', {}, undefined],
  ['an x-death of the wrong shape', { 'x-death': [7, { queue: 7 }] }, undefined],
  ['Spring', spring('order.paid'), 'orders'],
  ['Spring by the default exchange', spring('billing', ''), 'billing'],
  ['Spring, where the key reaches two queues', spring('order.refunded'), undefined],
  ['Spring, with a death to settle it', { ...spring('order.refunded'), ...deaths('orders rejected') }, 'orders'],
  ['MassTransit', { 'MT-Fault-InputAddress': 'rabbitmq://host/shop/my%20queue?durable=true' }, 'my queue'],
  ['NServiceBus, over a stale death', { 'NServiceBus.FailedQ': 'billing', ...deaths('orders rejected') }, 'billing'],
  [
    'Spring, rejected elsewhere since a replay',
    { ...spring('order.paid'), 'x-rmq-bot-replay-id': 'a', ...deaths('billing rejected') },
    'billing',
  ],
  ['Spring headers that were only forwarded', { ...spring('order.paid'), ...deaths('emails rejected') }, 'emails'],
  ['Rebus', { 'rbs2-source-queue': 'billing' }, 'billing'],
  ['Wolverine', { 'original-destination': 'rabbitmq://queue/billing' }, 'billing'],
  [
    'Wolverine by an exchange',
    { 'original-destination': 'rabbitmq://exchange/shop', ...deaths('orders rejected') },
    'orders',
  ],
  ['parked from a work queue', { 'x-rmq-bot-parked-from': 'orders' }, 'orders'],
  [
    'parked from a dead-letter queue',
    { 'x-rmq-bot-parked-from': 'billing.dlq', ...deaths('billing rejected') },
    'billing',
  ],
])('the origin of %s', (_, headers, origin) => {
  expect(readFailure(withHeaders(headers), 'morgue', topology).origin).toBe(origin);
});

test('a dead-letter queue that still lists the bot as its consumer is not the origin of what was parked from it', () => {
  const queues = topology.queues.map((queue) => (queue.name === 'billing.dlq' ? { ...queue, consumers: 1 } : queue));
  const headers = withHeaders({ 'x-rmq-bot-parked-from': 'billing.dlq', ...deaths('billing rejected') });
  expect(readFailure(headers, 'morgue', { ...topology, queues }).origin).toBe('billing');
});

describe('a message parked from a queue with a plain name', () => {
  const used = { counters: { delivered: 5, acked: 5 } as TopologyQueue['counters'] };
  const busy = { ...used, consumers: 1 };
  const onward = deadLetters('', 'archive');
  const rejected = deaths('orders rejected');

  test.each<[string, object | undefined, object, string]>([
    ["the bot's acks", used, rejected, 'orders'],
    ['the bot still listed as its consumer', busy, rejected, 'orders'],
    ['a TTL that leads to an archive', { ...busy, ...onward, 'x-message-ttl': 1e9 }, rejected, 'orders'],
    ['work that expired', busy, deaths('orders expired'), 'orders'],
    ["a framework's failures", used, spring('orders', ''), 'orders'],
    ['been deleted', undefined, rejected, 'orders'],
    ['workers, and a dead-letter queue of its own', { ...busy, ...onward }, rejected, 'leftovers'],
    ['workers, behind a delay', busy, deaths('scheduled expired'), 'leftovers'],
    ['workers, and forwarded headers', busy, spring('orders', ''), 'leftovers'],
    ['workers, and a forwarded x-death', busy, deaths('emails rejected'), 'leftovers'],
  ])('which has %s', (_, leftovers, headers, origin) => {
    const into = deadLetters('', 'leftovers');
    const others = { orders: { ...into, consumers: 2 }, scheduled: into, emails: { consumers: 1 }, archive: {} };
    const around = topologyOf({ queues: { ...others, ...(leftovers && { leftovers: { ...leftovers } }) } });
    const properties = withHeaders({ 'x-rmq-bot-parked-from': 'leftovers', ...headers });
    expect(readFailure(properties, 'leftovers.parked', around).origin).toBe(origin);
  });
});

test("MassTransit's error queue names the origin, and its headers the cause", () => {
  const headers = {
    'MT-Reason': 'fault',
    'MT-Fault-ExceptionType': 'System.Timeout',
    'MT-Fault-Timestamp': '2025-01-02T03:04:05Z',
  };
  expect(readFailure(withHeaders(headers), 'orders_error', topology)).toMatchObject({
    origin: 'orders',
    reason: 'fault',
    rawException: 'System.Timeout',
    failedAt: Date.UTC(2025, 0, 2, 3, 4, 5),
  });
});

test.each([
  ['EasyNetQ_Default_Error_Queue', '{}', true],
  ['orders-error', '{"error":"x","num_attempts":5,"payload":"e30="}', true],
  ['orders-error', '{"payload":1}', false],
])('in %s, %s is wrapped: %s', (queue, body, expected) => {
  expect(isWrapped(withHeaders({}), Buffer.from(body), queue)).toBe(expected);
});

test('queues are paired by routing', () => {
  expect(workQueuesBehind(topology, 'morgue')).toEqual(['billing', 'emails']);
  expect(deadLetterQueuesOf(topology, 'orders')).toEqual(['orders_error']);
  expect(deadLetterQueuesOf(topology, 'emails')).toEqual(['morgue']);
  const locks = topology.queues.map(({ name }) => name).filter((name) => holdsDeadLetters(topology, name));
  expect(locks.sort()).toEqual(['audit', 'billing.dlq', 'morgue', 'orders_error']);
});
