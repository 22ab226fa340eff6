import { tooLow } from '../../../../src/diagnosis/checks/prefetch/too-low';
import { testCheck } from '../../check-cases';
import { OUTPACED, observed } from '../../observations';

const ONE = { consumer: { prefetch: 1 } };
const FAST = { seconds: 60, published: 900, acked: 500 };

testCheck(tooLow, {
  fires: {
    'a fast consumer that falls behind': [
      observed({ phases: [FAST], clients: [ONE] }),
      'cause',
      /takes 2 ms from delivery to ack/,
    ],
    'a slow network that the rule allows for': [
      observed({ phases: [OUTPACED], clients: [ONE], tuning: { roundTrip: '100ms' } }),
      'cause',
    ],
    'a backlog that drains all the same': [
      observed({ start: { ready: 90_000 }, phases: [{ ...FAST, published: 0 }], clients: [ONE] }),
      'risk',
    ],
  },
  quiet: {
    'a slow handler': observed({ phases: [OUTPACED], clients: [ONE] }),
    'a fair prefetch': observed({ phases: [FAST] }),
    'a fast consumer that keeps up': observed({ phases: [{ ...FAST, published: 500 }], clients: [ONE] }),
  },
});
