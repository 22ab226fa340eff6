import timestring from 'timestring';
import { z } from 'zod';

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

// The library skips text that it cannot read, so the form is checked first.
const DURATION =
  /^(?:0|(?:\d+(?:\.\d+)?\s*(?:ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)\s*)+)$/i;
const HOW_TO_WRITE = 'needs a duration with its unit, such as 90s, 2m or 1h30m';

/** A duration as people write it (`90s`, `2 min`, `1h30m`), read as seconds. */
export const durationSchema = z
  .union([z.string(), z.number()], HOW_TO_WRITE)
  .transform((written) => String(written).trim())
  .refine((written) => DURATION.test(written), HOW_TO_WRITE)
  .transform((written) => (written === '0' ? 0 : timestring(written)));
