import { autoAck } from '../../../../src/diagnosis/checks/consumers/auto-ack';
import { testCheck } from '../../check-cases';
import { observed } from '../../observations';

const CARELESS = { consumer: { ackRequired: false } };

testCheck(autoAck, {
  fires: {
    'automatic acks': [observed({ clients: [CARELESS] }), 'risk', /1 consumer uses automatic acks/],
  },
  quiet: {
    'manual acks': observed(),
    'a temporary queue': observed({ clients: [CARELESS], queue: { exclusive: true } }),
  },
});
