import { type Age, estimateAge } from '../age/age';
import { LAG_SECONDS } from '../age/bounds';
import { FLOW_WINDOW_SECONDS, type Flow, measureFlow } from '../age/flow';
import { limitsOf } from '../age/limits';
import { lastOf, nth } from '../age/nth';
import { SECOND_MS } from '../common/duration';
import type { SloRule } from '../config/slos';
import type { History } from '../history/history';
import { completed, type Queue, type Sample, sampleOf } from '../model/queue';
import { type Judgement, judge } from '../slo/judge';
import { GROWTH_WINDOW_SECONDS } from '../slo/traffic';
import { isDeadLetterQueue, isDelayQueue } from '../topology/roles';
import { effectiveSettings } from '../topology/settings';
import type { Topology } from '../topology/topology';

export interface QueueStatus<Q extends Queue = Queue> {
  queue: Q;
  samples: Sample[];
  age: Age;
  flow: Flow | null;
  rule?: SloRule;
  /** Absent without a rule. */
  judgement?: Judgement;
}

export interface Roles {
  /** A delay queue's TTL, in seconds. Null where each message has its own. */
  delay?: number | null;
  holdsDeadLetters?: boolean;
}

/** Without the topology, roles are told by a queue's name and settings. */
export function rolesOf(queue: Queue, topology?: Topology): Roles {
  if (queue.consumers) return {};
  if (!isDelayQueue(queue, topology)) return { holdsDeadLetters: isDeadLetterQueue(queue, topology) };
  const ttl = effectiveSettings(queue).messageTtlMs;
  return { delay: ttl ? ttl.value / SECOND_MS : null };
}

/** What the queue is, if its messages wait there on purpose and no rule objects. They would always be the oldest. */
export function parkedAs({ queue, judgement }: QueueStatus): 'dead letters' | 'delayed' | undefined {
  if (!queue.depth || (judgement && judgement.state !== 'ok')) return undefined;
  const { holdsDeadLetters, delay } = rolesOf(queue);
  if (holdsDeadLetters) return 'dead letters';
  return delay === undefined ? undefined : 'delayed';
}

/** Roles that are not given are worked out from the queue alone. */
export function assessQueue<Q extends Queue>(
  queue: Q,
  samples: Sample[],
  rule?: SloRule,
  roles?: Roles,
): QueueStatus<Q> {
  const age = estimateAge(queue, samples, rule?.count);
  const flow = flowOf(queue, samples);
  return {
    queue,
    samples,
    age,
    flow,
    rule,
    judgement: rule && judgeBy(rule, { queue, age, samples }, () => flow, roles),
  };
}

function flowOf(queue: Queue, samples: Sample[]): Flow | null {
  const ignoresPublishes = Boolean(queue.depth) && limitsOf(queue, samples.slice(-3)).hasRefusedPublishes;
  return queue.counters && measureFlow(samples, FLOW_WINDOW_SECONDS, { ignoresPublishes });
}

function judgeBy(
  rule: SloRule,
  { queue, age, samples }: Pick<QueueStatus, 'queue' | 'age' | 'samples'>,
  flow: () => Flow | null,
  roles = rolesOf(queue),
): Judgement {
  // Only a forecast needs the flow, and there is none for an age that is unbounded, in breach or mostly lag.
  const seconds = age.high === null ? 0 : (age.seconds ?? 0);
  const mayForecast = seconds >= LAG_SECONDS && seconds <= (rule.maxAge ?? 0) + (roles.delay ?? 0);
  const departures = mayForecast ? (flow()?.departures ?? null) : null;
  return judge(rule, { queue, age, samples, departures, delay: roles.delay, holdsDeadLetters: roles.holdsDeadLetters });
}

/** Enough for the flow, and for the age of a queue that keeps up. */
const SHORT_REACH_MS = FLOW_WINDOW_SECONDS * SECOND_MS;

/**
 * For thousands of queues at a time: `samples` go back only as far as the judgement needed, and the flow is measured
 * only if it is read.
 */
export function assessFromHistory(history: History, queue: Queue, rule?: SloRule, roles?: Roles): QueueStatus {
  const mayHoldDeadLetters = rule?.deadLetters ?? !queue.consumers;
  const neededMs = Math.max(rule?.expectTrafficWithin ?? 0, mayHoldDeadLetters ? GROWTH_WINDOW_SECONDS : 0) * SECOND_MS;
  const recent = endingWith(queue, history.samples(queue, queue.seenAt - Math.max(SHORT_REACH_MS, neededMs)));
  const samples =
    !queue.depth || hasTurnedOver(recent)
      ? recent
      : sinceBacklogBegan(endingWith(queue, history.samples(queue)), recent);
  const age = estimateAge(queue, samples, rule?.count);
  let measured: Flow | null | undefined;
  const flow = (): Flow | null => {
    measured ??= flowOf(queue, recent);
    return measured;
  };
  return {
    queue,
    samples,
    age,
    rule,
    judgement: rule && judgeBy(rule, { queue, age, samples }, flow, roles),
    get flow(): Flow | null {
      return flow();
    },
  };
}

/** Whether consumers have since finished as many messages as the queue held at this sample. */
function isWorkedOff(sample: Sample, last: Sample): boolean {
  return sample.depth <= Math.max(0, completed(last.counters) - completed(sample.counters));
}

function hasTurnedOver(samples: Sample[]): boolean {
  return samples.length > 2 && isWorkedOff(nth(samples, 1), lastOf(samples));
}

/** One sample more than the age needs, for the pace at that time, and never fewer than `recent`. */
function sinceBacklogBegan(samples: Sample[], recent: Sample[]): Sample[] {
  const workedOff = samples.findLastIndex((sample) => isWorkedOff(sample, lastOf(samples)));
  return samples.slice(Math.max(0, Math.min(workedOff - 1, samples.length - recent.length)));
}

/** A command's list is newer than the last sweep. */
function endingWith(queue: Queue, samples: Sample[]): Sample[] {
  const now = sampleOf(queue);
  return now && now.at > (samples.at(-1)?.at ?? 0) ? [...samples, now] : samples;
}
