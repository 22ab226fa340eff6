import { z } from 'zod';
import type { ExchangeTraffic } from '../model/client';
import type { Cluster } from './cluster';
import { listOf } from './lenient';
import { historyQuery, seriesSchema } from './series';

const HISTORY_SECONDS = 60;

const trafficSchema = z
  .object({
    name: z.string(),
    message_stats: z.object({ publish_in_details: seriesSchema, publish_out_details: seriesSchema }),
  })
  .transform(
    ({ name, message_stats }): ExchangeTraffic => ({
      name,
      taken: message_stats.publish_in_details,
      routed: message_stats.publish_out_details,
    }),
  );

/** The last minute of each exchange in the vhost that has ever been published to. */
export async function listExchangeTraffic({ api }: Cluster, vhost: string): Promise<ExchangeTraffic[]> {
  const columns = 'name,message_stats.publish_in_details.samples,message_stats.publish_out_details.samples';
  const query = { columns, ...historyQuery('msg_rates', HISTORY_SECONDS) };
  return (await api.get(['exchanges', vhost], listOf(trafficSchema), { query })).value;
}
