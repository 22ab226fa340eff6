import { z } from 'zod';
import type { Series } from '../model/series';
import { listOf } from './lenient';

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
