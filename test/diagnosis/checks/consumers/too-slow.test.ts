import { tooSlow } from '../../../../src/diagnosis/checks/consumers/too-slow';
import { testCheck } from '../../check-cases';
import { history, OUTPACED, observed, STEADY } from '../../observations';

const DRAINING = { start: { ready: 1000 }, phases: [{ seconds: 60, published: 5, acked: 10 }] };

const RAMP = history([
  { seconds: 25, published: 3, held: 3 },
  { seconds: 15, published: 3, acked: 3 },
]);
const LEVELLED_OFF = RAMP.map((sample, index) => {
  const skew = index >= RAMP.length - 2 ? 15 : 0;
  return {
    ...sample,
    unacked: sample.unacked + skew,
    counters: { ...sample.counters, published: sample.counters.published + skew },
  };
});

testCheck(tooSlow, {
  fires: {
    'consumers that came lately and are slow': [
      observed({
        phases: [
          { seconds: 60, published: 10 },
          { seconds: 20, published: 10, acked: 4 },
        ],
      }),
      'cause',
      /finishes 4 messages/,
    ],
    '45 in and 12 out': [
      observed({ phases: [OUTPACED], clients: [{}, {}, {}] }),
      'cause',
      /^Consumers are too slow: 3 consumers finish 12 messages\/s \(about 250 ms each\) while 45\/s arrive, so the backlog grows by 2,000 a minute\. About 12 would keep up, unless they wait on a shared dependency\.$/m,
    ],
    'a trickle': [observed({ phases: [{ seconds: 60, published: 0.25, acked: 0.1 }] }), 'cause'],
    'thousands a second': [observed({ phases: [{ seconds: 30, published: 5000, acked: 4500 }] }), 'cause'],
    'a full queue that sheds the excess': [
      observed({ start: { ready: 100 }, phases: [{ ...OUTPACED, dropped: 33 }] }),
      'cause',
      /stays full/,
    ],
    'a backlog that drains too late': [
      observed({ ...DRAINING, lateAfter: 30 }),
      'cause',
      /needs another 2 min 20 s to clear/,
    ],
    'a slow poller': [
      observed({ clients: [], phases: [{ seconds: 60, published: 5, polled: 1 }] }),
      'cause',
      /pollers finish 1 message/,
    ],
  },
  quiet: {
    'long jobs run side by side, seen with a skewed depth': observed({
      queue: { samples: LEVELLED_OFF },
      start: { unacked: 75 },
    }),
    'consumers that have just come back': observed({
      phases: [
        { seconds: 60, published: 10 },
        { seconds: 5, published: 10, acked: 8 },
      ],
    }),
    'steady work': observed(),
    'a backlog that drains': observed(DRAINING),
    'a level backlog with no SLO': observed({ start: { ready: 1000 } }),
    'a burst that has just come': observed({ phases: [STEADY, { seconds: 10, published: 500, acked: 20 }] }),
    'a backlog that has turned': observed({
      phases: [
        { ...OUTPACED, seconds: 300 },
        { seconds: 15, published: 45, acked: 60 },
      ],
    }),
    'held tasks past the SLO': observed({ start: { unacked: 200 }, lateAfter: 30 }),
    'acks that have stopped': observed({ phases: [STEADY, { seconds: 25, published: 10 }] }),
  },
});
