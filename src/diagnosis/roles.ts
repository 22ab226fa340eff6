import type { QueueDetail } from '../model/queue';
import { deadLetterSources, deadLetterTargets } from '../topology/dead-letters';
import {
  hasBeenConsumed,
  isDeadLetterQueue,
  isDelayQueue,
  isNamedAfter,
  isNamedForDeadLetters,
  stemOf,
} from '../topology/roles';
import { effectiveSettings } from '../topology/settings';
import { bindingsTo, queueNamed, type Topology, type TopologyQueue } from '../topology/topology';
import { drops, fallingBehind } from './departures';
import type { Observation } from './observation';

/** Only on a work queue is a backlog, or having no consumers, a fault. */
export type Role = 'work' | 'delay' | 'dead-letters' | 'stream';

export function roleOf({ queue, topology, unseen }: Observation): Role {
  const known = unseen.topology ? undefined : topology;
  if (queue.type === 'stream') return 'stream';
  if (queue.consumers) return 'work';
  if (isDelayQueue(queue, known) || (known && actsAsDelay(queue, known))) return 'delay';
  return isDeadLetterQueue(queue, known) && !(known && isWorkByAnotherName(queue, known)) ? 'dead-letters' : 'work';
}

/** Never consumed, and made to expire: on to a queue where messages do not come to rest, or to a route that is broken. */
function actsAsDelay(queue: QueueDetail, topology: Topology): boolean {
  const { deadLetterExchange, messageTtlMs, maxLength, maxLengthBytes } = effectiveSettings(queue, topology);
  if (!deadLetterExchange || hasBeenConsumed(queue) || isNamedForDeadLetters(queue.name)) return false;
  if (!messageTtlMs && (maxLength || maxLengthBytes || !drops(queue))) return false;
  const targets = deadLetterTargets(topology, queue.name).flatMap((name) => queueNamed(topology, name) ?? []);
  const goesOn = (target: TopologyQueue): boolean =>
    !isNamedForDeadLetters(target.name) &&
    Boolean(target.consumers || effectiveSettings(target, topology).messageTtlMs);
  return targets.length === 0 || targets.some(goesOn);
}

const NAMED_BEYOND_DOUBT = /dl[qx]|dead|poison|park/i;

/** Such as `payments.failed`: it subscribes to a key or has had workers, and no queue's failures come to it. */
function isWorkByAnotherName({ name, counters }: QueueDetail, topology: Topology): boolean {
  const hasOrigin = topology.queues.some((other) => other.name !== name && stemOf(other.name) === stemOf(name));
  if (NAMED_BEYOND_DOUBT.test(name) || !topology.isWhole || hasOrigin || deadLetterSources(topology, name).length > 0)
    return false;
  const subscribes = bindingsTo(topology, 'queue', name).some(({ key }) => ![name, '', '#'].includes(key));
  return Boolean(counters?.published) && (subscribes || Boolean(counters?.delivered && counters.acked));
}

/** Whether work is late or piling up, which turns some risks into causes. */
export function isInTrouble(observation: Observation): boolean {
  return (
    observation.lateAfter !== null || (roleOf(observation) === 'work' && fallingBehind(observation.queue) !== undefined)
  );
}

/** The queues where this one's work may wait for another try, or come to rest after failing. */
export function relativesOf(name: string, topology: Topology): { retries: string[]; failures: string[] } {
  const queuesNamed = (names: string[]): TopologyQueue[] => names.flatMap((it) => queueNamed(topology, it) ?? []);
  const targets = queuesNamed(deadLetterTargets(topology, name));
  const sameStem = topology.queues.filter((other) => isNamedAfter(other.name, name));
  const others = (queues: TopologyQueue[]): TopologyQueue[] => [...new Set(queues)].filter((it) => it.name !== name);
  const retries = others([...targets, ...topology.queues]).filter(
    (other) => deadLetterTargets(topology, other.name).includes(name) && isDelayQueue(other, topology),
  );
  const failures = others([...targets, ...sameStem.filter((other) => isNamedForDeadLetters(other.name))]).filter(
    (other) => !retries.includes(other),
  );
  return { retries: retries.map((it) => it.name), failures: failures.map((it) => it.name) };
}

/** Whether what the queue drops or has rejected is kept anywhere. Without the topology, a dead-letter exchange is trusted. */
export function keepsDeadLetters({ queue, topology, unseen }: Observation): boolean {
  if (!effectiveSettings(queue, topology).deadLetterExchange) return false;
  return Boolean(unseen.topology) || deadLetterTargets(topology, queue.name).length > 0;
}

/** The nodes that hold the queue's messages. */
export function homeNodes({ node, members }: QueueDetail): string[] {
  return [...new Set([...(node === null ? [] : [node]), ...members])];
}
