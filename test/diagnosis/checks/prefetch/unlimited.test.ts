import { unlimited } from '../../../../src/diagnosis/checks/prefetch/unlimited';
import { testCheck } from '../../check-cases';
import { observed } from '../../observations';

testCheck(unlimited, {
  fires: {
    'no limit': [observed({ clients: [{ consumer: { prefetch: 0 } }] }), 'risk'],
  },
  quiet: {
    'a limit': observed(),
    'a limit on the channel': observed({ clients: [{ consumer: { prefetch: 0 }, channel: { sharedPrefetch: 20 } }] }),
  },
});
