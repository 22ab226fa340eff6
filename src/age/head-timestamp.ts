import { SECOND_MS } from '../common/duration';
import type { Queue } from '../model/queue';

/** An earlier stamp comes from a clock that was never set, or is no time at all. */
const EARLIEST_PLAUSIBLE_MS = Date.UTC(2010, 0);
/** AMQP asks for seconds; clients also send milliseconds, microseconds and nanoseconds. */
const UNITS_IN_MS = [SECOND_MS, 1, 1e-3, 1e-6];

/** Seconds since the head message says that it was published. Null without a stamp that could be a time in the past. */
export function stampedAge({ headTimestamp, seenAt }: Pick<Queue, 'headTimestamp' | 'seenAt'>): number | null {
  if (headTimestamp === null) return null;
  const at = UNITS_IN_MS.map((unit) => headTimestamp * unit).find((ms) => ms >= EARLIEST_PLAUSIBLE_MS && ms <= seenAt);
  return at === undefined ? null : (seenAt - at) / SECOND_MS;
}
