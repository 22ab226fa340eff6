import { flowControl } from '../../../../src/diagnosis/checks/alarms/flow-control';
import { testCheck } from '../../check-cases';
import { IDLE, observed } from '../../observations';

testCheck(flowControl, {
  fires: {
    'a throttled publisher': [
      observed({ clients: [{}, { publishes: 10, connection: { state: 'flow' } }] }),
      'cause',
      /in flow control: shop-2/,
    ],
    'a queue in flow': [observed({ queue: { state: 'flow' } }), 'cause'],
  },
  quiet: {
    "another queue's throttled publisher": observed({
      clients: [{ publishes: 10 }, { publishes: 9000, channel: { state: 'flow' } }],
    }),
    'one throttled burst': observed({ phases: [IDLE, { seconds: 5, published: 5000 }], queue: { state: 'flow' } }),
  },
});
