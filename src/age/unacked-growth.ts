import { lastOf, median, nth, sum } from '../common/collections';
import { SECOND_MS } from '../common/duration';
import { type CountedSample, type Measure, unackedOf } from '../model/queue';
import { netChange, stepsOf } from '../model/series';
import { deliveredForAckOf, laterFloors, unfinishedOf } from './floor';
import { TICK_SECONDS } from './points';

/**
 * Consumers that have room for more, and hold more and more. Either they set some messages aside and finish the rest at
 * once, or messages wait their turn inside a slow worker. The totals are the same. What differs is that the first acks a
 * fixed share of what it is sent, and the second acks at a fixed pace.
 */
export interface UnackedGrowth {
  /** The last sample before it began. */
  start: CountedSample;
  messages: number;
  perSecond: number;
  /** Of the deliveries while it grew. */
  ackedShare: number;
  /** `set-aside` and `slow` are shown by the acks. The others go only by how large `ackedShare` is. */
  reason: 'set-aside' | 'maybe-set-aside' | 'maybe-slow' | 'slow';
  /** The growth has ended with the prefetch full, and the acks with it. */
  hasFilled: boolean;
}

const PARTS = 3;
const MIN_MESSAGES = 3;
const MIN_ACKS = 6;
const MIN_CLEAR = 10;
const MIN_SECONDS = 20;
const SAMPLES_FOR_NOISE = 12;
/** Each part of the span must have this much of an even share of the growth. */
const MIN_PART = 0.35;
/** A worker that is slow by chance is seldom just a little too slow, and a leak seldom takes most messages. */
const MOSTLY_ACKED = 0.6;
const FOUR_IN_FIVE = 0.78;
const NEARLY_ALL_ACKED = 0.95;

const acked = ({ counters }: CountedSample): number => counters.acked;
const seconds = ({ at }: CountedSample): number => at / SECOND_MS;

/** `samples` are oldest first, with no restart of the counters among them. */
export function findUnackedGrowth(samples: readonly CountedSample[], consumers: number): UnackedGrowth | undefined {
  const last = samples.at(-1);
  if (!last || last.unacked < MIN_MESSAGES) return undefined;
  const hasFilled = last.ready > 0 && acked(last) === acked(nth(samples, samples.length - 3));
  const filledAt = samples.findLastIndex(({ unacked }) => unacked < last.unacked) + 1;
  // One that has just come can show as ready, and it takes a few samples to show that the acks have stopped.
  const hasRoom = last.ready <= 1;
  if (!hasRoom && !hasFilled && samples.length - filledAt > PARTS) return undefined;
  const climb = withoutRereading(hasRoom ? samples : samples.slice(0, filledAt));
  const lowest = climb.reduce((least, { unacked }) => Math.min(least, unacked), last.unacked);
  let span = climb.slice(
    Math.max(
      0,
      climb.findLastIndex(({ unacked }) => unacked === lowest),
    ),
  );
  // A busy worker's lowest count may be from long before the growth.
  while (span.length > PARTS && !growsEvenly(span)) span = span.slice(Math.ceil(span.length / 4));
  if (span.length <= PARTS || netChange(span, seconds) < MIN_SECONDS) return undefined;
  // Among many busy queues, some always rise for a few samples by chance.
  const leadIn = climb.slice(-span.length - SAMPLES_FOR_NOISE);
  if (lastOf(span).unacked - nth(span, 0).unacked < PARTS * inFlight(leadIn)) return undefined;
  // The first step is only a part of one.
  const steady = span.length > PARTS + 1 ? span.slice(1) : span;
  const unfinished = netChange(steady, deliveredForAckOf) - netChange(steady, acked);
  const grown = netChange(steady, unackedOf);
  if (netChange(steady, acked) < MIN_ACKS || unfinished < grown / 2) return undefined;
  const held = unfinished > 2 * grown ? grown : unfinished;
  const ackedShare = 1 - held / netChange(steady, deliveredForAckOf);
  return {
    start: nth(span, 0),
    messages: last.unacked - nth(span, 0).unacked,
    perSecond: held / netChange(steady, seconds),
    ackedShare,
    reason: reasonOf(steady, ackedShare, consumers),
    hasFilled,
  };
}

/** The newest sample may be a second reading of the last tick. */
function withoutRereading(samples: readonly CountedSample[]): readonly CountedSample[] {
  const [before, last] = samples.slice(-2);
  return before && last && deliveredForAckOf(before) === deliveredForAckOf(last) ? samples.slice(0, -1) : samples;
}

/** The most by which the count was ever above its later floor: the messages that were really being worked on. */
function inFlight(samples: readonly CountedSample[], gauge = unackedOf): number {
  return Math.max(...laterFloors(samples, gauge).map((floor, index) => gauge(nth(samples, index)) - floor));
}

function growsEvenly(span: readonly CountedSample[]): boolean {
  const floors = laterFloors(span, unackedOf);
  const grown = lastOf(floors) - nth(floors, 0);
  if (grown < Math.max(MIN_MESSAGES, PARTS * inFlight(span))) return false;
  const total = netChange(span, deliveredForAckOf);
  const edges = Array.from({ length: PARTS + 1 }, (_, part) => Math.round((part * (span.length - 1)) / PARTS));
  const parts = edges.slice(1).map((end, index) => {
    const part = span.slice(nth(edges, index), end + 1);
    const grew = nth(floors, end) - nth(floors, nth(edges, index));
    const isEven = grew >= (MIN_PART * grown * netChange(part, deliveredForAckOf)) / total;
    return {
      isEven,
      secondsOfWork:
        ((nth(floors, end) - nth(floors, 0)) * netChange(part, seconds)) / netChange(part, deliveredForAckOf),
    };
  });
  // More traffic alone also puts more in flight, but no more seconds' worth of it.
  const isMoreThanTraffic = !(lastOf(parts).secondsOfWork < 1.5 * nth(parts, 0).secondsOfWork);
  return total > 0 && isMoreThanTraffic && parts.every(({ isEven }) => isEven);
}

function reasonOf(span: readonly CountedSample[], ackedShare: number, consumers: number): UnackedGrowth['reason'] {
  // The queue as it is now can be a whole tick's counts ahead of a sample that is dated a moment earlier.
  const isLastTooSoon = span.length > PARTS + 1 && netChange(span.slice(-2), seconds) < 0.9 * TICK_SECONDS;
  const timed = isLastTooSoon ? span.slice(0, -1) : span;
  const [byTime, byDeliveries] = [misfitOfAcks(timed, seconds), misfitOfAcks(timed, deliveredForAckOf)];
  const pace = netChange(span, acked) / netChange(span, seconds);
  if (byDeliveries.usual > 2 * byTime.usual + 0.5 || byDeliveries.mean > 2 * byTime.mean + 0.5) return 'slow';
  // A reading that is a tick late moves both counters, so it takes more than that to show that acks follow deliveries.
  if (byTime.range > 2 * TICK_SECONDS * pace + MIN_MESSAGES && byTime.range > 3 * byDeliveries.range)
    return 'set-aside';
  if (ackedShare < MOSTLY_ACKED) return 'maybe-slow';
  // The acks of a healthy worker follow its deliveries too, so the growth must be more than chance in both counts.
  const isClear = netChange(span, unfinishedOf) >= Math.max(MIN_CLEAR, PARTS * inFlight(span, unfinishedOf));
  const followsEachStep =
    isClear && span.length > 6 && hasWholeTicks(span) && byTime.usual > 2 * byDeliveries.usual + 0.5;
  // A slow worker whose acks are uneven catches up now and then. What leaks is never made good.
  const neverFalls =
    span.length > 5 && inFlight(span) <= 1 && inFlight(span, unfinishedOf) <= 1 && netChange(span, unackedOf) >= 5;
  const isRareAndFinal = neverFalls && ackedShare >= (isClear && byTime.usual > 1.5 ? FOUR_IN_FIVE : NEARLY_ALL_ACKED);
  return followsEachStep || isRareAndFinal || isEveryNth(span, ackedShare, consumers) ? 'set-aside' : 'maybe-set-aside';
}

/** How far the acks are from rising in proportion to a measure, in messages: in the median and the mean step, and over the span. */
function misfitOfAcks(
  span: readonly CountedSample[],
  measure: Measure,
): { usual: number; mean: number; range: number } {
  const ratio = netChange(span, acked) / netChange(span, measure);
  const offsets = span.map((sample) => acked(sample) - ratio * (measure(sample) - measure(nth(span, 0))));
  const steps = stepsOf(offsets, (offset) => offset).map(Math.abs);
  return {
    usual: median(steps) ?? 0,
    mean: sum(steps) / steps.length,
    range: Math.max(...offsets) - Math.min(...offsets),
  };
}

function hasWholeTicks(span: readonly CountedSample[]): boolean {
  const ticks = stepsOf(span, seconds).map((step) => step / TICK_SECONDS);
  return (median(ticks.map((count) => Math.abs(count - Math.round(count)))) ?? 1) < 0.05;
}

/** Whether exactly one delivery in so many has stayed unacked, sample after sample. */
function isEveryNth(span: readonly CountedSample[], ackedShare: number, consumers: number): boolean {
  if (span.length <= PARTS + 1) return false;
  const every = Math.round(1 / (1 - ackedShare));
  const offsets = span.map((sample) => deliveredForAckOf(sample) * (1 - 1 / every) - acked(sample));
  // Some samples catch a message that is about to be acked. The share of a slow worker drifts, so one end would miss.
  const fits = offsets.map((offset) => offset < Math.min(...offsets) + consumers + 0.5);
  const size = Math.ceil(span.length / PARTS);
  const fitsAtBothEnds = fits.slice(0, size).includes(true) && fits.slice(-size).includes(true);
  return (
    netChange(span, deliveredForAckOf) >= 10 * every &&
    fitsAtBothEnds &&
    fits.filter(Boolean).length >= 0.7 * span.length
  );
}
