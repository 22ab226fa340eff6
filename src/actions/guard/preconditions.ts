import { z } from 'zod';
import { BotError } from '../../common/errors';
import type { BrokerNode } from '../../model/node';
import type { Cluster } from '../../rabbitmq/cluster';
import { readNodes } from '../../rabbitmq/nodes';

export function refusal(...lines: string[]): BotError {
  return new BotError('refused', lines.join('\n'));
}

/** An alarm on any node blocks publishers on all of them. It gives the nodes that it read. */
export async function requireNoAlarm(cluster: Cluster, consequence: string): Promise<BrokerNode[]> {
  const nodes = await readNodes(cluster);
  const alarmed = nodes.find(({ alarms }) => alarms?.length);
  if (alarmed) throw refusal(`${alarmed.name} has a ${alarmed.alarms?.join(' and ')} alarm, ${consequence}.`);
  return nodes;
}

const identitySchema = z.object({ name: z.string(), tags: z.union([z.array(z.string()), z.string()]).catch([]) });

/** Found out while planning, so that nobody is woken to approve what the broker would refuse. */
export async function requireAdministrator({ api, name }: Cluster, toDo: string): Promise<void> {
  const { value: user } = await api.get(['whoami'], identitySchema);
  if (String(user.tags).split(',').includes('administrator')) return;
  throw refusal(`The bot may not ${toDo} on ${name}: its user "${user.name}" needs the administrator tag for that.`);
}
