import { MINUTE_MS, SECOND_MS } from '../common/duration';
import { attempt } from '../common/errors';
import { timeout } from '../common/timeout';
import type { Bot } from '../context/bot';
import { refreshClientLists } from '../rabbitmq/client-lists';
import type { Cluster } from '../rabbitmq/cluster';
import { type Leases, shareOut } from '../runtime/leases';
import type { Service } from '../runtime/repeat';
import { supervise } from '../runtime/supervisor';
import { type Lease, put } from '../store/store';
import { Diagnoser } from './diagnoser';
import { startReports } from './reports/scheduled';
import { intervalOf, onSchedule } from './schedule';
import { channelProblem } from './sweep/alert-policy';
import { removeClusterMetrics, type SweepMetrics, sweepMetrics } from './sweep/metrics';
import { Sweeper, type SweepResult, tryStore } from './sweep/sweeper';
import { alertChannels, channelNotifier } from './watchdog/channel-notifier';
import { type AlertingProblem, ClusterHealth, sweepResults } from './watchdog/cluster-health';
import { DirectPoster } from './watchdog/direct-poster';
import { reportUnreadableRecords } from './watchdog/unreadable-records';
import {
  logNotifier,
  startNotifying,
  startWatchdog,
  type Watchdog,
  type WatchdogNotifier,
  type WatchedCluster,
} from './watchdog/watchdog';
import { exportWorkersNeeded } from './workers-needed/gauge';

/** How soon a cluster that this replica has just taken over, or a breach that has waited out its `for`, is swept. */
const LOOK_EVERY_MS = 250;
/** A sweep that waits on a frozen broker must not hold up a stop. Its lease is released, so it can write nothing. */
const STOP_WAIT_MS = 2000;
/** A sweep may end two intervals late, within these bounds. The least covers a failover and a request that times out. */
const MIN_LATENESS_MS = 45 * SECOND_MS;
const MAX_LATENESS_MS = 10 * MINUTE_MS;

/** Sweeps this replica's share of the clusters, each at its own pace, under the watchdog, and posts the reports. */
export function startMonitoring(bot: Bot, otherNotifiers: WatchdogNotifier[] = []): Watchdog {
  warnOfRulesWithoutChannel(bot);
  const unsubscribe = bot.configProvider.subscribe(() => warnOfRulesWithoutChannel(bot));
  const leases = shareOut(bot, 'sweep', () => bot.clusters.map(({ name }) => name));
  const metrics = sweepMetrics(bot.metrics);
  const watched = new Set<WatchedCluster>();
  // Rules and channels are read at each sweep. Only a new schedule or a new client needs a restart.
  const sweeps = supervise(
    bot,
    () => bot.clusters.map((cluster) => [cluster.name, { cluster, checks: bot.config.checks }]),
    ({ cluster }) => {
      const watch = watchCluster(bot, cluster, leases, metrics);
      const notifiers = [logNotifier(bot), ...watch.notifiers, ...otherNotifiers];
      const notifying = notifiers.map((notify) => startNotifying(bot, watch, notify));
      watched.add(watch);
      return {
        async stop(): Promise<void> {
          watched.delete(watch);
          await Promise.all([watch, ...notifying].map((service) => service.stop()));
        },
      };
    },
  );
  const watchdog = startWatchdog(bot, watched);
  const services = [
    sweeps,
    watchdog,
    startReports(bot),
    exportWorkersNeeded(bot, metrics.lastSweeps),
    reportUnreadableRecords(bot),
  ];
  return {
    isWorking: () => watched.size === bot.clusters.length && watchdog.isWorking(),
    async stop(): Promise<void> {
      unsubscribe();
      await timeout(Promise.all(services.map((service) => service.stop())), STOP_WAIT_MS);
      await leases.stop();
    },
  };
}

function warnOfRulesWithoutChannel({ config, log }: Bot): void {
  for (const rule of config.slos) {
    const problem = channelProblem(config, rule);
    if (problem) log.warn({ rule: rule.queue }, problem);
  }
}

function watchCluster(bot: Bot, cluster: Cluster, leases: Leases, metrics: SweepMetrics): Service & WatchedCluster {
  const { name } = cluster;
  const labels = { cluster: name };
  const task = onSchedule({ ...bot.config.checks, timezone: 'UTC' }, bot.log, onTick);
  const interval = intervalOf(task);
  const latenessMs = Math.min(Math.max(2 * interval * SECOND_MS, MIN_LATENESS_MS), MAX_LATENESS_MS);
  const hungAfterMs = latenessMs + 2 * cluster.settings.timeout * SECOND_MS;
  const health = new ClusterHealth(() => bot.now() + (task.msToNext() ?? 0) + latenessMs);
  const poster = new DirectPoster(bot, name, leases.rank);
  const newSweeper = (): Sweeper => new Sweeper(bot, cluster, metrics, interval, poster);
  const diagnoser = new Diagnoser(bot, cluster);
  let sweeper = newSweeper();
  let running: { since: number; done: Promise<void> } | undefined;
  let sweptToken: number | undefined;
  let extraSweepAt: number | null = null;

  /** With no lease to be had from the store, every replica sweeps: none can tell whether another is alive. */
  async function run(own: Sweeper, isScheduled: boolean): Promise<AlertingProblem | undefined> {
    await leases.firstRound;
    const [lease, leaseFailure] = [leases.held(name), leases.failure()];
    if (!lease && leaseFailure === undefined) return own.standBy().then(() => undefined);
    const mayAddOne = isScheduled || lease?.token !== sweptToken;
    sweptToken = lease?.token;
    const endTimer = metrics.seconds.startTimer(labels);
    const result = await own.sweep(lease).finally(endTimer);
    extraSweepAt = mayAddOne ? result.nextDueAt : null;
    if (lease) diagnoser.consider(result, lease);
    const reason = lease && result.isStored ? await storeResult(result, lease) : (result.storeFailure ?? leaseFailure);
    return reason === undefined ? undefined : { stage: 'store', reason };
  }

  /** Gives why it could not, if so. */
  async function storeResult({ isJudged }: SweepResult, lease: Lease): Promise<string | undefined> {
    const stored = await tryStore(bot.store.commit([put(sweepResults, name, { at: bot.now(), isJudged })], lease));
    return stored.ok ? undefined : stored.reason;
  }

  function start(isScheduled: boolean): void {
    const own = sweeper;
    extraSweepAt = null;
    const done = run(own, isScheduled)
      .catch((err: unknown): AlertingProblem => {
        metrics.failures.inc({ ...labels, reason: 'bug' });
        bot.log.error({ err, ...labels }, 'A sweep failed');
        return { stage: 'sweep', reason: 'Its sweeps end in an unexpected error, which is in the log.' };
      })
      .then((failure) => {
        if (own !== sweeper) return;
        health.sweepEnded(failure);
        running = undefined;
      });
    running = { since: bot.now(), done };
  }

  /** A sweep cannot be cancelled. Without its lease it can store nothing, and any replica may try afresh. */
  function abandonSweep(): void {
    metrics.failures.inc({ ...labels, reason: 'hang' });
    bot.log.error(labels, 'A sweep hangs, and is given up on');
    sweeper = newSweeper();
    running = undefined;
    void attempt(leases.giveUp(name));
  }

  function onTick(): void {
    if (running) metrics.skipped.inc(labels);
    else start(true);
  }

  const looking = setInterval(() => {
    if (running && bot.now() - running.since > hungAfterMs) abandonSweep();
    const lease = leases.held(name);
    if (lease) refreshClientLists(cluster).catch((err) => bot.log.error({ err, ...labels }, 'Listing clients failed'));
    if (running || !lease) return;
    if (lease.token !== sweptToken || (extraSweepAt !== null && extraSweepAt <= bot.now())) start(false);
  }, LOOK_EVERY_MS);

  const channels = (): Map<string, string[]> => alertChannels(bot.config, sweeper.rules, name);
  return {
    name,
    health,
    channels,
    notifiers: [channelNotifier(poster, channels)],
    async stop(): Promise<void> {
      clearInterval(looking);
      await task.destroy();
      const ending = Promise.resolve(running?.done).then(async () => {
        if (!bot.clusters.some((one) => one.name === name)) removeClusterMetrics(metrics, name);
        await diagnoser.stop();
        return true;
      });
      // What is still running must not store its result over that of the sweeper that replaces it.
      if (!(await timeout(ending, STOP_WAIT_MS))) await attempt(leases.giveUp(name));
    },
  };
}
