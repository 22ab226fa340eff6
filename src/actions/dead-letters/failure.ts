import { memoize } from '../../common/collections';
import { redactContent, redactText } from '../../common/redact';
import { hasBeenConsumed, isDeadLetterQueue, type Role, roleIn } from '../../queues/role';
import type { Properties } from '../../rabbitmq/amqp/properties';
import { deadLetterTargets } from '../../topology/dead-letters';
import { route } from '../../topology/route';
import { effectiveSettings } from '../../topology/settings';
import { queueNamed, type Topology } from '../../topology/topology';
import { claimedOrigin, type FailureFormat, frameworkOf, workQueueByName } from './frameworks';
import { FORMER_KEY, PARKED_FROM, REPLAY_ID } from './headers';

export interface Address {
  exchange: string;
  routingKey: string;
}

/** What a dead letter's headers say about how it came to be one. */
export interface DeadLetterCause {
  /** The work queue that it failed in. */
  origin: string | undefined;
  /** How it was published to that queue. */
  address: Address | undefined;
  /** The key that it had there, before any replay by the default exchange. */
  routingKey: string | undefined;
  reason: string;
  /** Not redacted. Show `DeadLetter.exception`. */
  rawException: string | undefined;
  failedAt: number | undefined;
  framework: FailureFormat | undefined;
}

interface Death {
  queue: string;
  reason: string;
  address: Address | undefined;
  at: number | undefined;
}

type FailureRecord = Omit<DeadLetterCause, 'routingKey' | 'framework'>;

const BROKER_REASONS = new Set(['rejected', 'expired', 'maxlen', 'delivery_limit']);

/** `queue` is where the message is now. */
export function readFailure(properties: Properties, queue: string, topology: Topology): DeadLetterCause {
  const framework = frameworkOf(properties);
  const parkedFrom = properties.headerText(PARKED_FROM);
  const record = failureRecordOf(properties, framework, parkedFrom ?? queue, topology);
  if (parkedFrom !== undefined && wasWorkIn(parkedFrom, record, deathsOf(properties)[0], topology)) {
    if (record.origin !== parkedFrom) record.address = undefined;
    [record.origin, record.reason] = [parkedFrom, 'parked'];
  }
  const { address, failedAt, rawException } = record;
  // Any publisher can write these headers, so a name is trusted only where the broker has such a queue.
  const origin = record.origin && (queueNamed(topology, record.origin)?.name ?? redactText(record.origin));
  const reason = BROKER_REASONS.has(record.reason) ? record.reason : redactContent(record.reason);
  const routingKey = address?.exchange
    ? address.routingKey
    : (properties.headerText(FORMER_KEY) ?? address?.routingKey);
  const elsewhere = origin === queue ? undefined : origin;
  return { origin: elsewhere, address, routingKey, reason, rawException, failedAt, framework };
}

/**
 * Whether a parked message was still to be worked on in the queue that it was taken from. That queue's role is not
 * enough: parking makes one with a plain name look like work, by the bot's acks and, for a while, by its consumer.
 */
function wasWorkIn(
  name: string,
  { origin, reason }: FailureRecord,
  last: Death | undefined,
  topology: Topology,
): boolean {
  if (!isWorkQueue(name, topology)) return false;
  if (origin === undefined || origin === name) return true;
  const queue = queueNamed(topology, name);
  if (queue && isDeadLetterQueue(queue, topology)) return false;
  const source = queueNamed(topology, origin);
  const hasOnlyWaited = (reason === 'expired' || reason === 'maxlen') && !(source && hasBeenConsumed(source));
  if (hasOnlyWaited) return true;
  if (!queue) return false;
  const wasDeadLettered = last !== undefined && deadLetterTargets(topology, last.queue).includes(name);
  const passesFailuresOn = deadLetterTargets(topology, name).length > 0;
  // Applications forward the headers of earlier failures, so a message that came another way proves less.
  if (!wasDeadLettered) return passesFailuresOn || Boolean(queue.consumers);
  return passesFailuresOn && Boolean(queue.consumers) && !effectiveSettings(queue, topology).messageTtlMs;
}

/** The broker's x-death or the framework's headers, whichever is of the latest failure. */
function failureRecordOf(
  properties: Properties,
  framework: FailureFormat | undefined,
  here: string,
  topology: Topology,
): FailureRecord {
  const deaths = deathsOf(properties);
  const death = lastDeathAtWork(deaths, here, topology);
  const byBroker: FailureRecord = {
    origin: death?.queue ?? behindDelay(deaths[0], topology),
    address: death?.address,
    reason: (death ?? deaths[0])?.reason ?? 'unknown',
    rawException: undefined,
    failedAt: (death ?? deaths[0])?.at,
  };
  if (!framework) return byBroker;
  const text = (...names: (string | undefined)[]): string | undefined =>
    names.map((name) => name && properties.headerText(name)).find(Boolean);
  const rawException = text(...framework.exceptionType, ...framework.exceptionMessage);
  const failedAt = timeIn(text(framework.failedAt)) ?? byBroker.failedAt;
  const claimed = claimedOrigin(framework, properties);
  if (claimed === undefined) {
    const origin = byBroker.origin ?? (framework.name === 'MassTransit' ? workQueueByName(here) : undefined);
    return { ...byBroker, origin, rawException, failedAt, reason: text(framework.reason) ?? death?.reason ?? 'error' };
  }
  const address = typeof claimed === 'object' ? claimed : undefined;
  const origin = typeof claimed === 'object' ? queueAt(claimed, death?.queue, properties, topology) : claimed;
  // A framework's headers outlive a replay, and applications forward them; `x-death` is removed by each replay.
  const diedSinceReplay = death !== undefined && properties.header(REPLAY_ID) !== undefined;
  const diedIntoHere =
    death !== undefined && death === deaths[0] && deadLetterTargets(topology, death.queue).includes(here);
  if (origin === death?.queue ? diedSinceReplay && diedIntoHere : diedSinceReplay || diedIntoHere) return byBroker;
  const sameAddress = origin === death?.queue ? death?.address : undefined;
  return { origin, address: address ?? sameAddress, reason: text(framework.reason) ?? 'error', rawException, failedAt };
}

/** Messages that failed in the same second mostly have the same `x-death`, and it is slow to decode. */
let lastRead: { bytes: Buffer; deaths: Death[] } | undefined;

/** The latest first, as the broker keeps them. */
function deathsOf(properties: Properties): Death[] {
  const bytes = properties.headerBytes('x-death');
  if (!bytes) return [];
  if (!lastRead?.bytes.equals(bytes)) {
    lastRead = { bytes: Buffer.from(bytes), deaths: deathsIn(properties.header('x-death')) };
  }
  return lastRead.deaths;
}

function deathsIn(entries: unknown): Death[] {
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
    if (reason === 'delivery_limit') return roleOf(queue, topology) !== 'dead-letters';
    return isWorkQueue(queue, topology) && (queueNamed(topology, queue)?.consumers ?? 0) > 0;
  };
  // A work queue whose consumers are gone, or that has been deleted, shows only by what it is not.
  return elsewhere.find(isHandled) ?? elsewhere.findLast(({ queue }) => isWorkQueue(queue, topology));
}

/** Asked for each message, and slow to work out. */
const rolesIn = memoize((_: Topology) => new Map<string, Role>());

/** A queue that has been deleted counts as a work queue. */
function roleOf(name: string, topology: Topology): Role {
  const queue = queueNamed(topology, name);
  if (!queue) return 'work';
  const role = rolesIn(topology).get(name) ?? roleIn(topology, queue);
  rolesIn(topology).set(name, role);
  return role;
}

export function isWorkQueue(name: string, topology: Topology): boolean {
  const role = roleOf(name, topology);
  return role === 'work' || role === 'stream';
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
