import { deadLettersGrowing } from '../../../../src/diagnosis/checks/queue/dead-letters-growing';
import { testCheck } from '../../check-cases';
import { deadLettersTo, history, observed, queueWith } from '../../observations';

const FILLING = history([{ seconds: 60, deadLettered: 2 }]);

testCheck(deadLettersGrowing, {
  fires: {
    'one batch that breaches the rule': [
      observed({ breach: { basis: 'dead-letters', summary: 'is growing: 5 new dead letters' } }),
      'cause',
      /orders is growing: 5 new/,
    ],
    'its own dead-letter queue': [
      observed({ queue: { arguments: deadLettersTo('dlq') }, related: [queueWith(FILLING, { name: 'dlq' })] }),
      'cause',
      /dlq gains about 2\/s, and now holds 120/,
    ],
    "a framework's error queue": [
      observed({ related: [queueWith(history([{ seconds: 60, published: 1 }]), { name: 'orders_error' })] }),
      'cause',
    ],
    'the dead-letter queue itself': [
      observed({ clients: [], phases: [{ seconds: 60, deadLettered: 0.1 }], queue: { name: 'orders.dlq' } }),
      'cause',
    ],
  },
  quiet: {
    'a parked dead-letter queue': observed({
      clients: [],
      phases: [{ seconds: 15, deadLettered: 9 }, { seconds: 30 }],
      queue: { name: 'orders.dlq' },
    }),
    'those of a neighbour whose name holds its own': observed({
      queue: { arguments: deadLettersTo('dlq') },
      related: [
        queueWith(FILLING, { name: 'dlq' }),
        queueWith([], { name: 'backorders', arguments: deadLettersTo('dlq') }),
      ],
    }),
    "a neighbour's dead letters": observed({
      queue: { arguments: deadLettersTo('dlq') },
      related: [queueWith(FILLING, { name: 'dlq' }), queueWith([], { name: 'mail', arguments: deadLettersTo('dlq') })],
    }),
  },
});
