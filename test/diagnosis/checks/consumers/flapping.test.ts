import { flapping } from '../../../../src/diagnosis/checks/consumers/flapping';
import { testCheck } from '../../check-cases';
import { NOW, observed, STEADY } from '../../observations';

const CRASH = [
  { seconds: 10, published: 2 },
  { seconds: 5, published: 2, requeued: 2 },
];
const NEWCOMER = { channel: { redelivered: 10 }, connection: { connectedAt: NOW - 3000 } };

testCheck(flapping, {
  fires: {
    'a crash loop': [
      observed({ phases: [...CRASH, ...CRASH, ...CRASH], clients: [NEWCOMER] }),
      'cause',
      /30 messages were started again .* none finished[\s\S]*connected 3 s ago/,
    ],
    'a crash loop between two lives': [observed({ phases: [...CRASH, ...CRASH], clients: [] }), 'cause'],
  },
  quiet: {
    'one deploy': observed({ phases: [STEADY, { ...STEADY, seconds: 5, requeued: 2 }], clients: [NEWCOMER] }),
    'requeues on a lasting channel': observed({
      phases: [...CRASH, ...CRASH, ...CRASH],
      clients: [{ channel: { redelivered: 30 } }],
    }),
  },
});
