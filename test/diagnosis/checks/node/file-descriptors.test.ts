import { fileDescriptors } from '../../../../src/diagnosis/checks/node/file-descriptors';
import { testCheck } from '../../check-cases';
import { node, OUTPACED, observed, rising } from '../../observations';

testCheck(fileDescriptors, {
  fires: {
    'a leak': [
      observed({ nodes: [node({ descriptorsUsed: 8600 }, { descriptorsUsed: rising(10, 8000) })] }),
      'risk',
      /at 86%.* in about 2 min 20 s/,
    ],
    'none left under a growing queue': [
      observed({ phases: [OUTPACED], nodes: [node({ descriptorsUsed: 9900 })] }),
      'cause',
    ],
  },
  quiet: {
    'plenty left': observed(),
    'an unknown limit': observed({ nodes: [node({ descriptorsLimit: null })] }),
  },
});
