import { nodeDown } from '../../../../src/diagnosis/checks/node/down';
import { testCheck } from '../../check-cases';
import { HOME, node, observed } from '../../observations';

const NODES = [node(), node({ name: 'rabbit@b', state: 'down' }), node({ name: 'rabbit@c' })];

testCheck(nodeDown, {
  fires: {
    'a lost member': [
      observed({ nodes: NODES, queue: { members: [HOME, 'rabbit@b', 'rabbit@c'] } }),
      'cause',
      /rabbit@b is down: this queue has 2 of its 3 members left/,
    ],
    'a node elsewhere': [observed({ nodes: NODES }), 'cause', /does not live there/],
  },
  quiet: {
    'running nodes': observed(),
  },
});
