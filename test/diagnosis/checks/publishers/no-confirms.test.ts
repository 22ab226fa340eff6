import { noConfirms } from '../../../../src/diagnosis/checks/publishers/no-confirms';
import { testCheck } from '../../check-cases';
import { observed } from '../../observations';

testCheck(noConfirms, {
  fires: {
    'a feeding channel with no confirms': [
      observed({ clients: [{ publishes: 10, channel: { confirms: false } }] }),
      'risk',
      /shop-1/,
    ],
  },
  quiet: {
    confirms: observed({ clients: [{ publishes: 10 }] }),
    'a consumer that publishes nothing': observed({ clients: [{ channel: { confirms: false } }] }),
  },
});
