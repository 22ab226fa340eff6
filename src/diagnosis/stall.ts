import type { QueueDetail } from '../model/queue';
import { backlogOf, finishedOf, rhythmOf, STEP_SECONDS, seriesOf, timelineOf } from './timeline';

export interface Stall {
  /** For how long work has been there and none was finished. */
  seconds: number;
  /** Whether it began before the history that the broker keeps. */
  isAtLeast: boolean;
  /** The longest earlier pause between acks while there was work. Zero if there was none to compare with. */
  usualGap: number;
}

export function stallOf(queue: QueueDetail): Stall | undefined {
  const timeline = timelineOf(queue);
  const last = timeline.at(-1);
  if (!last || backlogOf(last) === 0) return undefined;
  const start =
    timeline.findLastIndex((sample) => backlogOf(sample) === 0 || finishedOf(sample) !== finishedOf(last)) + 1;
  const busySince = timeline.findLastIndex((sample) => backlogOf(sample) === 0) + 1;
  const since = timeline[start]?.at ?? queue.seenAt;
  return {
    // The sample that first shows a state comes about a step after the state began.
    seconds: (queue.seenAt - since) / 1000 + STEP_SECONDS,
    isAtLeast: start === 0,
    usualGap: rhythmOf(seriesOf(timeline.slice(busySince), finishedOf), queue.seenAt).longestGap,
  };
}
