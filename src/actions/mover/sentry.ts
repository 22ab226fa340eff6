import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { SECOND_MS } from '../../common/duration';
import { attempt, hasCode, refusal } from '../../common/errors';
import { type Gauge, isBlank, type Level } from '../../rabbitmq/amqp/gauge';
import type { Cluster } from '../../rabbitmq/cluster';
import { withDeadline } from '../../rabbitmq/cluster';
import { readPolicies } from '../../rabbitmq/topology';
import { queueNamed, type Topology } from '../../topology/topology';
import { meanSize, roomIn } from './limits';
import { refuseDuringAlarm, type Survey, survey, whyNotTo } from './survey';
import { addTo } from './tally';

const RECHECK_EVERY_MS = 2 * SECOND_MS;
/** In a vhost of thousands of queues a survey takes seconds, and must not become the load. */
const REST_FOR_EACH_MS_SPENT = 10;
const SURVEY_PATIENCE_MS = 15 * SECOND_MS;
const MOST_FAILED_SURVEYS = 5;
const RETRY_AFTER_MS = SECOND_MS;
const POLICY_PATIENCE_MS = 2 * SECOND_MS;

/** Keeps checking, while messages move, what was checked at approval. */
export class Sentry {
  private dueAt = Date.now() + RECHECK_EVERY_MS;
  /** What each destination would hold if nothing had left it. */
  private readonly expected = new Map<string, number>();
  /** By how much each fell short of that, when it was last counted. */
  private readonly shortfalls = new Map<string, number>();
  private failures = 0;
  private readonly cluster: Cluster;

  constructor(
    private latest: Survey,
    private readonly gauge: Gauge,
    private readonly destinations: string[],
    private readonly size: number | null,
  ) {
    this.cluster = latest.cluster;
  }

  get topology(): Topology {
    return this.latest.topology;
  }

  async levelOf(queue: string): Promise<Level> {
    const level = await this.gauge.read(queue);
    if (!level) throw refusal(`The destination ${queue} was deleted, with whatever it held.`);
    return level;
  }

  /** How many more messages every destination can take. It throws once there is a reason to stop. */
  async room(inFlight: number): Promise<number> {
    if (Date.now() >= this.dueAt && !(await this.resurvey())) return 0;
    const { topology, source } = this.latest;
    const size = this.size ?? meanSize(source);
    let least = Number.POSITIVE_INFINITY;
    for (const name of this.destinations) {
      if (!this.expected.has(name)) this.expected.set(name, (await this.levelOf(name)).ready);
      const queue = queueNamed(topology, name);
      if (queue && !roomIn(topology, queue, 0, size)) continue;
      const ready = await this.readyIn(name);
      const refusal = whyNotTo(topology, name, { ready, adding: 1, size });
      if (refusal) throw refusal;
      if (queue) least = Math.min(least, (roomIn(topology, queue, ready, size)?.messages ?? least) - inFlight);
    }
    return Math.max(0, least);
  }

  /**
   * The broker also confirms what it sent to a queue that was deleted meanwhile, or that a new length limit dropped at
   * once. So before the acks each destination must still be there, and either hold them all or have no new limit.
   */
  async vouch(confirmed: Map<string, number>): Promise<undefined> {
    const short = new Map<string, number>();
    for (const [name, count] of confirmed) {
      addTo(this.expected, name, count);
      const expected = this.expected.get(name) ?? count;
      const { ready } = await this.levelOf(name);
      if (ready < expected) short.set(name, ready);
    }
    if (short.size === 0) return;
    const { topology } = this.latest;
    const cluster = withDeadline(this.cluster, POLICY_PATIENCE_MS);
    const policies = await attempt(readPolicies(cluster, topology.vhost));
    const isChanged = policies.ok && !isDeepStrictEqual(policies.value, topology.policies);
    const current = isChanged ? { ...topology, policies: policies.value } : topology;
    if (isChanged) this.dueAt = 0;
    for (const [name, ready] of short) {
      // A run may fill a queue right up to its margin, so only one that is past it raises a doubt.
      const refusal = whyNotTo(current, name, { ready: ready - 1, adding: 1, size: this.size ?? 1 });
      if (refusal) throw refusal;
    }
  }

  /** While a quorum queue elects a leader it reads as empty, which would pass for room. Its last count stands in. */
  private async readyIn(name: string): Promise<number> {
    const level = await this.levelOf(name);
    const expected = this.expected.get(name) ?? 0;
    if (isBlank(level) && queueNamed(this.topology, name)?.type === 'quorum') {
      return expected - (this.shortfalls.get(name) ?? 0);
    }
    this.shortfalls.set(name, expected - level.ready);
    return level.ready;
  }

  /** False while the management API does not answer. Nothing moves meanwhile. */
  private async resurvey(): Promise<boolean> {
    const startedAt = Date.now();
    const { topology, source } = this.latest;
    const cluster = withDeadline(this.cluster, SURVEY_PATIENCE_MS);
    try {
      this.latest = await survey(cluster, topology.vhost, source.name);
    } catch (error) {
      const mayPass = hasCode(error, 'broker-unreachable', 'broker-timeout', 'broker-reply');
      if (!mayPass || ++this.failures >= MOST_FAILED_SURVEYS) throw error;
      await sleep(RETRY_AFTER_MS);
      return false;
    }
    this.failures = 0;
    this.dueAt = Date.now() + Math.max(RECHECK_EVERY_MS, (Date.now() - startedAt) * REST_FOR_EACH_MS_SPENT);
    refuseDuringAlarm(this.latest);
    return true;
  }
}
