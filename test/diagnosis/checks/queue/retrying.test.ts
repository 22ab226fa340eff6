import { retrying } from '../../../../src/diagnosis/checks/queue/retrying';
import { testCheck } from '../../check-cases';
import { deadLettersTo, history, observed, queueWith } from '../../observations';

function delayQueue(name: string, rate: number): ReturnType<typeof queueWith> {
  const samples = history([{ seconds: 60, published: rate, dropped: rate }], { ready: 50 });
  return queueWith(samples, { name, arguments: { 'x-message-ttl': 10_000, ...deadLettersTo('orders') } });
}

testCheck(retrying, {
  fires: {
    'workers that publish to a plainly named one': [
      observed({ clients: [{ channel: { published: 240 } }], related: [delayQueue('later', 4)] }),
      'cause',
    ],
    'rejections that come back': [
      observed({
        phases: [{ seconds: 60, published: 5, deadLettered: 5, acked: 5, rejected: 5 }],
        queue: { arguments: deadLettersTo('orders.wait') },
        related: [delayQueue('orders.wait', 0)],
      }),
      'cause',
      /about 5\/s \(50% of deliveries\)[\s\S]*each turn adds 10 s/,
    ],
    'workers that publish to a retry queue': [observed({ related: [delayQueue('orders.retry', 4)] }), 'cause'],
    'a rare retry': [observed({ related: [delayQueue('orders.retry', 0.4)] }), 'risk'],
  },
  quiet: {
    'an unused retry path': observed({ related: [delayQueue('orders.retry', 0)] }),
    'work that is scheduled': observed({ related: [delayQueue('orders.delay', 4)] }),
  },
});
