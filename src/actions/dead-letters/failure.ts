import type { Properties } from '../../rabbitmq/amqp/properties';
import { deadLetterTargets } from '../../topology/dead-letters';
import { isDeadLetterQueue, isDelayQueue } from '../../topology/roles';
import { route } from '../../topology/route';
import { once, queueNamed, type Topology } from '../../topology/topology';
import { PARKED_FROM } from '../mover/marks';
import { type Framework, frameworkOf, workQueueByName } from './frameworks';

export interface Address {
  exchange: string;
  routingKey: string;
}

/** What a dead letter's headers say about how it came to be one. */
export interface Failure {
  /** The work queue that it failed in. */
  origin: string | undefined;
  /** How it was published to that queue. */
  address: Address | undefined;
  reason: string;
  exception: string | undefined;
  failedAt: number | undefined;
  framework: Framework | undefined;
}

interface Death {
  queue: string;
  reason: string;
  address: Address | undefined;
  at: number | undefined;
}

/** `queue` is where the message is now. */
export function readFailure(properties: Properties, queue: string, topology: Topology): Failure {
  const framework = frameworkOf(properties);
  const deaths = deathsOf(properties);
  const parkedFrom = properties.headerText(PARKED_FROM);
  const death = lastDeathAtWork(deaths, queue, topology);
  const claimed = framework?.origin(properties);
  const firstText = (names: string[] = []): string | undefined =>
    names.map((name) => properties.headerText(name)).find(Boolean);
  const origin =
    (typeof claimed === 'object' ? queueAt(claimed, death?.queue, properties, topology) : claimed) ??
    (claimed === undefined ? (death?.queue ?? behindDelay(deaths[0], topology)) : undefined) ??
    (framework?.name === 'MassTransit' ? workQueueByName(parkedFrom ?? queue) : undefined);
  const parkedAtWork = parkedFrom !== undefined && isWorkQueue(parkedFrom, topology) ? parkedFrom : undefined;
  const found = parkedAtWork ?? origin;
  const stated = framework?.reason && properties.headerText(framework.reason);
  const fallback = framework && claimed !== undefined ? 'error' : (death ?? deaths[0])?.reason;
  return {
    origin: found === queue ? undefined : found,
    address: typeof claimed === 'object' ? claimed : death?.queue === found ? death?.address : undefined,
    reason: stated || (parkedAtWork ? 'parked' : (fallback ?? (framework ? 'error' : 'unknown'))),
    exception: firstText(framework?.exceptionType) ?? firstText(framework?.exceptionMessage),
    failedAt: timeIn(framework?.failedAt && properties.headerText(framework.failedAt)) ?? (death ?? deaths[0])?.at,
    framework,
  };
}

/** The latest first, as the broker keeps them. */
function deathsOf(properties: Properties): Death[] {
  const entries = properties.header('x-death');
  if (!Array.isArray(entries)) return [];
  return entries.flatMap((entry): Death[] => {
    const { queue, reason, exchange, time, 'routing-keys': keys } = entry ?? {};
    if (typeof queue !== 'string') return [];
    // The keys after the first came from `CC`.
    const routingKey = Array.isArray(keys) ? keys[0] : undefined;
    const isAddressed = typeof exchange === 'string' && typeof routingKey === 'string';
    return [
      {
        queue,
        reason: typeof reason === 'string' ? reason : 'unknown',
        address: isAddressed ? { exchange, routingKey } : undefined,
        at: typeof time === 'number' ? time * 1000 : undefined,
      },
    ];
  });
}

/** Passes over the queues where it only waited: retry delays before its failure, and holding queues after it. */
function lastDeathAtWork(deaths: Death[], here: string, topology: Topology): Death | undefined {
  const elsewhere = deaths.filter(({ queue }) => queue !== here);
  const isHandled = ({ queue, reason }: Death): boolean => {
    if (reason === 'rejected') return true;
    // Reading a dead-letter queue too often also passes its delivery limit.
    if (reason === 'delivery_limit') return roleOf(queue, topology) !== 'resting';
    return isWorkQueue(queue, topology) && (queueNamed(topology, queue)?.consumers ?? 0) > 0;
  };
  // A work queue whose consumers are gone, or that has been deleted, shows only by what it is not.
  return elsewhere.find(isHandled) ?? elsewhere.findLast(({ queue }) => isWorkQueue(queue, topology));
}

type Role = 'work' | 'delay' | 'resting';

/** Asked for each message, and slow to work out. */
const rolesIn = once((_: Topology) => new Map<string, Role>());

function roleOf(name: string, topology: Topology): Role {
  const queue = queueNamed(topology, name);
  if (!queue) return 'work';
  const known = rolesIn(topology).get(name);
  if (known) return known;
  const isResting = !queue.consumers && isDeadLetterQueue(queue, topology);
  const role = isResting ? 'resting' : isDelayQueue(queue, topology) ? 'delay' : 'work';
  rolesIn(topology).set(name, role);
  return role;
}

export function isWorkQueue(name: string, topology: Topology): boolean {
  return roleOf(name, topology) === 'work';
}

/** A consumer that sends messages to a retry queue itself leaves only that queue's name in `x-death`. */
function behindDelay(death: Death | undefined, topology: Topology): string | undefined {
  const [only, other] = death ? deadLetterTargets(topology, death.queue) : [];
  return only !== undefined && other === undefined && isWorkQueue(only, topology) ? only : undefined;
}

/** An address that reaches several queues does not say which of them failed. */
function queueAt(
  { exchange, routingKey }: Address,
  diedIn: string | undefined,
  properties: Properties,
  topology: Topology,
): string | undefined {
  if (exchange === '') return routingKey;
  const { queues } = route(topology, exchange, routingKey, properties.headers());
  return queues.length === 1 ? queues[0] : queues.find((queue) => queue === diedIn);
}

/** ISO 8601, or NServiceBus's `2024-05-01 12:00:00:123456 Z`. */
function timeIn(text: string | undefined): number | undefined {
  const at = text ? Date.parse(text.replace(/^(\S+) (\d\d:\d\d:\d\d):(\d{3})\d* Z$/, '$1T$2.$3Z')) : Number.NaN;
  return Number.isNaN(at) ? undefined : at;
}
