import { z } from 'zod';
import type { QueueRef } from '../model/queue';
import type { Cluster } from './cluster';
import { listOf } from './lenient';

const MOST_NAMESAKES = 100;

const queueSchema = z.object({
  vhost: z.string(),
  name: z.string(),
  consumers: z.number().positive(),
  messages: z.literal(0),
});

/** The empty queues of this name in other vhosts that have consumers, which may have been meant for this one. */
export async function listIdleNamesakes(
  cluster: Cluster,
  { vhost, name }: QueueRef,
): Promise<{ vhost: string; name: string; consumers: number }[]> {
  const query = { columns: 'vhost,name,consumers,messages', name, page: 1, page_size: MOST_NAMESAKES };
  const { value } = await cluster.api.get(['queues'], z.object({ items: listOf(queueSchema) }), { query });
  return value.items.filter((queue) => queue.name === name && queue.vhost !== vhost && cluster.covers(queue.vhost));
}
