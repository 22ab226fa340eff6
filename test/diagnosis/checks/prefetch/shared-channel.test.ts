import { sharedChannel } from '../../../../src/diagnosis/checks/prefetch/shared-channel';
import { testCheck } from '../../check-cases';
import { observed } from '../../observations';

const WAITING = { seconds: 30, published: 2 };
const CROWDED = { alsoConsumes: 'reports', channel: { unacked: 50 } };

testCheck(sharedChannel, {
  fires: {
    'a channel that another queue fills': [
      observed({ phases: [WAITING], clients: [CROWDED] }),
      'cause',
      /deliveries from reports fill/,
    ],
  },
  quiet: {
    'a shared channel that keeps up': observed({ clients: [CROWDED] }),
    'a consumer that is full of its own': observed({ start: { unacked: 10 }, phases: [WAITING], clients: [CROWDED] }),
    'a channel of its own': observed({ phases: [WAITING] }),
  },
});
