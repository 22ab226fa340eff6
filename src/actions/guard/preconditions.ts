import { refusal } from '../../common/errors';
import type { BrokerNode } from '../../model/node';
import { readOwnUser } from '../../rabbitmq/broker-info';
import type { Cluster } from '../../rabbitmq/cluster';
import { readNodes } from '../../rabbitmq/nodes';

/** An alarm on any node blocks publishers on all of them. It gives the nodes that it read. */
export async function requireNoAlarm(cluster: Cluster, consequence: string): Promise<BrokerNode[]> {
  const nodes = await readNodes(cluster);
  const alarmed = nodes.find(({ alarms }) => alarms?.length);
  if (alarmed) throw refusal(`${alarmed.name} has a ${alarmed.alarms?.join(' and ')} alarm, ${consequence}.`);
  return nodes;
}

/** Found out while planning, so that nobody is woken to approve what the broker would refuse. */
export async function requireAdministrator(cluster: Cluster, toDo: string): Promise<void> {
  const user = await readOwnUser(cluster);
  if (user.tags.includes('administrator')) return;
  throw refusal(
    `The bot may not ${toDo} on ${cluster.name}: its user "${user.name}" needs the administrator tag for that.`,
  );
}
