import { deadLetterPath, deadLetterSources, deadLetterTargets } from './dead-letters';
import { effectiveSettings } from './settings';
import { bindingsTo, queueNamed, type Topology, type TopologyQueue } from './topology';

const WAITING = /^(?:delay(?:ed|s)?|retry|retries|wait(?:ing)?|backoff|defer(?:red)?|ttl|dq)$/;
const DEAD = /^(?:dlq|dlx|dead|deadletters?|deadlettered|poison|parking|parkinglot|parked|graveyard|xq)$/;
/** `error.reports` is a work queue, so these count only at the end of a name. */
const DEAD_AT_THE_END = /^(?:errors?|failed|failures?|faults?|skipped|rejected|expired|dl)$/;

function wordsIn(name: string): string[] {
  const words = name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z]+/);
  return words.filter((word) => !['', 'queue', 'q'].includes(word));
}

function isNamedForWaiting(name: string): boolean {
  return wordsIn(name).some((word) => WAITING.test(word));
}

export function isNamedForDeadLetters(name: string): boolean {
  const words = wordsIn(name);
  return words.some((word) => DEAD.test(word)) || DEAD_AT_THE_END.test(words.at(-1) ?? '');
}

/** The name without the words that give its role: `orders` for `orders.retry.5s` and for `orders-dlq`. */
export function stemOf(name: string): string {
  const words = wordsIn(name);
  const role = words.findIndex((word, at) => at > 0 && [WAITING, DEAD, DEAD_AT_THE_END].some((it) => it.test(word)));
  return (role < 0 ? words : words.slice(0, role)).filter((word) => !DEAD.test(word) && !WAITING.test(word)).join('.');
}

/** `orders.retry` and `orders_error` are named after `orders`; `backorders` and `orders-eu` are not. */
export function isNamedAfter(name: string, original: string): boolean {
  return name.includes(original) && stemOf(name) === stemOf(original);
}

export function hasBeenConsumed({ consumers, counters }: TopologyQueue): boolean {
  return (consumers ?? 0) > 0 || (counters?.delivered ?? 0) + (counters?.deliveredAutoAck ?? 0) > 0;
}

/**
 * A queue where messages wait out a TTL and move on, so that having no consumers is normal.
 * A work queue with a TTL whose consumers have died has the same settings, so a TTL alone never makes one:
 * it takes the name, or (given the topology) dead letters that go on to be worked on.
 */
export function isDelayQueue(queue: TopologyQueue, topology?: Topology): boolean {
  const { deadLetterExchange, deadLetterKey, messageTtlMs } = effectiveSettings(queue, topology);
  if (!deadLetterExchange || queue.consumers) return false;
  const targets = topology ? deadLetterTargets(topology, queue.name) : deadLetterKey ? [deadLetterKey.value] : [];
  if (targets.length > 0 && targets.every(isNamedForDeadLetters)) return false;
  // Someone who once looked into a retry queue has not made it a work queue.
  if (isNamedForWaiting(queue.name)) return messageTtlMs !== undefined || !hasBeenConsumed(queue);
  if (!messageTtlMs || !topology || hasBeenConsumed(queue)) return false;
  return targets.some((name) => name !== queue.name && takesDelayedWork(topology, name, queue.name));
}

function takesDelayedWork(topology: Topology, name: string, from: string): boolean {
  const target = queueNamed(topology, name);
  if (!target || isNamedForDeadLetters(name) || isNamedForWaiting(name)) return false;
  if (hasBeenConsumed(target)) return true;
  if (effectiveSettings(target, topology).messageTtlMs) return false;
  return deadLetterTargets(topology, name).includes(from);
}

/** A queue where failed messages come to rest: by its name, or (given the topology) by what feeds it. */
export function isDeadLetterQueue(queue: TopologyQueue, topology?: Topology): boolean {
  if (isDelayQueue(queue, topology)) return false;
  if (isNamedForDeadLetters(queue.name)) return true;
  if (!topology || hasBeenConsumed(queue) || effectiveSettings(queue, topology).deadLetterExchange) return false;
  const sources = deadLetterSources(topology, queue.name).flatMap((name) => queueNamed(topology, name) ?? []);
  // Behind a queue that only lets messages expire stands a work queue, even when its consumers are gone.
  const mayReject = (source: TopologyQueue): boolean =>
    !isNamedForWaiting(source.name) && (hasBeenConsumed(source) || !effectiveSettings(source, topology).messageTtlMs);
  const deadLetterExchanges = new Set(sources.map(({ name }) => deadLetterPath(topology, name)?.exchange));
  const hasOtherWork = bindingsTo(topology, 'queue', queue.name).some(({ source }) => !deadLetterExchanges.has(source));
  return sources.length > 0 && sources.every(mayReject) && !hasOtherWork;
}

/** Named by the broker, by a framework or with an id: it belongs to one client and is meant to go when that does. */
const ONE_CLIENTS =
  /^amq[._]|^(?:mqtt|stomp)-subscription|^federation: |^spring\.gen-|anonymous|pidbox|^celeryev|_bus_|[0-9a-f]{8}-?[0-9a-f]{4}/i;
const SHORT_LIVED = /^(?:reply|replies|callback|responses?|te?mp|temporary|probe|tap)$/;

export function isTemporary({ name }: Pick<TopologyQueue, 'name'>): boolean {
  return ONE_CLIENTS.test(name) || wordsIn(name).some((word) => SHORT_LIVED.test(word));
}
