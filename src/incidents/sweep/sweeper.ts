import { setImmediate as breathe } from 'node:timers/promises';
import { SECOND_MS } from '../../common/duration';
import { hasCode, type Seen } from '../../common/errors';
import type { Queue } from '../../model/queue';
import type { Cluster } from '../../rabbitmq/cluster';
import type { Bot } from '../../runtime/bot';
import { covers } from '../../slo/rules';
import { type Lease, put, type Write } from '../../store/store';
import type { SweepInput } from '../life-cycle/advance';
import { type Incident, subjectKey } from '../life-cycle/incident';
import { NO_ONSETS, trackOnsets } from '../life-cycle/onsets';
import { type Silence, silencer } from '../life-cycle/silence';
import { readSilences } from '../records';
import { attainmentHours, hourKey, hourStart, Ledger } from '../reports/ledger';
import { commitSweep } from './commit';
import type { SweepMetrics } from './metrics';
import { Outage } from './outage';
import { readBroker } from './read-broker';
import { takeRollCall } from './roll-call';
import { Roster, rosters } from './roster';
import { RuleBook } from './rule-book';
import { sightOf } from './sight';
import { type Survey, Surveyor } from './survey';
import { clusterTerms, isForCluster, ruleChannel } from './terms';

/** A longer gap between two good sweeps than this, or than two and a half intervals, counts as not observed. */
const LONGEST_GAP = 60;

export interface SweepResult {
  open: Incident[];
  /** Those that this sweep opened. */
  opened: Incident[];
  /** When a trouble that is waiting out its `for` will be due. */
  nextDueAt: number | null;
}

/** Sweeps one cluster whenever it is told to. It has no timer and reads the time from `bot.now`. */
export class Sweeper {
  private readonly book: RuleBook;
  private readonly surveyor: Surveyor;
  private readonly outage: Outage;
  private token: number | undefined;
  private roster = new Roster();
  private ledger = new Ledger();
  private onsets = NO_ONSETS;
  private silences: Silence[] = [];
  private open: Incident[] = [];
  private listedAt: number | null = null;
  private hasCheckedRules = false;

  constructor(
    private readonly bot: Bot,
    private readonly cluster: Cluster,
    private readonly metrics: SweepMetrics,
    private readonly intervalSeconds: number,
  ) {
    // Only the extras are background work. The list itself must not wait its turn behind a snapshot or a topology.
    const background = { ...cluster, api: cluster.api.with({ priority: 'background' }) };
    this.book = new RuleBook(bot.config);
    this.surveyor = new Surveyor(background, bot.history, this.book);
    this.outage = new Outage(bot, cluster.name);
  }

  /**
   * Without a lease the store is taken to be down: nothing is written, and breaches are posted directly.
   * A simulation gives its own `read`.
   */
  async sweep(lease: Lease | undefined, read = readBroker): Promise<SweepResult> {
    const { bot, book, metrics } = this;
    const cluster = this.cluster.name;
    const isPrepared = lease !== undefined && (await unlessStoreIsDown(this.prepare(lease)));
    const { listing, nodes } = await read(this.cluster);
    const queues: Seen<Survey> = listing.ok
      ? { ok: true, value: await this.surveyor.survey(listing.value, bot.now()) }
      : listing;
    if (listing.ok) this.reportIdleRules(listing.value);
    const now = bot.now();
    this.account(queues, now);
    await breathe();
    const terms = clusterTerms(bot.config, book.rules, cluster);
    const { config, history } = bot;
    const sight = sightOf({ cluster, queues, nodes, terms, book, roster: this.roster, config, history, now });
    const { onsets, due, nextDueAt } = trackOnsets(this.onsets, sight, now);
    this.onsets = onsets;
    const silenced = silencer(this.silences, cluster, now);
    const input = { cluster, sight, due, silenced };

    const isRecorded = isPrepared && (await unlessStoreIsDown(this.record(lease, input, queues.ok, now)));
    if (!queues.ok) metrics.failures.inc({ cluster, reason: 'broker' });
    const watched = queues.ok ? [...queues.value.watched.values()] : [];
    const { open } = this;
    metrics.standings.set(cluster, {
      at: now,
      isBrokerUp: queues.ok,
      isDegraded: !isRecorded,
      watched,
      open,
      silenced,
    });
    await (isRecorded ? this.outage.end() : this.alertWithoutStore(input, terms.channel));
    if (!isRecorded) return { open: [], opened: [], nextDueAt };
    return { open, opened: open.filter(({ openedAt }) => openedAt === now), nextDueAt };
  }

  /** Another replica has the cluster now. */
  async standDown(): Promise<void> {
    this.metrics.standings.delete(this.cluster.name);
    this.onsets = NO_ONSETS;
    this.listedAt = null;
    await this.outage.end();
  }

  private async prepare(lease: Lease): Promise<void> {
    const { store, now } = this.bot;
    const { name } = this.cluster;
    [this.silences] = await Promise.all([readSilences(store, now()), this.book.refresh(store)]);
    if (lease.token === this.token) return;
    // Whatever this process remembers is older than what the lease's last holder stored.
    const [roster, hour] = await Promise.all([
      store.get(rosters, name),
      store.get(attainmentHours, hourKey(name, hourStart(now()))),
      this.bot.history.load(name),
    ]);
    this.roster = new Roster(roster?.value);
    this.ledger = new Ledger(hour?.value);
    this.listedAt = null;
    this.token = lease.token;
  }

  private reportIdleRules(queues: Queue[]): void {
    if (this.hasCheckedRules) return;
    this.hasCheckedRules = true;
    const cluster = this.cluster.name;
    const idle = this.book.rules.filter(
      (rule) => isForCluster(rule, cluster) && !queues.some((queue) => covers(rule, queue)),
    );
    for (const { queue } of idle)
      this.bot.log.warn({ cluster, rule: queue }, 'A rule matches no queue on this cluster');
  }

  private account(queues: Seen<Survey>, now: number): void {
    const gap = (now - (this.listedAt ?? now)) / SECOND_MS;
    this.listedAt = queues.ok ? now : null;
    if (!queues.ok) return;
    const seconds = gap <= Math.max(LONGEST_GAP, 2.5 * this.intervalSeconds) ? Math.max(0, gap) : 0;
    this.ledger.add(takeRollCall(this.roster, queues.value, now), seconds, now);
  }

  private async record(lease: Lease, input: SweepInput, hasListed: boolean, now: number): Promise<void> {
    const { store, log } = this.bot;
    const { cluster } = input;
    const writes: Write[] = [];
    const roster = this.roster.toSave(now);
    if (roster) writes.push(put(rosters, cluster, roster));
    if (hasListed) writes.push(put(attainmentHours, hourKey(cluster, hourStart(now)), this.ledger.toHour()));
    const { outcome, open, transitions } = await commitSweep(store, lease, input, writes, now);
    if (outcome !== 'committed') {
      this.metrics.failures.inc({ cluster, reason: outcome === 'lease-lost' ? 'lease' : 'store' });
      log.warn({ cluster, outcome }, 'A sweep was not stored');
      return;
    }
    this.open = open;
    if (roster) this.roster.markSaved(now);
    for (const { signal } of input.due)
      if (signal.condition === 'gone') this.roster.markReported(subjectKey(signal.subject));
    for (const { incident, reason } of transitions) {
      const about = { cluster, incident: incident.id, reason, subject: incident.members[0].subject };
      if (reason === 'opened' && incident.channel === null)
        log.error(about, 'An incident has no channel to be posted in');
      else if (reason !== 'edited') log.info(about, 'An incident changed');
    }
    await this.bot.history.save(cluster, lease);
  }

  private async alertWithoutStore({ cluster, due, silenced }: SweepInput, channel: string | null): Promise<void> {
    const { config } = this.bot;
    this.metrics.failures.inc({ cluster, reason: 'store' });
    const enforced = this.book.rules.filter((rule) => !rule.shadow && isForCluster(rule, cluster));
    const named = [channel, ...enforced.map((rule) => ruleChannel(config, rule, { cluster }))];
    await this.outage.report({
      due: due.filter(({ signal }) => !signal.terms.shadow && silenced.subject(signal.subject) === null),
      incidents: this.open,
      channels: [...new Set(named.filter((one) => one !== null))],
    });
  }
}

/** False when the work could not be done for that reason. */
export async function unlessStoreIsDown(work: Promise<void>): Promise<boolean> {
  try {
    await work;
    return true;
  } catch (error) {
    if (hasCode(error, 'store-unavailable')) return false;
    throw error;
  }
}
