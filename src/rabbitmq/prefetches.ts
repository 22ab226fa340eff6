import { z } from 'zod';
import type { Cluster } from './cluster';
import { listOf, maybeNumber } from './lenient';

/** One consumer, as far as changes to it are tracked. */
export interface ConsumerPrefetch {
  vhost: string;
  queue: string;
  prefetch: number | null;
}

const prefetchesSchema = listOf(
  z.object({ queue: z.object({ vhost: z.string(), name: z.string() }), prefetch_count: maybeNumber }).transform(
    ({ queue, prefetch_count }): ConsumerPrefetch => ({
      vhost: queue.vhost,
      queue: queue.name,
      prefetch: prefetch_count,
    }),
  ),
);

export async function listPrefetches({ api }: Cluster): Promise<ConsumerPrefetch[]> {
  return (await api.get(['consumers'], prefetchesSchema, { query: { columns: 'queue,prefetch_count' } })).value;
}
