import { largeMessages } from '../../../../src/diagnosis/checks/size/large-messages';
import { testCheck } from '../../check-cases';
import { observed } from '../../observations';

const LARGE = { start: { ready: 10 }, queue: { bytes: 20 * 2 ** 20 } };

testCheck(largeMessages, {
  fires: {
    'large messages': [observed(LARGE), 'risk', /2 MiB on average/],
    'a single one': [observed({ start: { ready: 1 }, queue: { bytes: 2 ** 20 } }), 'risk', /1 message takes 1 MiB/],
  },
  quiet: {
    'small ones': observed({ start: { ready: 10 } }),
    'an empty queue': observed(),
    'a size that the rule allows': observed({ ...LARGE, tuning: { largeMessageKiB: 4096 } }),
  },
});
