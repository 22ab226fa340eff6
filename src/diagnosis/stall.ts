import type { QueueDetail, Sample } from '../model/queue';
import { backlogOf, finishedOf, STEP_SECONDS, timelineOf } from './timeline';

export interface Stall {
  /** For how long work has been there and none was finished. */
  seconds: number;
  /** Whether it began before the history that the broker keeps. */
  isAtLeast: boolean;
}

/** Any less is within the lag of the statistics. More so once acks have flowed, since a step can pass with no news. */
const LEAST_SECONDS = { neverAcked: 14, ackedBefore: 19 };
/** How long after the last ack, or after work came, the first sample shows it. The drills put the second at 8 to 12 s. */
const LAG_SECONDS = { acks: STEP_SECONDS, work: 8 };
/** "Far longer than their usual gap". */
const USUAL_GAPS = 2.5;

/** A pause in the acks that neither lag nor the consumers' usual gap explains. */
export function stallOf(queue: QueueDetail): Stall | undefined {
  const timeline = timelineOf(queue);
  const last = timeline.at(-1);
  if (!last || backlogOf(last) === 0) return undefined;
  // Consumers that have only just come, to a backlog that waited for them, have not stalled.
  const hasWork = (sample: Sample): boolean => (last.unacked > 0 ? sample.unacked : sample.ready) > 0;
  const start = timeline.findLastIndex((sample) => !hasWork(sample) || finishedOf(sample) !== finishedOf(last)) + 1;
  const lag = finishedOf(timeline[start - 1] ?? last) === finishedOf(last) ? LAG_SECONDS.work : LAG_SECONDS.acks;
  const seconds = (queue.seenAt - (timeline[start] ?? last).at) / 1000 + lag;
  const least = finishedOf(last) > 0 ? LEAST_SECONDS.ackedBefore : LEAST_SECONDS.neverAcked;
  return seconds >= Math.max(least, USUAL_GAPS * usualGap(timeline)) ? { seconds, isAtLeast: start === 0 } : undefined;
}

/** The upper quartile of the waits for an ack while messages were held, so that one earlier stall sets no habit. */
function usualGap(timeline: Sample[]): number {
  const gaps: number[] = [];
  let heldSince: number | undefined;
  for (const [index, sample] of timeline.entries()) {
    const hasAcked = finishedOf(sample) > finishedOf(timeline[index - 1] ?? sample);
    if (hasAcked && heldSince !== undefined) gaps.push((sample.at - heldSince) / 1000);
    if (hasAcked || heldSince === undefined || sample.unacked === 0)
      heldSince = sample.unacked > 0 ? sample.at : undefined;
  }
  return gaps.sort((a, b) => a - b)[Math.floor(gaps.length * 0.75)] ?? 0;
}
