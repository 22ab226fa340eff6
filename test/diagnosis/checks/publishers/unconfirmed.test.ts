import { unconfirmed } from '../../../../src/diagnosis/checks/publishers/unconfirmed';
import { testCheck } from '../../check-cases';
import { observed } from '../../observations';

testCheck(unconfirmed, {
  fires: {
    'confirms that fall behind': [
      observed({ clients: [{ publishes: 10, confirms: 2, channel: { unconfirmed: 480 } }] }),
      'cause',
      /480 publishes wait for the broker, about 4 min each/,
    ],
  },
  quiet: {
    'a few in flight': observed({ clients: [{ publishes: 10, channel: { unconfirmed: 15 } }] }),
    'a batch that was just sent': observed({ clients: [{ publishes: 10, channel: { unconfirmed: 500 } }] }),
  },
});
