import { unresponsive } from '../../../../src/diagnosis/checks/node/unresponsive';
import { testCheck } from '../../check-cases';
import { node, observed } from '../../observations';

testCheck(unresponsive, {
  fires: {
    'a frozen node': [
      observed({ nodes: [node(), node({ name: 'rabbit@b', state: 'unresponsive' })] }),
      'cause',
      /^rabbit@b is not answering/,
    ],
  },
  quiet: {
    'a node that is down': observed({ nodes: [node(), node({ name: 'rabbit@b', state: 'down' })] }),
  },
});
