import { formatList, plural } from '../common/format';
import { connectionLabel } from '../model/client';
import type { Alarm, BrokerNode } from '../model/node';
import type { Observation } from './observation';
import { workersOf } from './workers';

/** An alarm on any node blocks the publishers of all. */
export function nodesInAlarm(nodes: BrokerNode[], alarm?: Alarm): BrokerNode[] {
  return nodes.filter(({ alarms }) => alarms?.some((raised) => raised === (alarm ?? raised)));
}

function blockedConsumers({ queue, clients }: Observation): number {
  return workersOf(queue, clients).flatMap(({ isBlocked, consumers }) => (isBlocked ? consumers : [])).length;
}

/** Completes "An alarm blocks …". */
export function whoIsBlocked(observation: Observation): string {
  const consumers = blockedConsumers(observation);
  return `every publisher${consumers > 0 ? `, and ${plural(consumers, 'consumer')} of this queue` : ''}`;
}

export function blockedEvidence(observation: Observation): string[] {
  const { clients, unseen } = observation;
  if (unseen.clients) return ['The blocked connections could not be listed.'];
  const blocked = clients.connections.filter(({ state }) => state === 'blocked');
  if (blocked.length === 0) return ['No connection in this vhost is blocked yet. Each will be when it next publishes.'];
  const names = formatList([...new Set(blocked.map(connectionLabel))]);
  const acks = 'A consumer that also publishes on its connection cannot acknowledge, so it looks hung.';
  return [
    `${plural(blocked.length, 'connection')} blocked in this vhost: ${names}.`,
    ...(blockedConsumers(observation) > 0 ? [acks] : []),
  ];
}
