import { type Age, estimateAge } from '../age/age';
import { FLOW_WINDOW_SECONDS, type Flow, measureFlow } from '../age/flow';
import { limitsOf } from '../age/limits';
import { MINUTE_MS, SECOND_MS } from '../common/duration';
import type { SloRule } from '../config/slos';
import type { History } from '../history/history';
import { type Queue, type Sample, sampleOf } from '../model/queue';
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
  /** A delay queue's TTL, in seconds. */
  delay?: number;
  holdsDeadLetters?: boolean;
}

/** Without the topology, roles are told by a queue's name and settings. */
export function rolesOf(queue: Queue, topology?: Topology): Roles {
  if (queue.consumers) return {};
  if (!isDelayQueue(queue, topology)) return { holdsDeadLetters: isDeadLetterQueue(queue, topology) };
  const ttl = effectiveSettings(queue).messageTtlMs;
  return { delay: ttl && ttl.value / SECOND_MS };
}

/** Roles that are not given are worked out from the queue alone. */
export function assessQueue<Q extends Queue>(
  queue: Q,
  samples: Sample[],
  rule?: SloRule,
  roles?: Roles,
): QueueStatus<Q> {
  const age = estimateAge(queue, samples, rule?.count);
  const ignoresPublishes = Boolean(queue.depth) && limitsOf(queue, samples.slice(-3)).hasRefusedPublishes;
  const flow = queue.counters && measureFlow(samples, FLOW_WINDOW_SECONDS, { ignoresPublishes });
  const reading = { queue, age, samples, departures: flow?.departures ?? null };
  return {
    queue,
    samples,
    age,
    flow,
    rule,
    judgement: rule && judge(rule, { ...reading, ...rolesOf(queue), ...roles }),
  };
}

/** How far back to read, in turn, until the history bounds the age. Few queues need more than the first. */
const FIRST_REACH_MS = 3 * MINUTE_MS;
const FURTHER_REACHES_MS = [20 * MINUTE_MS, Number.POSITIVE_INFINITY];

/** For many queues at a time: `samples` in the result go back only as far as the judgement needed. */
export function assessFromHistory(history: History, queue: Queue, rule?: SloRule, roles?: Roles): QueueStatus {
  const mayHoldDeadLetters = rule?.deadLetters ?? (queue.depth && !queue.consumers);
  const neededMs =
    Math.max(rule?.expectTrafficWithin ?? 0, mayHoldDeadLetters ? GROWTH_WINDOW_SECONDS : 0, FLOW_WINDOW_SECONDS) *
    SECOND_MS;
  const read = (reachMs: number): Sample[] =>
    endingWith(queue, history.samples(queue, queue.seenAt - Math.max(reachMs, neededMs)));
  let status = assessQueue(queue, read(queue.depth ? FIRST_REACH_MS : 0), rule, roles);
  for (const reachMs of FURTHER_REACHES_MS) {
    if (!status.age.needsHistory) break;
    const samples = read(reachMs);
    if (samples.length > status.samples.length) status = assessQueue(queue, samples, rule, roles);
  }
  return status;
}

/** A command's list is newer than the last sweep. */
function endingWith(queue: Queue, samples: Sample[]): Sample[] {
  const now = sampleOf(queue);
  return now && now.at > (samples.at(-1)?.at ?? 0) ? [...samples, now] : samples;
}
