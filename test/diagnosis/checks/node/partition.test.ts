import { partition } from '../../../../src/diagnosis/checks/node/partition';
import { testCheck } from '../../check-cases';
import { node, observed } from '../../observations';

testCheck(partition, {
  fires: {
    'a partition': [
      observed({ nodes: [node({ partitions: ['rabbit@b'] })] }),
      'cause',
      /rabbit@a is cut off from rabbit@b/,
    ],
  },
  quiet: {
    'a node that is only down': observed({ nodes: [node(), node({ name: 'rabbit@b', state: 'down' })] }),
  },
});
