import { type Age, estimateAge } from '../age/age';
import { LAG_SECONDS } from '../age/bounds';
import { FLOW_WINDOW_SECONDS, type Flow, measureFlow } from '../age/flow';
import { limitsOf } from '../age/limits';
import { SECOND_MS } from '../common/duration';
import { lastOf, nth } from '../common/nth';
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

/** A backlog that nobody has ever consumed from. Only the topology tells whether it is meant to wait. */
export function isUnconsumed({ depth, consumers, counters }: Queue): boolean {
  return Boolean(depth) && !consumers && !counters?.delivered && !counters?.deliveredAutoAck;
}

/** Whether the broker's own history could settle the age or the judgement. */
export function needsHistory({ age, judgement }: Pick<QueueStatus, 'age' | 'judgement'>): boolean {
  return age.needsHistory ?? (judgement?.basis === 'traffic' && judgement.state === 'unknown');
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

/** For a list of queues: `samples` go back only as far as the judgement needed. */
export function assessFromHistory(history: History, queue: Queue, rule?: SloRule): QueueStatus {
  const recent = recentSamples(history, queue, rule);
  const samples = reachingTheOldest(history, queue, recent);
  const [age, flow] = [estimateAge(queue, samples, rule?.count), flowOf(queue, recent)];
  return { queue, samples, age, flow, rule, judgement: rule && judgeBy(rule, { queue, age, samples }, () => flow) };
}

/** The same age and judgement for a sweep, which seldom needs the flow, nor any history of an empty queue. */
export function judgeFromHistory(
  history: History,
  queue: Queue,
  rule: SloRule,
  roles?: Roles,
): { age: Age; judgement: Judgement } {
  const recent = queue.depth === 0 && secondsToJudge(queue, rule) === 0 ? [] : recentSamples(history, queue, rule);
  const samples = reachingTheOldest(history, queue, recent);
  const age = estimateAge(queue, samples, rule.count);
  return { age, judgement: judgeBy(rule, { queue, age, samples }, () => flowOf(queue, recent), roles) };
}

/** How far back the limits on traffic and on dead letters look. */
function secondsToJudge(queue: Queue, rule?: SloRule): number {
  const mayHoldDeadLetters = rule?.deadLetters ?? !queue.consumers;
  return Math.max(rule?.expectTrafficWithin ?? 0, mayHoldDeadLetters ? GROWTH_WINDOW_SECONDS : 0);
}

function recentSamples(history: History, queue: Queue, rule?: SloRule): Sample[] {
  const reachMs = Math.max(SHORT_REACH_MS, secondsToJudge(queue, rule) * SECOND_MS);
  return endingWith(queue, history.samples(queue, queue.seenAt - reachMs));
}

function reachingTheOldest(history: History, queue: Queue, recent: Sample[]): Sample[] {
  if (!queue.depth || hasTurnedOver(recent)) return recent;
  return sinceBacklogBegan(endingWith(queue, history.samples(queue)), recent);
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
