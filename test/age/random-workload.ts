import { type Random, seededRandom } from '../support/random';
import type { Timing } from './simulation';
import type { Workload } from './workloads';

export const RANDOM_SECONDS = 300;

/** Ragged traffic of every kind in which at least one side of the queue is counted. */
export function randomWorkload(seed: number): Workload {
  const random = seededRandom(seed);
  const pace = random.pick([0.05, 0.5, 3, 20]);
  const arrivals = randomArrivals(random, pace);
  const rates = Array.from({ length: RANDOM_SECONDS / 50 + 1 }, () => pace * random.pick([0, 0.3, 0.8, 1.2, 2]));
  const does = random.pick(['ack', 'ack', 'reject', 'requeue', 'get', 'get-auto-ack', 'nothing'] as const);
  const prefetch = does === 'requeue' ? 1 : random.pick([1, 10, 100]);
  const limit = random.pick<Partial<Workload>>([
    {},
    {},
    { arrivesBy: 'dead-lettering' },
    { ttl: random.integer(20, 90) },
    { maxLength: Math.ceil(pace * 60) },
    { maxLength: Math.ceil(pace * 60), overflow: 'reject-publish' },
    { purgeAt: random.integer(60, 200) },
  ]);
  return {
    name: `seed ${seed}: ${pace}/s, ${does} ${prefetch}, ${JSON.stringify(limit)}`,
    sent: (second) => arrivals[Math.round(second * 10)] ?? 0,
    consumer:
      does === 'nothing' ? undefined : { does, prefetch, perSecond: (second) => rates[Math.floor(second / 50)] ?? 0 },
    ...limit,
  };
}

/** The running total at each tenth of a second, for independent arrivals of one message or of a batch. */
function randomArrivals(random: Random, pace: number): number[] {
  const batch = random.pick([1, 1, Math.ceil(pace * 20)]);
  let [total, nextAt] = [0, 0];
  return Array.from({ length: RANDOM_SECONDS * 10 + 1 }, (_, tenth) => {
    for (; nextAt <= tenth / 10; nextAt += random.exponential(batch / pace)) total += batch;
    return total;
  });
}

export function randomTiming(seed: number, pollEvery: number): Timing {
  const { integer } = seededRandom(seed + 1);
  return { collectorPhase: integer(0, 49), queuePhase: integer(0, 49), pollPhase: integer(0, 149), pollEvery };
}
