import { grew } from '../../../../src/diagnosis/checks/size/grew';
import { testCheck } from '../../check-cases';
import { OUTPACED, observed, rising } from '../../observations';

const WAITING = { readyBytes: 1980 * 50_000, bytes: 1980 * 50_000 };
const afterDelivering = (bytes: number): ReturnType<typeof observed> =>
  observed({
    phases: [OUTPACED],
    queue: WAITING,
    clients: [{ acks: 12, connection: { bytesOut: rising(12 * bytes) } }],
  });

testCheck(grew, {
  fires: {
    'waiting messages far larger than those delivered': [afterDelivering(500), 'cause', /from about 5\d\d B to 49 KiB/],
  },
  quiet: {
    'messages that were always that size': afterDelivering(50_000),
    'nothing to compare with': observed({ phases: [OUTPACED], queue: WAITING }),
  },
});
