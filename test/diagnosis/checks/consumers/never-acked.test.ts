import { lastOf } from '../../../../src/common/collections';
import { neverAcked } from '../../../../src/diagnosis/checks/consumers/never-acked';
import { NO_COUNTS } from '../../../age/queues';
import { testCheck } from '../../check-cases';
import { NOW, observed, type Phase } from '../../observations';

const ROOMY = [{ consumer: { prefetch: 250 } }];
const LEAK: Phase = { seconds: 60, published: 5, acked: 4, held: 1 };
const HALF: Phase = { seconds: 60, published: 4, acked: 2, held: 2 };
const CELERY = { framework: { name: 'Celery', holdsScheduledWork: true } } as const;
const UNEVEN = [6, 9, 7, 10, 6, 9, 8, 11, 6, 10, 7, 9];
const RECORDED_ON_A_CLUSTER = [
  [56.4, 0, 0, 0],
  [51.4, 27, 45, 22],
  [46.4, 46, 95, 48],
  [41.4, 59, 135, 75],
  [36.4, 71, 171, 100],
  [31.4, 81, 206, 127],
  [26.4, 92, 243, 152],
  [21.4, 93, 272, 179],
  [16.4, 112, 321, 205],
  [11.4, 131, 362, 232],
  [6.4, 141, 399, 258],
  [1.4, 152, 436, 285],
  [0, 152, 468, 311],
].map(([ago = 0, unacked = 0, delivered = 0, acked = 0]) => ({
  at: NOW - ago * 1000,
  depth: unacked,
  ready: 0,
  unacked,
  counters: { ...NO_COUNTS, published: delivered, delivered, acked },
}));

testCheck(neverAcked, {
  fires: {
    'every fifth message': [
      observed({ phases: [LEAK], clients: ROOMY }),
      'cause',
      /^Some messages are never acknowledged: 20% .* The prefetch fills in about 3 min 10 s\./,
    ],
    'a leak that has filled the prefetch': [
      observed({ phases: [LEAK, { seconds: 40, published: 5 }] }),
      'cause',
      /filled the prefetch, so 200 more wait/,
    ],
    'half, where the acks pause with the arrivals': [
      observed({ phases: [HALF, { seconds: 40 }, HALF], clients: ROOMY }),
      'cause',
      /^Some messages are never/,
    ],
    'a share that a slow worker could leave too': [
      observed({ phases: [{ seconds: 120, published: 10, acked: 7.1, held: 2.9 }], clients: ROOMY }),
      'cause',
      /either some messages are never acknowledged, or/,
    ],
    'workers that publish their own retries': [
      observed({ phases: [HALF], clients: [{ channel: { detail: undefined, publishRate: 2 } }, { publishes: 2 }] }),
      'cause',
      /retries or scheduled tasks[\s\S]*More workers will not help/,
    ],
    'a framework that holds scheduled work': [
      observed({ phases: [HALF], queue: CELERY, count: 'ready' }),
      'risk',
      /retries or scheduled/,
    ],
  },
  quiet: {
    'steady work': observed(),
    'a worker at half the pace of an even flow': observed({ phases: [HALF], clients: ROOMY }),
    'acks at a fixed pace under uneven arrivals': observed({
      phases: UNEVEN.map((published) => ({ seconds: 5, published, acked: 6, held: published - 6 })),
      clients: ROOMY,
    }),
    'the same, where the last reading is a tick of counts ahead of a sample from a second earlier': observed({
      queue: { samples: RECORDED_ON_A_CLUSTER, ...lastOf(RECORDED_ON_A_CLUSTER) },
      clients: [{ consumer: { prefetch: 1000 } }],
    }),
    'long jobs that have levelled off': observed({
      phases: [
        { seconds: 20, published: 5, held: 5 },
        { seconds: 40, published: 5, acked: 5 },
      ],
    }),
    'a worker that hangs': observed({ phases: [{ seconds: 60, published: 5, held: 5 }] }),
  },
});
