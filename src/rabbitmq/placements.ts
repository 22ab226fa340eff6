import { z } from 'zod';
import type { Placement } from '../model/node';
import type { Cluster } from './cluster';
import { flag, listOf, maybeText, texts } from './lenient';

const placementSchema = z.object({
  vhost: z.string(),
  name: z.string(),
  node: maybeText,
  members: texts,
  exclusive: flag,
});

/** Where each queue lives. It asks for no statistics, which is far less work for the broker. */
export async function listPlacements(cluster: Cluster): Promise<Placement[]> {
  const query = { columns: Object.keys(placementSchema.shape).join(','), disable_stats: true };
  const { value } = await cluster.api.get(['queues'], listOf(placementSchema), { query });
  return value.filter(({ vhost }) => cluster.covers(vhost));
}
