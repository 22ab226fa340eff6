import { surge } from '../../../../src/diagnosis/checks/publishers/surge';
import { testCheck } from '../../check-cases';
import { IDLE, OUTPACED, observed, STEADY } from '../../observations';

const FLOOD = { seconds: 30, published: 60, acked: 20 };

testCheck(surge, {
  fires: {
    'arrivals that rose sixfold': [
      observed({ phases: [STEADY, FLOOD], clients: [{}, { publishes: 60 }] }),
      'cause',
      /from 10\/s to 60\/s about 30 s ago[\s\S]*comes from shop-2/,
    ],
    'a short earlier level': [observed({ phases: [{ ...STEADY, seconds: 15 }, FLOOD] }), 'cause'],
  },
  quiet: {
    'consumers that were always too slow': observed({ phases: [OUTPACED] }),
    'consumers that slowed as well': observed({ phases: [STEADY, { ...FLOOD, acked: 2 }] }),
    'a rise that consumers absorb': observed({ phases: [STEADY, { ...FLOOD, acked: 60 }] }),
    'a short burst': observed({ phases: [STEADY, { ...FLOOD, seconds: 10 }, { ...STEADY, seconds: 5, acked: 20 }] }),
    'a start from idle': observed({ phases: [IDLE, FLOOD] }),
  },
});
