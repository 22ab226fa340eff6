import { setTimeout as delay } from 'node:timers/promises';
import { attempt, BotError } from '../common/errors';
import type { SloRule } from '../config/slos';
import type { Context } from '../dispatch/command';
import { mergeSamples } from '../history/thinning';
import type { QueueDetail, QueueRef } from '../model/queue';
import type { Cluster } from '../rabbitmq/cluster';
import { readQueue } from '../rabbitmq/queues';
import { readNeighbourhood } from '../rabbitmq/topology-neighbourhood';
import { loadRules, ruleFor } from '../slo/rules';
import { assessQueue, isUnconsumed, type QueueStatus, rolesOf } from './assess';

export type StatusContext = Pick<Context, 'config' | 'now' | 'bot'>;

/** A store that is down can take seconds to say so, and looking must work without it. */
const STORE_PATIENCE_MS = 700;

/** The rules in force, once the bot's memory of these clusters, or of one queue, is as fresh as the store can make it. */
export async function recall({ config, bot }: StatusContext, clusters: Cluster[], only?: QueueRef): Promise<SloRule[]> {
  if (!bot) return config.slos;
  const patience = delay(STORE_PATIENCE_MS, config.slos, { ref: false });
  const refreshed = Promise.all(clusters.map(({ name }) => bot.history.refresh(name, only)));
  const [rules] = await Promise.all([
    Promise.race([loadRules(config, bot.store), patience]),
    Promise.race([refreshed, patience]),
  ]);
  return rules;
}

/** One queue as it is now, with the broker's history of it and the bot's. */
export async function readQueueStatus(
  context: StatusContext,
  cluster: Cluster,
  ref: QueueRef,
): Promise<QueueStatus<QueueDetail>> {
  const [queue, rules] = await Promise.all([readQueue(cluster, ref), recall(context, [cluster], ref)]);
  if (!queue) throw new BotError('not-found', `There is no queue "${ref.name}" in the vhost "${ref.vhost}".`);
  const own = context.bot?.history.samples(ref).filter(({ at }) => at < queue.seenAt) ?? [];
  const samples = queue.samples.length > 0 ? mergeSamples(own, queue.samples) : own;
  const rule = ruleFor(rules, queue, context.now());
  // Only the topology tells a delay or dead-letter queue with a plain name from a work queue that lost its consumers.
  const topology = rule && isUnconsumed(queue) ? await attempt(readNeighbourhood(cluster, ref)) : undefined;
  const status = assessQueue(queue, samples, rule, topology?.ok ? rolesOf(queue, topology.value) : undefined);
  if (!queue.historyFailure || !status.age.needsHistory || status.age.high !== null) return status;
  const reason = `the broker's history of it could not be read. ${queue.historyFailure.replace(/\.$/, '')}`;
  return { ...status, age: { ...status.age, reason } };
}
