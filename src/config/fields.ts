import { validate as isCronExpression } from 'node-cron';
import { z } from 'zod';
import { hasTooManyStars, MAX_GLOB_STARS } from '../common/names';

/** YAML reads `queue: 2024` and `password: 123456` as numbers. */
export const textSchema = z.union([z.string(), z.number()], 'needs text').transform(String);

export const globSchema = textSchema
  .refine((glob) => glob !== '', 'cannot be empty')
  .refine((glob) => !hasTooManyStars(glob), `can hold at most ${MAX_GLOB_STARS} stars`);

export const channelSchema = z.string().min(1, 'needs a Slack channel id, such as C0123ABCD');

export const personSchema = z
  .string()
  .regex(/^[UWS][A-Z0-9_]+$/, 'needs a Slack user id (U0123ABCD) or user-group id (S0123ABCD), not a name');

export const scheduleSchema = z
  .string()
  .refine((text) => isCronExpression(text), 'needs a cron expression, such as "0 9 * * 1-5"');

export const querySchema = z.string().trim().min(1, 'needs a PromQL query');

export const timezoneSchema = z.string().refine(isTimezone, 'needs an IANA time zone, such as Europe/Paris');

/** One value or a list of them, read as a list. */
export function oneOrMany<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.union([z.array(item), item.transform((only) => [only])]);
}

function isTimezone(timeZone: string): boolean {
  // A process's first formatter takes 20 ms to make, so only an alias such as US/Eastern waits for one.
  if (timeZone === 'UTC' || Intl.supportedValuesOf('timeZone').includes(timeZone)) return true;
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return true;
  } catch {
    return false;
  }
}

/** An option that is on when it is only named: `dry-run`, `--dry-run` or `dry-run=yes`. */
export const flagSchema = z.stringbool().default(false).meta({ flag: true });
