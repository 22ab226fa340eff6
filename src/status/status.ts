import { attempt, BotError } from '../common/errors';
import { globMatcher, nearestHint, nearestNames } from '../common/names';
import type { Context } from '../dispatch/command';
import { findQueue } from '../dispatch/find-queue';
import type { History } from '../history/history';
import { readNodes } from '../rabbitmq/nodes';
import type { Report } from '../report/report';
import { ruleFor } from '../slo/rules';
import { assessQueue } from './assess';
import { lastKnownReport, queueReport } from './queue-report';
import { readQueueStatus, recall } from './read-status';
import { summaryReport } from './summary-report';
import { isBrokerFault, type Listing, lastKnown, listEverywhere, survey } from './survey';

export async function statusOfQueue(context: Context, name: string): Promise<Report> {
  try {
    const { cluster, ref } = await findQueue(context, name);
    return queueReport(context, cluster, await readQueueStatus(context, cluster, ref));
  } catch (error) {
    if (!isBrokerFault(error) || !context.bot) throw error;
    return lastKnownStatus(context, context.bot.history, name, error);
  }
}

/** Throws the broker's failure if no sweep has seen a queue of this name. */
async function lastKnownStatus(context: Context, history: History, name: string, failure: BotError): Promise<Report> {
  const rules = await recall(context, context.clusters);
  const listings = context.clusters
    .map((cluster) => ({
      cluster,
      queues: lastKnown(context, cluster).filter((queue) => queue.name === name),
      failure,
    }))
    .filter(({ queues }) => queues.length > 0);
  const [found, another] = listings.flatMap(({ cluster, queues }) => queues.map((queue) => ({ cluster, queue })));
  if (!found) throw failure;
  if (another) return summaryReport(context, await survey(context, listings, rules), { glob: name });
  const { cluster, queue } = found;
  const status = assessQueue(queue, history.samples(queue), ruleFor(rules, queue, context.now()));
  return lastKnownReport(context, cluster, status, failure, context.now());
}

export async function statusOfGlob(context: Context, glob: string): Promise<Report> {
  const { listings, rules } = await listEverywhere(context);
  const isRealName = listings.some(({ queues }) => queues.some(({ name }) => name === glob));
  if (isRealName) return statusOfQueue(context, glob);
  return summaryReport(context, await survey(context, matching(listings, glob), rules), { glob });
}

export async function statusOfEverything(context: Context): Promise<Report> {
  const nodes = context.clusters.map(async (cluster) => ({
    cluster: cluster.name,
    nodes: await attempt(readNodes(cluster)),
  }));
  const surveyed = listEverywhere(context).then(({ listings, rules }) => survey(context, listings, rules));
  const [clusters, everything] = await Promise.all([Promise.all(nodes), surveyed]);
  return summaryReport(context, everything, { clusters });
}

/** Throws, with the nearest names, when no queue matches. */
export function matching(listings: Listing[], glob: string): Listing[] {
  const matches = globMatcher(glob);
  const narrowed = listings.map((listing) => ({
    ...listing,
    queues: listing.queues.filter(({ name }) => matches(name)),
  }));
  if (narrowed.some(({ queues }) => queues.length > 0)) return narrowed;
  const failure = listings.find((listing) => listing.failure)?.failure;
  if (failure) throw failure;
  const nearest = nearestNames(
    glob.replace(/[*?]/g, ''),
    listings.flatMap(({ queues }) => queues.map(({ name }) => name)),
  );
  throw new BotError(
    'not-found',
    `No queue matches "${glob}".${nearestHint(nearest)}`,
    nearest.map((name) => ({ label: name, change: { queue: name } })),
  );
}
