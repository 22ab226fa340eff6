import { rejecting } from '../../../../src/diagnosis/checks/consumers/rejecting';
import { testCheck } from '../../check-cases';
import { deadLettersTo, observed, queueWith, STEADY } from '../../observations';

const FAILING = { seconds: 60, published: 10, acked: 6, rejected: 4 };

testCheck(rejecting, {
  fires: {
    'rejections with no dead-letter queue': [
      observed({ phases: [FAILING] }),
      'cause',
      /about 4\/s \(40%\) leave without an ack, and are lost/,
    ],
    'rejections into one': [
      observed({
        phases: [FAILING],
        queue: { arguments: deadLettersTo('dlq') },
        related: [queueWith([], { name: 'dlq' })],
      }),
      'cause',
      /go to dlq/,
    ],
    'a few': [observed({ phases: [{ seconds: 60, published: 100, acked: 95, rejected: 5 }] }), 'risk'],
  },
  quiet: {
    'a depth whose timer drifts against the acks': observed({
      start: { unacked: 500 },
      phases: [{ seconds: 60, acked: 2, held: -2.15, rejected: 0.15 }],
    }),
    'one small burst': observed({ phases: [STEADY, { ...FAILING, seconds: 5 }, { ...STEADY, seconds: 15 }] }),
    requeues: observed({ phases: [{ ...STEADY, requeued: 20 }] }),
    'deliveries that pile up unacked': observed({ phases: [{ seconds: 60, published: 10, acked: 2, held: 8 }] }),
    'a bad batch that is over': observed({ phases: [FAILING, { ...STEADY, seconds: 30 }] }),
  },
});
