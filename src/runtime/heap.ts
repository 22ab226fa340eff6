import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';
import { MINUTE_MS } from '../common/duration';

/** After the first sweeps, a bot with a few hundred queues is under this. */
const LARGE_OLD_SPACE_BYTES = 48 * 2 ** 20;
/** With its garbage and its young generation. */
const LARGE_HEAP_BYTES = 112 * 2 ** 20;

/**
 * V8's defaults suit short work on a large machine. At 10,000 queues they would more than double the bot's memory.
 * Until `firstSweepsMs` has passed, the heap is taken to be large: a first sweep would grow it before any timer ran.
 */
export function collectGarbageSooner(firstSweepsMs = MINUTE_MS): void {
  // Otherwise V8 can take zod's short-lived objects for lasting ones, and make them all in the old generation.
  setFlagsFromString('--no-allocation-site-pretenuring');
  favourSize(true);
  setTimeout(favourSpeedWhileSmall, firstSweepsMs).unref();
}

function favourSpeedWhileSmall(): void {
  const old = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'old_space');
  if ((old?.space_used_size ?? 0) >= LARGE_OLD_SPACE_BYTES) return;
  favourSize(false);
  new PerformanceObserver((_collections, observer) => {
    if (getHeapStatistics().total_heap_size < LARGE_HEAP_BYTES) return;
    favourSize(true);
    observer.disconnect();
  }).observe({ type: 'gc' });
}

/** Favouring size can double the bot's CPU time. */
function favourSize(isOn: boolean): void {
  // By default the heap reaches four times its live size before it is collected, and each sweep replaces most of it.
  // With less room to grow than the young generation holds, V8 would follow each minor collection with a full one.
  setFlagsFromString(`--heap-growing-percent=${isOn ? 15 : 100}`);
  // Shrinks the young generation, which Node 24 lets grow to 128 MiB. Its limit can be set only on the command line.
  setFlagsFromString(isOn ? '--optimize-for-size' : '--no-optimize-for-size');
}
