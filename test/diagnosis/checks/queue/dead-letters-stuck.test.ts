import { deadLettersStuck } from '../../../../src/diagnosis/checks/queue/dead-letters-stuck';
import { testCheck } from '../../check-cases';
import { history, observed, STEADY } from '../../observations';

function holding(counts: number[]): ReturnType<typeof observed> {
  const samples = history([{ ...STEADY, seconds: 20 }]).map((sample, index) => ({
    ...sample,
    depth: counts[index] ?? 0,
  }));
  return observed({ queue: { samples, awaitingDeadLetter: counts.at(-1) } });
}

testCheck(deadLettersStuck, {
  fires: {
    'one skewed sample': [holding([90, 107, 124, 120, 150]), 'cause'],
    'dead letters that stay': [holding([3, 3, 5, 8, 8]), 'cause', /8 messages cannot leave, because no queue is bound/],
  },
  quiet: {
    'dead letters in passing': holding([2, 5, 1, 4, 2]),
    'dead letters that have only just come': holding([0, 0, 0, 4, 4]),
    none: observed(),
  },
});
