import { plural } from '../../common/format';
import type { Report } from '../../report/report';
import type { Bot } from '../../runtime/bot';
import { hasEnded, type Incident, subjectKey } from '../life-cycle/incident';
import { newMember } from '../life-cycle/members';
import type { Due } from '../life-cycle/signal';
import { memberList, memberSentence } from '../messages/wording';

/** One failed sweep may be a failover of the store, which is over before anyone could act on it. */
const FAILURES_TO_SAY = 2;
/** Nothing paces these posts but this, since the outbox is in the store. */
const BETWEEN_POSTS_MS = 30_000;

interface OutageSweep {
  /** Neither silenced nor in shadow mode. */
  due: Due[];
  /** As they were last read. */
  incidents: Incident[];
  /** Everywhere that the cluster's incidents go. */
  channels: string[];
}

/** Alerting for one cluster while the store is down: plain posts, remembered only by this process. */
export class Outage {
  private failures = 0;
  private readonly warned = new Set<string>();
  private readonly postedAt = new Map<string, number>();
  private readonly reported = new Set<string>();

  constructor(
    private readonly bot: Pick<Bot, 'postNow' | 'log' | 'now'>,
    private readonly cluster: string,
  ) {}

  async report({ due, incidents, channels }: OutageSweep): Promise<void> {
    this.failures += 1;
    const known = incidents.flatMap(({ members }) => members.filter((member) => !hasEnded(member)));
    const told = new Set([...known.map(({ subject }) => subjectKey(subject)), ...this.reported]);
    const news = due.filter(({ signal, severity }) => severity === 'breach' && !told.has(subjectKey(signal.subject)));
    if (this.failures < FAILURES_TO_SAY) return;
    for (const channel of channels) {
      if (!this.warned.has(channel) && (await this.post(channel, degradedNotice(this.cluster))))
        this.warned.add(channel);
      const here = news.filter(({ signal }) => signal.terms.channel === channel);
      const isTooSoon = this.bot.now() - (this.postedAt.get(channel) ?? Number.NEGATIVE_INFINITY) < BETWEEN_POSTS_MS;
      if (here.length === 0 || isTooSoon || !(await this.post(channel, breachNotice(this.cluster, here)))) continue;
      this.postedAt.set(channel, this.bot.now());
      for (const { signal } of here) this.reported.add(subjectKey(signal.subject));
    }
  }

  async end(): Promise<void> {
    this.failures = 0;
    this.reported.clear();
    const headline = `Alerting for ${this.cluster} works fully again: the store is back. What is still wrong gets an incident.`;
    for (const channel of this.warned)
      if (await this.post(channel, { tone: 'ok', headline })) this.warned.delete(channel);
  }

  private async post(channel: string, report: Report): Promise<boolean> {
    try {
      await this.bot.postNow(channel, report);
      return true;
    } catch (err) {
      this.bot.log.warn({ err, channel }, 'A post about the store could not be sent');
      return false;
    }
  }
}

function degradedNotice(cluster: string): Report {
  const text =
    'New breaches are still posted here, as plain messages. Open incidents are not kept current, recoveries are not ' +
    'shown, and acknowledging, silencing and actions are refused. Status and diagnose still work.';
  return {
    tone: 'warning',
    headline: `Alerting for ${cluster} is degraded: the bot cannot reach its store.`,
    blocks: [{ kind: 'text', text }],
  };
}

function breachNotice(cluster: string, due: Due[]): Report {
  const members = due.map((one) => newMember(one));
  const [only, another] = members;
  const people = [...new Set(due.flatMap(({ signal }) => signal.terms.mention))];
  const lead =
    only && !another ? memberSentence(only) : [`${plural(members.length, 'breach', 'breaches')} on ${cluster}.`];
  return {
    tone: 'problem',
    headline: [...lead, ...people.flatMap((mention) => [' ', { mention }])],
    blocks: [
      ...(another ? memberList(members) : []),
      { kind: 'note', text: `Alerting for ${cluster} is degraded, so this message will not be kept current.` },
    ],
  };
}
