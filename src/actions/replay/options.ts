import { z } from 'zod';
import { durationSchema } from '../../common/duration';

const PER_SECOND: Record<string, number> = { s: 1, sec: 1, m: 60, min: 60, h: 3600 };
const RATE = /^(\d+(?:\.\d+)?)(?:\/(s|sec|m|min|h))?$/;

/** `200/s`, `600/min` or `200`, read as messages a second. */
export const rateSchema = z
  .string()
  .transform((written) => {
    const [, number, unit = 's'] = RATE.exec(written.replace(/[,_\s]/g, '')) ?? [];
    return Number(number) / (PER_SECOND[unit] ?? 1) || 0;
  })
  .refine(
    (perSecond) => perSecond > 0 && Number.isFinite(perSecond),
    'needs a rate above zero, such as 200/s or 600/min',
  );

const countSchema = z
  .string()
  .transform((written) => (/^\d[\d,_]*$/.test(written) ? Number(written.replace(/[,_]/g, '')) : 0))
  .refine((count) => count >= 1 && Number.isSafeInteger(count), 'needs a whole number above zero');

const someText = z.string().min(1, 'cannot be empty');

/** Which messages to take, for `replay` and `park`. */
export const selectionOptions = {
  count: countSchema.optional().describe('The most to move.'),
  origin: someText.optional().describe('Only those that failed in this queue; a glob is allowed.'),
  reason: someText
    .optional()
    .describe('Only those with this reason: rejected, expired, maxlen, delivery_limit or error.'),
  exception: someText.optional().describe('Only those with this exception, as `dlq` shows it.'),
  match: someText.optional().describe('Only those with this text in the body, a header, or an id.'),
  since: durationSchema.optional().describe('Only those that failed within this time, such as 2h.'),
};
