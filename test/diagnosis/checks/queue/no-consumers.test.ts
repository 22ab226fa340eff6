import { noConsumers } from '../../../../src/diagnosis/checks/queue/no-consumers';
import type { Link } from '../../../../src/model/link';
import { testCheck } from '../../check-cases';
import { deadLettersTo, IDLE, node, observed, type Phase, queueWith, STEADY } from '../../observations';

const ABANDONED = { clients: [], phases: [{ seconds: 60, published: 5 }] };
const STOPPED_SHOVEL: Link = {
  kind: 'shovel',
  vhost: 'shop',
  name: 'to-eu',
  node: null,
  state: 'terminated',
  isRunning: false,
  queues: ['orders'],
  exchanges: [],
  sourceQueue: 'orders',
  error: null,
};
const ROUND = [
  { seconds: 20, published: 2 },
  { seconds: 5, published: 2, acked: 10 },
];
const JOB: [Phase, Phase] = [
  { seconds: 35, published: 10 },
  { seconds: 5, published: 10, acked: 80 },
];

testCheck(noConsumers, {
  fires: {
    'a worker that lost its channel': [
      observed({
        phases: [STEADY, { seconds: 30, published: 10 }],
        clients: [{ publishes: 1, connection: { label: 'mailer', channels: 0, protocol: 'AMQP 0-9-1' } }],
      }),
      'cause',
      /may be mailer: still connected/,
    ],
    'a work queue named like an error queue': [
      observed({ clients: [], phases: [STEADY, { seconds: 30, published: 10 }], queue: { name: 'payments.failed' } }),
      'cause',
    ],
    'a flow that nobody takes': [
      observed({ ...ABANDONED, queue: { arguments: { 'x-max-priority': 5 } } }),
      'cause',
      /300 messages wait with no consumers, and 5\/s more[\s\S]*x-max-priority=5/,
    ],
    'workers that may be on a lost node': [
      observed({ ...ABANDONED, nodes: [node(), node({ name: 'rabbit@b', state: 'down' })] }),
      'cause',
      /may have lost their node: rabbit@b is down or cut off/,
    ],
    'workers in another vhost': [
      observed({ ...ABANDONED, namesakes: [{ vhost: 'staging', consumers: 3 }] }),
      'cause',
      /staging has 3 idle consumers/,
    ],
    'the queue of a federation link': [
      observed({ ...ABANDONED, queue: { name: 'federation: events -> rabbit@eu' } }),
      'cause',
      /^(?![\s\S]*Start the workers).*link that takes the exchange events to rabbit@eu is not connected[\s\S]*federation_status/,
    ],
    'an MQTT session': [
      observed({ ...ABANDONED, queue: { name: 'mqtt-subscription-sensor-7qos1' } }),
      'cause',
      /the MQTT client sensor-7 is offline, and its queue keeps filling/,
    ],
    'the source of a shovel that is down': [
      observed({ ...ABANDONED, links: [STOPPED_SHOVEL] }),
      'cause',
      /the shovel to-eu is not reading[\s\S]*shovel_status/,
    ],
    "a Celery queue, whose workers' control queues are no near miss": [
      observed({
        ...ABANDONED,
        queue: { name: 'celery' },
        related: [queueWith([], { name: 'celery@web.celery.pidbox', consumers: 1 })],
      }),
      'cause',
      /^(?![\s\S]*pidbox)/,
    ],
    'workers on a near miss': [
      observed({ ...ABANDONED, related: [queueWith([], { name: 'order', consumers: 2 })] }),
      'cause',
      /order, a near miss, has 2 idle/,
    ],
    'what may be a delay queue before its first expiry': [
      observed({
        ...ABANDONED,
        queue: { arguments: deadLettersTo('next') },
        related: [queueWith([], { name: 'next', consumers: 1 })],
      }),
      'cause',
      /If each message carries a TTL, this is a delay queue/,
    ],
    'workers that have just left': [
      observed({ clients: [], phases: [STEADY, { seconds: 5, published: 10 }] }),
      'cause',
    ],
    'a job that gives back much of what it takes': [
      observed({
        clients: [],
        phases: [...JOB, JOB[0], { ...JOB[1], requeued: 20 }, { seconds: 20, published: 10 }],
      }),
      'cause',
    ],
    'a poller that has stopped': [
      observed({
        clients: [],
        phases: [
          { seconds: 60, published: 2, polled: 2 },
          { seconds: 45, published: 2 },
        ],
      }),
      'cause',
    ],
  },
  quiet: {
    'the first of a chain of delays': observed({
      ...ABANDONED,
      queue: { arguments: { 'x-message-ttl': 90_000, ...deadLettersTo('next') } },
      related: [queueWith([], { name: 'next', arguments: { 'x-message-ttl': 90_000, ...deadLettersTo('last') } })],
    }),
    'a plainly named queue whose messages each carry a delay': observed({
      clients: [],
      start: { ready: 50 },
      phases: [{ seconds: 60, published: 5, dropped: 5 }],
      queue: { arguments: deadLettersTo('next') },
      related: [queueWith([], { name: 'next', consumers: 1 })],
    }),
    'an idle queue': observed({ clients: [], phases: [IDLE] }),
    'a poller': observed({ clients: [], start: { ready: 50 }, phases: [{ seconds: 60, published: 2, polled: 2 }] }),
    'a stream': observed({ ...ABANDONED, queue: { type: 'stream' } }),
    'a delay queue': observed({
      ...ABANDONED,
      queue: { name: 'orders.retry', arguments: { 'x-message-ttl': 90_000, ...deadLettersTo('orders') } },
    }),
    'a dead-letter queue': observed({ ...ABANDONED, queue: { name: 'orders.dlq' } }),
    'a job that left with one message in hand': observed({
      clients: [],
      phases: [...JOB, JOB[0], { ...JOB[1], requeued: 0.2 }, { seconds: 20, published: 10 }],
    }),
    'a batch consumer between its rounds': observed({
      clients: [],
      phases: [...ROUND, ...ROUND, ...ROUND, { seconds: 10, published: 2 }],
    }),
  },
});
