import { diskLatency } from '../../../../src/diagnosis/checks/node/disk-latency';
import { testCheck } from '../../check-cases';
import { node, OUTPACED, observed, rising } from '../../observations';

const SLOW = node({}, { syncMs: rising(0, 400) });

testCheck(diskLatency, {
  fires: {
    'a slow disk under a growing queue': [
      observed({ phases: [OUTPACED], nodes: [SLOW] }),
      'cause',
      /a sync takes 400 ms/,
    ],
    'a slow disk that copes': [observed({ nodes: [SLOW] }), 'risk'],
  },
  quiet: {
    'a fast disk': observed({ nodes: [node({}, { syncMs: rising(0, 3) })] }),
    'a broker that reports nothing': observed(),
  },
});
