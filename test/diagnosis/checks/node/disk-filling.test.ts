import { diskFilling } from '../../../../src/diagnosis/checks/node/disk-filling';
import { testCheck } from '../../check-cases';
import { node, OUTPACED, observed, rising } from '../../observations';

const TIGHT = { diskFree: 1100, diskFreeLimit: 1000 };
const ROOMY = { diskFree: 7000, diskFreeLimit: 1000 };

testCheck(diskFilling, {
  fires: {
    'a disk near its limit': [observed({ nodes: [node(TIGHT)] }), 'risk'],
    'the same under a growing queue': [observed({ phases: [OUTPACED], nodes: [node(TIGHT)] }), 'cause'],
    'a steady fall': [observed({ nodes: [node(ROOMY, { diskFree: rising(-10, 7600) })] }), 'risk', /in about 10 min/],
  },
  quiet: {
    'plenty of room': observed(),
    'one large file': observed({
      nodes: [
        node(ROOMY, {
          diskFree: rising(0, 7000).map((point, index) => (index < 6 ? { ...point, value: 90_000 } : point)),
        }),
      ],
    }),
  },
});
