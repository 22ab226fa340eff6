import { z } from 'zod';
import { redactFields, redactText } from '../common/redact';
import type { Series } from '../model/series';

/**
 * Schemas for the fields of the management API's replies. They are lenient: brokers write "unknown", "infinity" or ""
 * for a number and `[]` for an empty object, and leave fields out. A field that is often absent has a `default`
 * too: for `catch` alone zod builds an error, which over a list of 10,000 queues is most of the work.
 */

export const maybeNumber = z.number().nullable().default(null).catch(null);
export const maybeText = z.string().min(1).nullable().default(null).catch(null);
/** For what an application or a plugin wrote freely: a connection's name, a consumer tag, a link's error. */
export const redactedText = z.string().transform(redactText);
export const maybeRedactedText = z.string().min(1).transform(redactText).nullable().default(null).catch(null);
/** A time as text. Older brokers write it in UTC with no zone. */
export const maybeTime = maybeText.transform((text) =>
  text === null ? null : Date.parse(text.includes('T') ? text : `${text} UTC`) || null,
);
export const flag = z.boolean().catch(false);
/** Not `z.record`, which copies each one: a sweep reads two for every queue. */
export const table = z
  .custom<Record<string, unknown>>((value) => typeof value === 'object' && value !== null && !Array.isArray(value))
  .catch({});
export const redactedTable = table.transform((fields) => table.parse(redactFields(fields)));
export const texts = z.array(z.string()).default([]).catch([]);

/** A list in which one unreadable item spoils no other. */
export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.array(z.unknown()).transform((items) =>
    items.flatMap((raw) => {
      const parsed = item.safeParse(raw);
      return parsed.success ? [parsed.data] : [];
    }),
  );
}

/** A `…_details` field, read as its samples. The broker gives them newest first. */
export const seriesSchema: z.ZodType<Series> = z
  .object({ samples: listOf(z.object({ timestamp: z.number(), sample: z.number() })) })
  .transform(({ samples }) =>
    samples.map(({ timestamp, sample }) => ({ at: timestamp, value: sample })).sort((a, b) => a.at - b.at),
  )
  .catch([]);

/** The broker keeps a sample this often, for ten minutes. */
const SAMPLE_SECONDS = 5;

/** Asks for the last `seconds` of one family of statistics. */
export function historyQuery(
  family: 'msg_rates' | 'data_rates' | 'node_stats',
  seconds: number,
): Record<string, number> {
  return { [`${family}_age`]: seconds, [`${family}_incr`]: SAMPLE_SECONDS };
}
