import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../common/duration';
import { nth } from '../common/nth';
import { completed, type Sample } from '../model/queue';

/** Samples younger than `withinMs` are kept one to a `stepMs`. */
const RESOLUTIONS = [
  { withinMs: 11 * MINUTE_MS, stepMs: 5 * SECOND_MS },
  { withinMs: HOUR_MS, stepMs: MINUTE_MS },
  { withinMs: 6 * HOUR_MS, stepMs: 10 * MINUTE_MS },
  { withinMs: 25 * HOUR_MS, stepMs: HOUR_MS },
  { withinMs: 14 * DAY_MS, stepMs: 12 * HOUR_MS },
];
/** A queue that seldom changes keeps every change, however old. */
const FEW_SAMPLES = 32;

/** The samples worth keeping, at a resolution that falls with their age. Leaving one out only widens an age's bounds. */
export function thin(samples: Sample[], now: number): Sample[] {
  if (samples.length <= FEW_SAMPLES) return samples;
  const slots = samples.map(({ at }) => {
    const stepMs = RESOLUTIONS.find(({ withinMs }) => now - at < withinMs)?.stepMs;
    return stepMs ? Math.floor(at / stepMs) * stepMs : 0;
  });
  const kept = new Set([0]);
  let lastSlotWithFall: number | undefined;
  for (let index = samples.length - 1; index > 0; index--) {
    if (slots[index] !== slots[index + 1]) kept.add(index);
    // A purge leaves no trace in the counters, so without its two sides the refilled queue would pass for the old one.
    if (slots[index] !== lastSlotWithFall && isUncountedFall(nth(samples, index - 1), nth(samples, index))) {
      kept.add(index).add(index - 1);
      lastSlotWithFall = slots[index];
    }
  }
  return samples.filter((_, index) => kept.has(index));
}

function isUncountedFall(before: Sample, after: Sample): boolean {
  const { published } = after.counters;
  const done = completed(after.counters) - completed(before.counters);
  return before.depth - after.depth - done > before.depth / 2 && published === before.counters.published;
}

/** One history from two. Where the broker's has full resolution it wins, and ours fills in the time before. */
export function mergeSamples(own: readonly Sample[], brokers: readonly Sample[]): Sample[] {
  const isPadding = ({ depth, counters }: Sample): boolean => depth + counters.published + completed(counters) === 0;
  const fine = brokers.filter(({ blur }) => !blur);
  const firstReal = fine.find((sample) => !isPadding(sample));
  // Zeros on the broker's side, where we saw messages, date from before its statistics began.
  const isContradicted = own.some(
    (sample) =>
      sample.depth > 0 && sample.at >= (fine[0]?.at ?? 0) && firstReal && sample.at < firstReal.at - 10 * SECOND_MS,
  );
  const trusted = isContradicted && firstReal ? fine.slice(fine.indexOf(firstReal)) : fine;
  const [from, until] = [trusted[0]?.at ?? Number.POSITIVE_INFINITY, trusted.at(-1)?.at ?? Number.POSITIVE_INFINITY];
  const before = own.filter(({ at }) => at < from);
  const isInAGap = ({ at, blur = 0 }: Sample): boolean =>
    before.every((other) => Math.abs(other.at - at) > 2 * blur * SECOND_MS);
  const coarse = brokers.filter(
    (sample) => sample.blur && sample.at < from && !isContradicted && isInAGap(sample) && fitsAmong(before, sample),
  );
  return [...[...before, ...coarse].sort((a, b) => a.at - b.at), ...trusted, ...own.filter(({ at }) => at > until)];
}

/** Between two of our samples that are alike, nothing happened that the broker's could add. */
function fitsAmong(own: Sample[], { at }: Sample): boolean {
  const next = own.findIndex((sample) => sample.at > at);
  return (
    next <= 0 ||
    nth(own, next - 1).depth !== nth(own, next).depth ||
    nth(own, next - 1).counters.published !== nth(own, next).counters.published
  );
}
