import { expiring } from '../../../../src/diagnosis/checks/queue/expiring';
import { testCheck } from '../../check-cases';
import { deadLettersTo, history, observed, STEADY } from '../../observations';

const TTL = { 'x-message-ttl': 5000 };
const SHEDDING = { start: { ready: 50 }, phases: [{ seconds: 60, published: 10, acked: 2, dropped: 8 }] };

testCheck(expiring, {
  fires: {
    "the queue's TTL": [
      observed({ ...SHEDDING, queue: { arguments: TTL } }),
      'cause',
      /being lost: about 8\/s expire by the queue's TTL of 5 s/,
    ],
    'a TTL on each message': [observed(SHEDDING), 'cause', /their own TTL/],
  },
  quiet: {
    'a requeued backlog that is being worked off': observed({
      queue: {
        samples: history([{ seconds: 60, acked: 5 }], { ready: 500 }).map((sample) => ({
          ...sample,
          counters: { ...sample.counters, redelivered: sample.counters.delivered },
        })),
      },
    }),
    'a delivery counter that stands still for two steps': observed({
      phases: [STEADY, { seconds: 10, published: 10, dropped: 10 }],
      queue: { arguments: TTL },
    }),
    'dead letters that are stuck, and so not gone': observed({
      queue: {
        arguments: TTL,
        samples: history([{ seconds: 60, published: 2 }]).map((sample) => ({ ...sample, ready: 0 })),
      },
    }),
    'a TTL that nothing reaches': observed({ queue: { arguments: TTL } }),
    'a purge': observed({
      start: { ready: 500 },
      phases: [STEADY, { ...STEADY, seconds: 5, dropped: 100 }, { ...STEADY, seconds: 10 }],
    }),
    'a delay queue': observed({
      clients: [],
      start: { ready: 50 },
      phases: [{ seconds: 60, published: 10, dropped: 10 }],
      queue: { name: 'orders.delay', arguments: { ...TTL, ...deadLettersTo('orders') } },
    }),
    'drops at a length limit': observed({ ...SHEDDING, queue: { arguments: { ...TTL, 'x-max-length': 50 } } }),
  },
});
