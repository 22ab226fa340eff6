import { z } from 'zod';
import type { Cluster } from './cluster';
import { listOf, maybeText } from './lenient';

/** The node that leads each replicated queue, by the queue's vhost and name. */
export type Leaders = Map<string, string | null>;

const leadersSchema = listOf(z.object({ vhost: z.string(), name: z.string(), type: maybeText, node: maybeText }));

/** Without statistics, the broker answers from its own records, which are current. */
export async function readLeaders({ api }: Cluster): Promise<Leaders> {
  const query = { columns: 'vhost,name,type,node', disable_stats: true };
  const { value } = await api.get(['queues'], leadersSchema, { query });
  const replicated = value.filter(({ type }) => type === 'quorum' || type === 'stream');
  return new Map(replicated.map(({ vhost, name, node }) => [JSON.stringify([vhost, name]), node]));
}
