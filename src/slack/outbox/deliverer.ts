import { Counter, Gauge } from 'prom-client';
import { BotError } from '../../common/errors';
import type { Bot, Service } from '../../runtime/bot';
import { type Leases, shareOut } from '../../runtime/leases';
import { repeat } from '../../runtime/repeat';
import { outbox } from '../../store/outbox';
import { type Lease, put, remove } from '../../store/store';
import type { SlackApi } from '../api';
import { type Failure, failureOf, remedyFor } from '../failures';
import { within } from '../patience';
import { callOf, inTurn, type Job, merged } from './backlog';
import { type Courier, commitAsHolder, deliver, isAlreadyShown } from './deliver';
import { Pace } from './pace';
import { deliveries, threadKey, threadSubjects } from './records';
import { isConfigured, KEEP_TRYING_MS, refusalNotices } from './refusals';

/** One small read each time, and the delay that the outbox adds to an alert. */
const POLL_MS = 100;
const READ_AT_ONCE = 500;
/** On stopping, what is waiting gets this long to go out. The rest stays stored. */
const FLUSH_MS = 2000;

type Parts = Pick<Bot, 'config' | 'store' | 'replica' | 'log' | 'metrics'>;

/** Sends the stored outbox to Slack, from the one replica that holds its lease, one call at a time in each channel. */
export class Deliverer implements Service {
  /** The outbox as far as `cursor`, by message key, oldest first. */
  private jobs = new Map<string, Job>();
  private cursor: string | undefined;
  private token: number | undefined;
  private readonly sending = new Map<string, Promise<void>>();
  private readonly pace = new Pace();
  private readonly refusedChannels = new Set<string>();
  private readonly failures: Counter<'kind'>;
  private readonly dropped: Counter;
  private readonly leases: Leases;
  private readonly polling: Service;

  constructor(
    private readonly api: SlackApi,
    private readonly bot: Parts,
  ) {
    const registers = [bot.metrics];
    const gauge = (name: string, help: string, read: () => number): void => {
      const metric: Gauge = new Gauge({ name, help, registers, collect: () => metric.set(read()) });
    };
    gauge('rmq_bot_outbox_depth', 'Messages waiting for Slack, on the replica that sends them.', () => this.jobs.size);
    gauge(
      'rmq_bot_outbox_refused_channels',
      'Channels that Slack will not let the bot post in.',
      () => this.refusedChannels.size,
    );
    this.failures = new Counter({
      name: 'rmq_bot_outbox_failures_total',
      help: 'Failed attempts to post or edit.',
      labelNames: ['kind'],
      registers,
    });
    this.dropped = new Counter({ name: 'rmq_bot_outbox_dropped_total', help: 'Messages given up on.', registers });
    this.leases = shareOut(bot, 'outbox', ['all']);
    this.polling = repeat('Reading the outbox', POLL_MS, bot.log, () => this.poll());
  }

  async stop(): Promise<void> {
    await this.polling.stop();
    const until = Date.now() + FLUSH_MS;
    const flush = async (): Promise<void> => {
      do {
        await Promise.all(this.sending.values());
        if (Date.now() < until) await this.poll();
      } while (this.sending.size > 0);
    };
    await within(FLUSH_MS, flush());
    await this.leases.stop();
  }

  private async poll(): Promise<void> {
    const lease = this.leases.held('all');
    // Starting afresh waits for the calls in flight, or it would read their entries and send them again.
    if (this.sending.size === 0 && (this.jobs.size === 0 || lease?.token !== this.token)) this.startAfresh(lease);
    if (!lease || lease.token !== this.token) return;
    const courier: Courier = { api: this.api, store: this.bot.store, log: this.bot.log, lease };
    await this.readNewEntries(courier);
    const now = Date.now();
    for (const job of inTurn(this.jobs)) {
      const call = callOf(job);
      if (job.isSending || this.sending.has(call.channel) || !this.pace.allows(call, now)) continue;
      if (!isAlreadyShown(job)) this.pace.spend(call, now);
      job.isSending = true;
      const sent = this.send(courier, job).finally(() => {
        job.isSending = false;
        this.sending.delete(call.channel);
      });
      this.sending.set(call.channel, sent);
    }
  }

  private startAfresh(lease: Lease | undefined): void {
    this.jobs = new Map();
    this.cursor = undefined;
    this.token = lease?.token;
    this.refusedChannels.clear();
  }

  private async readNewEntries(courier: Courier): Promise<void> {
    const { store } = this.bot;
    for (const { key: entry, value: message } of await store.list(outbox, {
      after: this.cursor,
      limit: READ_AT_ONCE,
    })) {
      const job = this.jobs.get(message.key);
      if (job) {
        job.message = merged(job.message, message);
        job.entries.push(entry);
      } else {
        const delivery = (await store.get(deliveries, message.key))?.value;
        this.jobs.set(message.key, { message, entries: [entry], delivery });
        if (message.urgent) this.pace.retrySoon(message.channel, Date.now());
      }
      this.cursor = entry;
    }
    await this.mergeStoredEdits(courier);
  }

  /** While Slack is down, a message that is edited at every sweep stays one entry, in its place in the line. */
  private async mergeStoredEdits(courier: Courier): Promise<void> {
    const jobs = [...this.jobs.values()].filter((job) => job.entries.length > 1 && !job.isSending);
    const writes = jobs.flatMap(({ message, entries: [first = '', ...later] }) => [
      put(outbox, first, message),
      ...later.map((entry) => remove(outbox, entry)),
    ]);
    if (writes.length > 0) await commitAsHolder(courier, writes);
    for (const job of jobs) job.entries.length = 1;
  }

  private async send(courier: Courier, job: Job): Promise<void> {
    const call = callOf(job);
    const { key, about } = job.message;
    const entries = [...job.entries];
    try {
      const delivery = await deliver(courier, job);
      const subject =
        about && delivery.ts && !delivery.threadTs
          ? [put(threadSubjects, threadKey(delivery.channel, delivery.ts), about)]
          : [];
      await commitAsHolder(courier, [
        put(deliveries, key, delivery),
        ...subject,
        ...entries.map((entry) => remove(outbox, entry)),
      ]);
      job.delivery = delivery;
      this.finish(job, entries);
      this.pace.succeeded(call);
      this.refusedChannels.delete(call.channel);
    } catch (error) {
      const failure: Failure = error instanceof BotError ? { kind: 'unclear', code: error.code } : failureOf(error);
      this.failures.inc({ kind: failure.kind });
      this.pace.failed(call, failure, Date.now());
      this.bot.log.warn({ key, channel: call.channel, ...failure }, 'A message is not in Slack yet');
      if (failure.kind === 'refused' || failure.kind === 'content') {
        await this.noteRefusal(courier, job, entries, failure).catch((err) =>
          this.bot.log.warn({ err }, 'A refusal was not stored'),
        );
      }
    }
  }

  private async noteRefusal(courier: Courier, job: Job, entries: string[], { kind, code }: Failure): Promise<void> {
    const { config, log } = this.bot;
    const { key } = job.message;
    const { channel } = callOf(job);
    const refusal = { code, since: job.delivery?.refusal?.since ?? Date.now() };
    job.delivery = { channel, ...job.delivery, refusal };
    const writes = [put(deliveries, key, job.delivery)];
    // Blocks that are refused even in their simplest form would be refused for ever.
    const givesUp = kind === 'content' || Date.now() - refusal.since > KEEP_TRYING_MS;
    if (givesUp) writes.push(...entries.map((entry) => remove(outbox, entry)));
    if (kind === 'refused' && !this.refusedChannels.has(channel)) {
      log.error({ channel, code }, `The bot cannot post in a channel. ${remedyFor(code)}`);
      if (isConfigured(config, channel)) writes.push(...refusalNotices(config, { key, channel }, code));
      this.refusedChannels.add(channel);
    }
    await commitAsHolder(courier, writes);
    if (!givesUp) return;
    log.error({ key, channel, code }, 'A message was given up on');
    this.dropped.inc();
    this.finish(job, entries);
  }

  /** Entries that came in meanwhile go to the back of the line, so that a busy message does not starve the others. */
  private finish(job: Job, entries: string[]): void {
    this.jobs.delete(job.message.key);
    job.entries = job.entries.filter((entry) => !entries.includes(entry));
    if (job.entries.length > 0) this.jobs.set(job.message.key, job);
  }
}
