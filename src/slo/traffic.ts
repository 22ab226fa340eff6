import { SECOND_MS } from '../common/duration';
import { completed, type Sample } from '../model/queue';

export const GROWTH_WINDOW_SECONDS = 300;

/** How long nothing has arrived. `isAtLeast`: not since the samples began. Undefined without samples. */
export function secondsWithoutArrivals(
  samples: readonly Sample[],
  now: number,
): { seconds: number; isAtLeast: boolean } | undefined {
  const arrival = samples.findLast((sample, index) => sawArrival(samples[index - 1], sample));
  const since = arrival ?? samples[0];
  return since && { seconds: Math.max(0, now - since.at) / SECOND_MS, isAtLeast: !arrival };
}

/** Dead-lettering counts as no publish, so more in the queue and done with than before is an arrival too. */
function sawArrival(before: Sample | undefined, after: Sample): boolean {
  if (!before) return false;
  const [was, is] = [before.counters.published, after.counters.published];
  if (is > 0) return is !== was;
  return after.depth + completed(after.counters) > before.depth + completed(before.counters);
}

/** How far the depth stands above its lowest point in the window, so that a replay or a purge hides no new growth. */
export function recentGrowth(samples: readonly Sample[], now: number): number | null {
  const latest = samples.at(-1);
  if (!latest) return null;
  const start = samples.findLastIndex(({ at }) => at <= now - GROWTH_WINDOW_SECONDS * SECOND_MS);
  return latest.depth - Math.min(...samples.slice(Math.max(0, start)).map(({ depth }) => depth));
}
