import { memoryPressure } from '../../../../src/diagnosis/checks/node/memory-pressure';
import { testCheck } from '../../check-cases';
import { node, OUTPACED, observed, rising } from '../../observations';

const TIGHT = { memoryUsed: 950, memoryLimit: 1000 };

testCheck(memoryPressure, {
  fires: {
    'a tight node that copes': [observed({ nodes: [node(TIGHT)] }), 'risk', /at 95%/],
    'a tight node under a growing queue': [
      observed({ phases: [OUTPACED], nodes: [node(TIGHT)] }),
      'cause',
      /More consumers will not help/,
    ],
    'a tight node elsewhere': [
      observed({ phases: [OUTPACED], nodes: [node(), node({ ...TIGHT, name: 'rabbit@b' })] }),
      'risk',
    ],
    'a steep trend': [
      observed({ nodes: [node({ memoryUsed: 620, memoryLimit: 1000 }, { memoryUsed: rising(2, 500) })] }),
      'risk',
      /in about 3 min 10 s/,
    ],
  },
  quiet: {
    'plenty of room': observed(),
    'an alarm, which says more': observed({ nodes: [node({ ...TIGHT, alarms: ['memory'] })] }),
  },
});
