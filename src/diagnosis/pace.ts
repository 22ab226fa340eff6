import { formatCount, formatDuration, formatRate } from '../common/format';
import type { QueueDetail, Sample } from '../model/queue';
import type { Rise } from '../model/series';
import {
  backlogOf,
  changeOf,
  climbOf,
  finishedOf,
  handedOutOf,
  lastSeconds,
  type Measure,
  publishedOf,
  seriesOf,
  timelineOf,
} from './timeline';

/** How many messages did what, over the last `seconds`. */
export interface Pace {
  seconds: number;
  /** Dead letters count as no publish, so this is the larger of the publishes and what the depth shows. */
  arrived: number;
  published: number;
  handedOut: number;
  redelivered: number;
  finished: number;
  /** Of the ready and unacked messages together. */
  growth: number;
}

/** The first that holds enough messages is the recent window. */
const WINDOWS_SECONDS = [30, 60, 120, 300];
const ENOUGH_MESSAGES = 20;

export function paceOver(queue: QueueDetail, seconds: number): Pace {
  return paceAcross(lastSeconds(wholeSteps(queue), seconds));
}

export function paceAcross(samples: Sample[]): Pace {
  const change = (measure: Measure): Rise => changeOf(seriesOf(samples, measure));
  const [published, finished, growth] = [publishedOf, finishedOf, backlogOf].map((it) => change(it).amount);
  return {
    seconds: change(publishedOf).seconds,
    arrived: published || Math.max(0, (finished ?? 0) + (growth ?? 0)),
    published: published ?? 0,
    handedOut: change(handedOutOf).amount,
    redelivered: change(({ counters }) => counters.redelivered).amount,
    finished: finished ?? 0,
    growth: growth ?? 0,
  };
}

/** A workload's first step and the newest reading each cover only a part of a step, which would skew a rate. */
function wholeSteps(queue: QueueDetail): Sample[] {
  const timeline = timelineOf(queue);
  if (timeline.length < 5) return timeline;
  return timeline.slice(1).filter(({ at }) => at < queue.seenAt);
}

export function recentPace(queue: QueueDetail): Pace {
  const paces = WINDOWS_SECONDS.map((seconds) => paceOver(queue, seconds));
  const isEnough = ({ arrived, handedOut }: Pace): boolean => Math.max(arrived, handedOut) >= ENOUGH_MESSAGES;
  const first = paces[0] ?? paceAcross([]);
  // Nothing in the last minute is an answer too: a longer window would only bring back what has ended.
  if (paces[1]?.arrived === 0 && paces[1].handedOut === 0) return first;
  return paces.find(isEnough) ?? paces.at(-1) ?? first;
}

export function perSecond(amount: number, { seconds }: { seconds: number }): number {
  return seconds > 0 ? amount / seconds : 0;
}

export function rateOf(amount: number, window: { seconds: number }): string {
  return formatRate(perSecond(amount, window));
}

export function overTheLast({ seconds }: { seconds: number }): string {
  return `over the last ${formatDuration(seconds)}`;
}

export function describePace(pace: Pace): string {
  const moved = `${formatCount(pace.arrived)} arrived and ${formatCount(pace.finished)} were finished`;
  return `${moved} ${overTheLast(pace)}.`;
}

/** Random arrivals make a backlog wander by about the square root of their number, and timers skew it by a few per cent. */
const CHANCE = 1.5;
const SKEW = 0.03;
const LEAST_GROWTH = 3;

/** The pace over the time for which the backlog has kept growing, by more than chance. */
export function growingPace(queue: QueueDetail): Pace | undefined {
  const climb = climbOf(seriesOf(timelineOf(queue), backlogOf), ({ amount, seconds }) => {
    const { arrived } = paceOver(queue, seconds);
    return amount >= Math.max(LEAST_GROWTH, CHANCE * Math.sqrt(arrived), SKEW * arrived);
  });
  return climb && paceOver(queue, climb.seconds);
}
