import { isUnchanged } from '../age/points';
import { MINUTE_MS } from '../common/duration';
import { nth } from '../common/nth';
import { type Queue, type Sample, sampleOf } from '../model/queue';
import { decodeSamples, encodeSamples } from './codec';
import { thin } from './thinning';

/** All that is remembered of one queue. */
export interface Track {
  /** As last seen. */
  queue: Queue;
  latest?: Sample;
  /** When the queue was first seen as it is in `latest`. A still queue moves only `latest` on. */
  stillSince: number;
  /** The samples before that time, encoded. */
  earlier: string;
  /** Samples added since the last thinning. */
  added: number;
}

/** Thinning reads the whole track, so it is done only now and then. */
const THIN_EVERY = 40;
/** A longer silence is a gap in our sweeps, in which a queue that counts nothing may have been emptied and refilled. */
export const LONGEST_SWEEP_GAP_MS = 2 * MINUTE_MS;

/** `stagger` spreads the thinning of many tracks over many sweeps. */
export function newTrack(queue: Queue, stagger: number): Track {
  return { queue, latest: sampleOf(queue), stillSince: queue.seenAt, earlier: '', added: stagger % THIN_EVERY };
}

/** Oldest first, reaching back to `since` where the track does. */
export function samplesOf({ latest, stillSince, earlier }: Track, since?: number): Sample[] {
  if (!latest) return [];
  const samples = decodeSamples(earlier, { ...latest, at: stillSince }, since);
  return latest.at > stillSince ? [...samples, latest] : samples;
}

export function replaceSamples(track: Track, samples: Sample[]): void {
  const latest = samples.at(-1);
  if (!latest) return;
  const isInsideARun = (sample: Sample, index: number): boolean =>
    index > 0 &&
    index < samples.length - 1 &&
    isUnchanged(nth(samples, index - 1), sample) &&
    isUnchanged(sample, nth(samples, index + 1));
  const kept = thin(
    samples.filter((sample, index) => !isInsideARun(sample, index)),
    latest.at,
  );
  const stillFrom =
    kept.length > 1 && isUnchanged(nth(kept, kept.length - 2), latest) ? kept.length - 2 : kept.length - 1;
  track.latest = latest;
  track.stillSince = nth(kept, stillFrom).at;
  track.earlier = encodeSamples(kept.slice(0, stillFrom), { ...latest, at: track.stillSince });
}

/** Adds what a sweep saw. True if the track now differs by more than the time. */
export function advance(track: Track, queue: Queue): boolean {
  const { latest, queue: before } = track;
  if (queue.seenAt <= before.seenAt) return false;
  const sample = sampleOf(queue);
  track.queue = queue;
  const hasNews =
    queue.state !== before.state ||
    queue.consumers !== before.consumers ||
    queue.depth !== before.depth ||
    queue.policy !== before.policy;
  if (!sample || (latest && sample.at <= latest.at)) return hasNews;
  if (
    latest &&
    isUnchanged(latest, sample) &&
    latest.counters.fetchedEmpty === sample.counters.fetchedEmpty &&
    !latest.blur
  ) {
    track.latest = sample;
    return hasNews;
  }
  if (latest) {
    const run = latest.at > track.stillSince ? [{ ...latest, at: track.stillSince }, latest] : [latest];
    track.earlier = encodeSamples(run, sample) + track.earlier;
  }
  track.latest = sample;
  track.stillSince = sample.at;
  track.added += 1;
  if (track.added >= THIN_EVERY) {
    track.added = 0;
    replaceSamples(track, samplesOf(track));
  }
  return true;
}
