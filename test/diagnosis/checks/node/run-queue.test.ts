import { runQueue } from '../../../../src/diagnosis/checks/node/run-queue';
import { testCheck } from '../../check-cases';
import { node, OUTPACED, observed } from '../../observations';

const BUSY = node({ runQueue: 80 });

testCheck(runQueue, {
  fires: {
    'busy cores that leave consumers unfed': [
      observed({ phases: [OUTPACED], nodes: [BUSY] }),
      'cause',
      /80 processes wait for its 4 cores/,
    ],
    'busy cores while consumers are full': [
      observed({ start: { unacked: 10 }, phases: [OUTPACED], nodes: [BUSY] }),
      'risk',
    ],
  },
  quiet: {
    'a short run queue': observed({ nodes: [node({ runQueue: 6 })] }),
  },
});
