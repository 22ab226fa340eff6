import { formatDuration, formatRate } from '../common/format';
import { once } from '../common/once';
import type { QueueDetail, Sample } from '../model/queue';
import type { Rise } from '../model/series';
import {
  backlogOf,
  changeOf,
  climbOf,
  finishedOf,
  handedOutOf,
  keepsHappening,
  lastSeconds,
  type Measure,
  publishedOf,
  rhythmOf,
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
/** The depth lags the counters, so it is believed over them only when it shows this many times the publishes. */
const UNCOUNTED = 1.3;

export function paceOver(queue: QueueDetail, seconds: number): Pace {
  return paceAcross(lastSeconds(wholeSteps(queue), seconds));
}

export function paceAcross(samples: Sample[]): Pace {
  const change = (measure: Measure): Rise => changeOf(seriesOf(samples, measure));
  const { amount: published, seconds } = change(publishedOf);
  const [finished, growth] = [change(finishedOf).amount, change(backlogOf).amount];
  const shown = finished + growth;
  return {
    seconds,
    arrived: shown > published * UNCOUNTED ? shown : published,
    published,
    handedOut: change(handedOutOf).amount,
    redelivered: change(({ counters }) => counters.redelivered).amount,
    finished,
    growth,
  };
}

/** A workload's first step and the newest reading each cover only a part of a step, which would skew a rate. */
function wholeSteps(queue: QueueDetail): Sample[] {
  const timeline = timelineOf(queue);
  if (timeline.length < 5) return timeline;
  // A quorum queue shows its first messages a step before their publishes.
  const start = timeline[1]?.counters.published === 0 && timeline[2]?.counters.published ? 2 : 1;
  return timeline.slice(start).filter(({ at }) => at < queue.seenAt);
}

export function recentPace(queue: QueueDetail): Pace {
  const traffic = seriesOf(timelineOf(queue), (sample) => publishedOf(sample) + handedOutOf(sample));
  // A longer window is for a slow flow. After a burst it would only bring back what has ended.
  const windows = keepsHappening(rhythmOf(traffic, queue.seenAt)) ? WINDOWS_SECONDS : WINDOWS_SECONDS.slice(0, 1);
  const paces = windows.map((seconds) => paceOver(queue, seconds));
  const isEnough = ({ arrived, handedOut }: Pace): boolean => Math.max(arrived, handedOut) >= ENOUGH_MESSAGES;
  return paces.find(isEnough) ?? paces.at(-1) ?? paceAcross([]);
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
  return `${rateOf(pace.arrived, pace)} arrived and ${rateOf(pace.finished, pace)} were finished ${overTheLast(pace)}.`;
}

/** Random arrivals make a backlog wander by about the square root of their number, and timers skew it by a few per cent. */
const CHANCE = 1.5;
const SKEW = 0.03;
const LEAST_GROWTH = 3;
/** At a trickle, a few messages are no chance once they are this share of the arrivals and this many seconds of work. */
const TRICKLE = { share: 0.25, seconds: 15 };

/** The pace over the time for which the backlog has kept growing, by more than chance. */
export const growingPace = once((queue: QueueDetail): Pace | undefined => {
  const climb = climbOf(seriesOf(timelineOf(queue), backlogOf), ({ amount, seconds }) => {
    const pace = paceOver(queue, seconds);
    const { arrived, finished } = pace;
    // The depth and the counters come from different sources, and lag in one of them makes no growth in the other.
    if (arrived - finished < amount / 2) return false;
    const isFarBehind = amount >= TRICKLE.share * arrived && amount >= TRICKLE.seconds * perSecond(finished, pace);
    return amount >= Math.max(LEAST_GROWTH, isFarBehind ? 0 : CHANCE * Math.sqrt(arrived), SKEW * arrived);
  });
  return climb && paceOver(queue, climb.seconds);
});
