import { setTimeout as delay } from 'node:timers/promises';
import { MINUTE_MS } from '../../common/duration';
import { attempt } from '../../common/errors';
import type { Queue } from '../../model/queue';
import type { Cluster } from '../../rabbitmq/cluster';
import { readTopologies } from '../../rabbitmq/topology';
import { isUnconsumed, type Roles, rolesOf } from '../../status/assess';
import type { Watched } from './survey';

const TRUST_FOR_MS = 10 * MINUTE_MS;
/** A sweep waits this long for the topology. If it takes longer, the next sweep has it. */
const PATIENCE_MS = 2000;

/**
 * A dead-letter or delay queue with a plain name looks like a work queue whose consumers have died.
 * Only the topology tells them apart, so it is read when a backlog that nobody has ever consumed from appears.
 */
export class RoleBook {
  private readonly known = new Map<string, { roles: Roles | undefined; at: number }>();
  private reading: Promise<void> | undefined;

  constructor(private readonly cluster: Cluster) {}

  of(key: string, queue: Queue): Roles | undefined {
    return isUnconsumed(queue) ? this.known.get(key)?.roles : undefined;
  }

  /** Resolves with the queues that are worth judging again. */
  async learn(watched: Map<string, Watched>, now: number): Promise<Queue[]> {
    for (const key of this.known.keys()) if (!watched.has(key)) this.known.delete(key);
    const isStale = (key: string): boolean =>
      now - (this.known.get(key)?.at ?? Number.NEGATIVE_INFINITY) > TRUST_FOR_MS;
    const doubtful = [...watched].filter(
      ([key, one]) => isUnconsumed(one.queue) && (isLateByAge(one) || this.known.has(key)),
    );
    if (this.reading || !doubtful.some(([key]) => isStale(key))) return [];
    // One read serves every queue that may come to be in doubt, so that they do not each cause their own.
    const vhosts = new Set(doubtful.map(([, { queue }]) => queue.vhost));
    const all = [...watched].filter(([, { queue }]) => isUnconsumed(queue) && vhosts.has(queue.vhost));
    this.reading = this.read(all, vhosts.size === 1 ? [...vhosts][0] : undefined, now).finally(() => {
      this.reading = undefined;
    });
    await Promise.race([this.reading, delay(PATIENCE_MS, undefined, { ref: false })]);
    return doubtful.map(([, { queue }]) => queue);
  }

  private async read(queues: [string, Watched][], vhost: string | undefined, at: number): Promise<void> {
    const read = await attempt(readTopologies(this.cluster, vhost));
    const topologies = new Map(read.ok ? read.value.map((topology) => [topology.vhost, topology]) : []);
    for (const [key, { queue }] of queues) {
      const topology = topologies.get(queue.vhost);
      this.known.set(key, { roles: topology ? rolesOf(queue, topology) : this.known.get(key)?.roles, at });
    }
  }
}

function isLateByAge({ judgement }: Watched): boolean {
  return judgement.basis === 'age' && judgement.state !== 'ok';
}
