import { Gauge } from 'prom-client';
import { SECOND_MS } from '../../common/duration';
import { timeout } from '../../common/timeout';
import type { Bot } from '../../context/bot';
import { repeat, type Service } from '../../runtime/repeat';
import { type OutgoingMessage, outbox } from '../../store/outbox';
import type { Entry } from '../../store/store';
import { type Notification, outboxOf } from '../events';
import { headline, toneOf } from '../wording';
import { type AlertingProblem, type ClusterHealth, STAGES, sweepResults } from './cluster-health';

const CHECK_EVERY_MS = 2 * SECOND_MS;
/** A process that wakes from a pause finds everything overdue, until it has read the store again. */
const CHECKS_BEFORE_NOTICE = 2;
const READ_TIMEOUT_MS = 10 * SECOND_MS;
const RETRY_MS = 10 * SECOND_MS;
const MAX_OUTBOX_ENTRIES = 200;
const MAX_PAGES = 10;

export interface WatchdogNotice {
  cluster: string;
  /** Absent when all works. */
  problem?: AlertingProblem;
  /** Urgent messages that wait in the outbox during the problem. */
  unsent: OutgoingMessage[];
}

/**
 * All that the watchdog says goes through these. Each is called when a cluster's notice changes, and once when it is
 * first seen to work, since an earlier process may have raised the alarm. False asks for another try. Every replica
 * calls its own, so a notifier must take repeats, and it must work without the store.
 */
export type WatchdogNotifier = (notice: WatchdogNotice) => Promise<boolean>;

export interface WatchedCluster {
  name: string;
  health: ClusterHealth;
  /** Where its incidents go. */
  channels(): Map<string, string[]>;
  notifiers: WatchdogNotifier[];
}

export interface Watchdog extends Service {
  /** Whether every cluster was lately swept, judged and announced by some replica. */
  isWorking(): boolean;
}

/** Reads the health of `clusters`, a set that may change. A verdict needs only the clock, so a hang cannot hide it. */
export function startWatchdog(bot: Bot, clusters: ReadonlySet<WatchedCluster>): Watchdog {
  addGauge(bot, clusters);
  const reading = repeat("The watchdog's read of the store", CHECK_EVERY_MS, bot.log, async () => {
    await timeout(readResults(bot, [...clusters]), READ_TIMEOUT_MS);
  });
  return { isWorking: () => [...clusters].every(({ health }) => health.isWorking(bot.now())), stop: reading.stop };
}

async function readResults({ store, config, now }: Bot, clusters: WatchedCluster[]): Promise<void> {
  const pagesTo = async (name: string) => ({
    name,
    entries: await store.list(outboxOf({ name }), { limit: MAX_PAGES }),
  });
  const [results, messages, events, pages] = await Promise.all([
    store.list(sweepResults),
    store.list(outbox, { limit: MAX_OUTBOX_ENTRIES }),
    store.list(outboxOf({ name: 'slack' }), { limit: MAX_OUTBOX_ENTRIES }),
    Promise.all(Object.keys(config.notify).map(pagesTo)),
  ]);
  const waiting = [...messages, ...events.flatMap(asWaitingMessage)].sort((a, b) => a.key.localeCompare(b.key));
  for (const { name, health, channels } of clusters) {
    const own = channels();
    const result = results.find(({ key }) => key === name);
    const entries = waiting.filter(({ value }) => own.has(value.channel));
    health.sawResult(result, now());
    health.sawOutbox(entries, now());
    const oldestPages = pages.flatMap(({ name: destination, entries: waitingPages }) => {
      const oldest = waitingPages.find(({ value }) => value.incident.cluster === name);
      return oldest ? [{ destination, key: oldest.key }] : [];
    });
    health.sawPages(oldestPages, now());
  }
}

/** An event that Slack's edge has not taken yet is as unseen as a message that Slack has not. */
function asWaitingMessage({
  key,
  version,
  value: { incident, events },
}: Entry<Notification>): Entry<OutgoingMessage>[] {
  const { id, channel } = incident;
  if (channel === null) return [];
  const report = { tone: toneOf(incident), headline: headline(incident) };
  const urgent = events.some(({ type }) => type === 'opened' || type === 'reopened' || type === 'escalated');
  return [{ key, version, value: { key: `incident:${id}`, channel, report, urgent } }];
}

export function logNotifier({ log }: Bot): WatchdogNotifier {
  return async ({ cluster, problem }) => {
    if (problem) log.error({ cluster, ...problem }, 'The watchdog finds that alerting does not work');
    else log.info({ cluster }, 'The watchdog finds that alerting works');
    return true;
  };
}

/** Each notifier has a loop of its own, so that one which hangs holds up no other. */
export function startNotifying(
  { log, now }: Bot,
  { name: cluster, health }: WatchedCluster,
  notify: WatchdogNotifier,
): Service {
  let told: string | undefined;
  let failedChecks = 0;
  let retryAt = 0;
  return repeat('The watchdog', CHECK_EVERY_MS, log, async () => {
    const problem = health.check(now());
    failedChecks = problem ? failedChecks + 1 : 0;
    if (problem ? failedChecks < CHECKS_BEFORE_NOTICE : !health.isWorking(now())) return;
    const unsent = problem ? health.unsent(now()) : [];
    const summary = JSON.stringify([problem?.stage, unsent.map(({ key }) => key)]);
    if (summary === told || now() < retryAt) return;
    // A try that fails may still have reached some, so whatever is true next must be said.
    told = undefined;
    retryAt = now() + RETRY_MS;
    if (!(await notify({ cluster, problem, unsent }))) return;
    told = summary;
    retryAt = 0;
  });
}

function addGauge({ metrics, now }: Bot, clusters: ReadonlySet<WatchedCluster>): void {
  const gauge: Gauge = new Gauge({
    name: 'rmq_bot_watchdog_failing',
    help: 'Whether a cluster was not lately swept, judged and announced, by the stage that failed.',
    labelNames: ['cluster', 'stage'],
    registers: [metrics],
    collect(): void {
      gauge.reset();
      for (const { name: cluster, health } of clusters) {
        const problem = health.check(now());
        for (const stage of STAGES) gauge.set({ cluster, stage }, Number(problem?.stage === stage));
      }
    },
  });
}
