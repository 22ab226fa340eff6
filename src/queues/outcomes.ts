import { LAG_SECONDS, type Point, toPoints } from '../age/points';
import { SECOND_MS } from '../common/duration';
import { completed, lowerBoundSamples, type Sample, sinceDeparturesCounted } from '../model/queue';
import type { Assessment } from './assessment';
import { measureFlow } from './flow/traffic';

/** What became of the messages that left a queue. A queue that empties by losing its work has not recovered. */

/** Short, so that one purge does not hold an incident open for long after it. */
const LATELY_SECONDS = 10;
/** Depth and counters are read at different moments. It takes this long to tell a steady loss from that noise. */
const PROOF_SECONDS = 60;
/** Consumers that reject the odd message are doing their work. */
const DISCARDING_SHARE = 0.25;
/** Counters that are late on a loaded broker, or lost with a closed channel, look like a loss in fewer stretches. */
const STRETCHES_TO_PROVE = 3;
/** A busy queue's counters never agree with its depth exactly. */
const NOISE_SHARE = 0.02;

/** From the raw counters: what came, what left, and how much of that no consumer finished. Uncounted consumers prove no loss. */
function balanceOf(stretch: Sample[]): Record<'arrived' | 'left' | 'unfinished', number> {
  const samples = lowerBoundSamples(sinceDeparturesCounted(stretch));
  const [first, last] = [samples[0], samples.at(-1)];
  if (!first || !last) return { arrived: 0, left: 0, unfinished: 0 };
  const arrived = last.counters.published - first.counters.published;
  const left = Math.max(0, arrived + first.depth - last.depth);
  return { arrived, left, unfinished: left - (completed(last.counters) - completed(first.counters)) };
}

/** A trend takes two steps, which is longer than `PROOF_SECONDS` where sweeps are far apart. */
function proofSeconds(assessment: Assessment): number {
  const { seenAt } = assessment.queue;
  const stepAt = assessment.samplesSince(seenAt - LATELY_SECONDS * SECOND_MS)[0]?.at ?? seenAt;
  return Math.max(PROOF_SECONDS, (2 * (seenAt - stepAt)) / SECOND_MS);
}

/** Whether a large share of its work seems to be leaving unfinished right now. */
export function mayBeDiscarding(assessment: Assessment): boolean {
  const { depth, seenAt } = assessment.queue;
  const { arrived, left, unfinished } = balanceOf(assessment.samplesSince(seenAt - LATELY_SECONDS * SECOND_MS));
  if ((arrived === 0 && !depth) || unfinished <= left * DISCARDING_SHARE) return false;
  const seconds = proofSeconds(assessment);
  return Boolean(measureFlow(assessment.samplesSince(seenAt - 2 * seconds * SECOND_MS), seconds)?.leftWithoutAck);
}

/** Whether it has done so in each of the last stretches in which any message left. */
export function keepsDiscarding(assessment: Assessment): boolean {
  let samples = assessment.samplesSince(assessment.queue.seenAt - 2 * proofSeconds(assessment) * SECOND_MS);
  let proven = 0;
  while (proven < STRETCHES_TO_PROVE) {
    const endAt = samples.at(-1)?.at ?? 0;
    const start = samples.findLastIndex(({ at }) => at <= endAt - LATELY_SECONDS * SECOND_MS);
    if (start < 0) return false;
    const { left, unfinished } = balanceOf(samples.slice(start));
    if (unfinished > left * DISCARDING_SHARE) proven += 1;
    else if (left > 0 || unfinished < 0) return false;
    samples = samples.slice(0, start + 1);
  }
  return true;
}

/** Whether acks account for the messages that have left since then. */
export function acksAddUpSince(assessment: Assessment, at: number): boolean {
  const { left, unfinished } = balanceOf(assessment.samplesSince(at));
  return unfinished <= left * NOISE_SHARE;
}

/** How many messages were finished, rejected, and expired, dropped or purged since then. Undefined where that is not counted. */
export function outcomesSince(
  assessment: Assessment,
  at: number,
): Record<'done' | 'rejected' | 'discarded', number> | undefined {
  const flow = measureFlow(
    assessment.samplesSince(at - LAG_SECONDS * SECOND_MS),
    (assessment.queue.seenAt - at) / SECOND_MS,
  );
  if (!flow || flow.acked === null || flow.leftWithoutAck === null) return undefined;
  const points = toPoints(assessment.samplesSince(at));
  const unfinished = wereAcksOnlyLate(points) ? 0 : Math.round(flow.leftWithoutAck * flow.seconds);
  const rejected = Math.max(0, Math.min(unfinished, (points.at(-1)?.rejected ?? 0) - (points[0]?.rejected ?? 0)));
  return { done: Math.round(flow.acked * flow.seconds), rejected, discarded: unfinished - rejected };
}

/**
 * Whether messages went missing and were later all counted as finished. Dead letters that came and were purged also
 * leave the balance even, but they tip it the other way first.
 */
function wereAcksOnlyLate(points: Point[]): boolean {
  const balances = points.map(({ published, depth, completed }) => published - depth - completed);
  const missing = balances.map((balance) => balance - (balances[0] ?? 0));
  const [least, most] = missing.reduce(([low, high], one) => [Math.min(low, one), Math.max(high, one)], [0, 0]);
  return Math.abs(missing.at(-1) ?? 0) <= most * NOISE_SHARE && most > -2 * least && !points.at(-1)?.rejected;
}
