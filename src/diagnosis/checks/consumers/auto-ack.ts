import { plural } from '../../../common/format';
import type { Check } from '../../check';

export const autoAck: Check = {
  id: 'consumers/auto-ack',
  when: 'A risk: a consumer of a lasting queue takes messages without acknowledging them.',
  reads: "Each consumer's ack mode.",
  limits: 'What such a consumer has been sent but not yet handled is invisible, so its backlog and age are too.',
  needs: ['queue'],
  run({ queue }) {
    const careless = queue.consumerDetails.filter(({ ackRequired }) => !ackRequired);
    if (careless.length === 0 || queue.exclusive || queue.autoDelete) return undefined;
    return {
      kind: 'risk',
      summary: `${plural(careless.length, 'consumer uses', 'consumers use')} automatic acks, so a crash loses every message in hand.`,
      evidence: ['The broker forgets a message as soon as it is sent, and no prefetch limit applies.'],
      advice: ['Acknowledge by hand once the work is done, and set a prefetch.'],
    };
  },
};
