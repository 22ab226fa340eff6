import { SECOND_MS } from '../../common/duration';
import { attempt, BotError, type Seen } from '../../common/errors';
import type { Context } from '../../dispatch/command';
import { isInScope } from '../../dispatch/scope';
import type { BrokerNode } from '../../model/node';
import { readNodes } from '../../rabbitmq/nodes';
import { type Coverage, coverage } from '../../slo/coverage';
import { listEverywhere, type Survey, survey } from '../../status/survey';
import type { Store } from '../../store/store';
import type { Incident } from '../life-cycle/incident';
import { openIncidentsIn, type PastIncident, pastIncidents } from '../records';
import { isRuleInScope } from '../sweep/terms';
import { type Attainment, readAttainment } from './attainment';
import { hourStart } from './ledger';

/** What the running bot has stored about the period. */
export interface Past extends Attainment {
  open: Incident[];
  closed: PastIncident[];
}

export interface Health {
  /** `from` is rounded down to the hour, the step in which attainment is stored. */
  period: { from: number; to: number };
  present: Survey;
  /** Undefined when a cluster's queues could not be listed. */
  coverage?: Coverage;
  nodes: { cluster: string; seen: Seen<BrokerNode[]> }[];
  past: Seen<Past>;
}

const NO_STORE = 'Only the running bot keeps that record: ask it with /rmq health.';

export async function readHealth(context: Context, periodSeconds: number): Promise<Health> {
  const to = context.now();
  const period = { from: hourStart(to - periodSeconds * SECOND_MS), to };
  const { bot } = context;
  const [now, nodes, past] = await Promise.all([
    readPresent(context),
    Promise.all(context.clusters.map(async (one) => ({ cluster: one.name, seen: await attempt(readNodes(one)) }))),
    bot ? attempt(readPast(context, bot.store, period)) : { ok: false as const, reason: NO_STORE },
  ]);
  return { period, ...now, nodes, past };
}

async function readPresent(context: Context): Promise<Pick<Health, 'present' | 'coverage'>> {
  try {
    const { listings, rules } = await listEverywhere(context);
    const present = await survey(context, listings, rules);
    if (listings.some(({ failure }) => failure)) return { present };
    const here = rules.filter((rule) => isRuleInScope(rule, context));
    return {
      present,
      coverage: coverage(
        here,
        listings.flatMap(({ queues }) => queues),
      ),
    };
  } catch (failure) {
    // The bot still has the period to report on. A terminal has nothing.
    if (!context.bot || !(failure instanceof BotError)) throw failure;
    const listings = context.clusters.slice(0, 1).map((cluster) => ({ cluster, queues: [], failure }));
    return { present: { listings, statuses: [], unread: 0, quiet: new Set() } };
  }
}

async function readPast(context: Context, store: Store, period: Health['period']): Promise<Past> {
  const attain = (cluster: string): Promise<Attainment> =>
    readAttainment(store, cluster, period, (vhost) => isInScope(context, { cluster, vhost }));
  const [attained, open, closed] = await Promise.all([
    Promise.all(context.clusters.map(({ name }) => attain(name))),
    openIncidentsIn(store, context),
    store.list(pastIncidents),
  ]);
  return {
    queues: attained.flatMap(({ queues }) => queues),
    hours: attained.flatMap(({ hours }) => hours),
    open: open.filter(({ severity }) => severity === 'breach'),
    closed: closed
      .map(({ value }) => value)
      .filter(
        ({ cluster, queue, endedAt }) => endedAt >= period.from && isInScope(context, { cluster, vhost: queue?.vhost }),
      ),
  };
}
