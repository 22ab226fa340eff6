import { z } from 'zod';
import { queueKey } from '../model/queue';
import type { Cluster } from './cluster';
import { listOf } from './lenient';

/** Messages a second over the broker's last tick: too jumpy to show, but enough to tell which queues are busy. */
interface RoughRates {
  traffic: number;
  growth: number;
}

const rate = z.object({ rate: z.number() }).optional().catch(undefined);
const ratesSchema = listOf(
  z.object({
    vhost: z.string(),
    name: z.string(),
    messages_details: rate,
    message_stats: z.object({ publish_details: rate, deliver_get_details: rate }).optional().catch(undefined),
  }),
);
const columns = 'vhost,name,messages_details,message_stats.publish_details,message_stats.deliver_get_details';

/** By `queueKey`. */
export async function readRoughRates({ api, name: cluster }: Cluster): Promise<Map<string, RoughRates>> {
  const { value } = await api.get(['queues'], ratesSchema, { query: { columns } });
  return new Map(
    value.map(({ vhost, name, messages_details: depth, message_stats: stats }) => {
      const growth = depth?.rate ?? 0;
      const traffic = Math.max(
        stats?.publish_details?.rate ?? 0,
        stats?.deliver_get_details?.rate ?? 0,
        Math.abs(growth),
      );
      return [queueKey({ cluster, vhost, name }), { traffic, growth }];
    }),
  );
}
