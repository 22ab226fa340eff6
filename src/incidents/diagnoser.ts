import pLimit, { type Limit } from 'p-limit';
import { MINUTE_MS, SECOND_MS } from '../common/duration';
import { attempt } from '../common/errors';
import type { Config } from '../config/schema';
import { GUARDED_STEPS } from '../diagnosis/check';
import { diagnoseQueue } from '../diagnosis/diagnose-queue';
import { diagnosisReport } from '../diagnosis/report';
import { queueButton } from '../dispatch/find-queue';
import { channelMaySee } from '../dispatch/scope';
import type { QueueRef } from '../model/queue';
import { type Cluster, withDeadline } from '../rabbitmq/cluster';
import { readNeighbourhood } from '../rabbitmq/topology-neighbourhood';
import type { Report, Span } from '../report/report';
import { spansOf } from '../report/text';
import type { Bot } from '../runtime/bot';
import { changesBefore } from '../snapshots/changes-report';
import { say } from '../store/outbox';
import type { Lease, Write } from '../store/store';
import { deadLetterSources } from '../topology/dead-letters';
import {
  type Cause,
  type Incident,
  isSingle,
  type Member,
  queueMembers,
  queueOf,
  subjectKey,
  worstFirst,
} from './life-cycle/incident';
import { diagnosed, type Reason, type Transition } from './life-cycle/transitions';
import { inThread } from './messages/announce';
import { snapshotOpening } from './opening-snapshot';
import { incidentKey, updateIncident } from './records';
import type { SweepResult } from './sweep/sweeper';

const MOST_AT_ONCE = 2;
const PATIENCE_MS = 20 * SECOND_MS;
/** Early on a cause is often still taking shape. Later it seldom changes, and the broker may be struggling. */
const SOONEST_AGAIN_MS = 10 * SECOND_MS;
const LATEST_AGAIN_MS = 5 * MINUTE_MS;
/** Repeats are spread out further by this much for each open incident, so their load is bounded however many there are. */
const AGAIN_FOR_EACH_MS = 3 * SECOND_MS;

/** Diagnoses one queue for each of a cluster's open incidents, and snapshots new ones. Sweeps never wait for it. */
export class Diagnoser {
  private readonly diagnoses = pLimit(MOST_AT_ONCE);
  private readonly snapshots = pLimit(1);
  private readonly underWay = new Map<string, Promise<void>>();
  private isStopped = false;

  constructor(
    private readonly bot: Bot,
    private readonly cluster: Cluster,
  ) {}

  consider({ open, opened }: SweepResult, lease: Lease): void {
    const { bot, cluster } = this;
    const now = bot.now();
    for (const incident of opened) {
      this.run(this.snapshots, `snapshot ${incident.id}`, () => snapshotOpening(bot, cluster, incident, lease));
    }
    const neverDiagnosedFirst = open.toSorted((a, b) => (a.diagnosis?.at ?? 0) - (b.diagnosis?.at ?? 0));
    for (const incident of neverDiagnosedFirst) {
      const member = memberToDiagnose(incident, bot.config);
      if (!member || !isDue(incident, open.length, now)) continue;
      this.run(this.diagnoses, `diagnosis ${incident.id}`, () => this.diagnose(incident, member, lease));
    }
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all(this.underWay.values());
  }

  private run(limit: Limit, name: string, work: () => Promise<void>): void {
    if (this.underWay.has(name)) return;
    const done = limit(() => (this.isStopped ? undefined : work()))
      .catch((err: unknown) => this.bot.log.warn({ err }, `The ${name} failed`))
      .finally(() => this.underWay.delete(name));
    this.underWay.set(name, done);
  }

  private async diagnose(incident: Incident, { subject }: Member, lease: Lease): Promise<void> {
    const { bot } = this;
    const ref = queueOf(incident.cluster, subject);
    if (!ref) return;
    // Not at background priority: those few slots are the sweep's, and this is bounded already.
    const cluster = withDeadline(this.cluster, PATIENCE_MS);
    const source = incident.holdsDeadLetters && isSingle(incident) ? await onlySource(cluster, ref) : undefined;
    const result = await attempt(diagnoseQueue({ config: bot.config, now: bot.now, bot }, cluster, source ?? ref));
    const report = result.ok ? diagnosisReport(result.value) : failureReport(ref, result.reason);
    const verdict = result.ok ? causeOf(result.value.verdict, report) : 'failed';
    const now = bot.now();
    const alsoWrite = ({ incident: after, reason }: Transition): Write[] => {
      const isNews =
        reason === 'diagnosed' || reason === 'diagnosis-failed' || (reason === 'new-cause' && !after.silencedUntil);
      const headline = [...introduction(after, reason, ref, source), ...spansOf(report.headline)];
      return isNews ? inThread(after, `${reason}:${now}`, { report: { ...report, headline } }).map(say) : [];
    };
    const step = (current: Incident): Transition => diagnosed(current, { subject, verdict }, now);
    const stored = await updateIncident(bot.store, incidentKey(incident), { step, alsoWrite, lease, now });
    if (stored?.reason === 'diagnosed') await this.postChanges(stored.incident, source ?? ref, lease);
  }

  private async postChanges(incident: Incident, ref: QueueRef, lease: Lease): Promise<void> {
    const blocks = (await changesBefore(this.bot, ref, incident.openedAt)).filter(({ kind }) => kind !== 'heading');
    if (blocks.length === 0) return;
    const report: Report = {
      tone: 'info',
      headline: ['What changed around ', { code: ref.name }, ' before the breach:'],
      blocks,
    };
    await this.bot.store.commit(inThread(incident, 'changes', { report }).map(say), lease);
  }
}

/** The same queue as last time while it is still in trouble, so that a change of queue is not taken for a new cause. */
function memberToDiagnose(incident: Incident, config: Config): Member | undefined {
  const { cluster, diagnosis, channel } = incident;
  const maySee = ({ subject }: Member): boolean =>
    channel === null || channelMaySee(config, channel, queueOf(cluster, subject) ?? { cluster });
  const visible = queueMembers(incident).filter((member) => member.channel === channel || maySee(member));
  const wrong = visible.filter(({ state }) => ['breach', 'warning', 'discarding'].includes(state));
  const last = diagnosis && wrong.find(({ subject }) => subjectKey(subject) === subjectKey(diagnosis.subject));
  return last || worstFirst(wrong)[0];
}

function isDue({ diagnosis, openedAt }: Incident, openCount: number, now: number): boolean {
  if (!diagnosis) return true;
  const byAge = diagnosis.candidate ? 0 : Math.min((now - openedAt) / 4, LATEST_AGAIN_MS);
  return now - diagnosis.at >= Math.max(SOONEST_AGAIN_MS, byAge, openCount * AGAIN_FOR_EACH_MS);
}

function causeOf(verdict: Pick<Cause, 'id' | 'summary'> | null, { buttons = [] }: Report): Cause | null {
  const action = buttons.find((button) => 'verb' in button && GUARDED_STEPS.some((verb) => verb === button.verb));
  return verdict && { id: verdict.id, summary: verdict.summary, action };
}

/** The queue whose dead letters these are, where there is just one. */
async function onlySource(cluster: Cluster, ref: QueueRef): Promise<QueueRef | undefined> {
  const topology = await attempt(readNeighbourhood(cluster, ref));
  const [name, another] = topology.ok && topology.value.isWhole ? deadLetterSources(topology.value, ref.name) : [];
  return name === undefined || another !== undefined ? undefined : { ...ref, name };
}

function introduction(incident: Incident, reason: Reason, ref: QueueRef, source: QueueRef | undefined): Span[] {
  return [
    ...(isSingle(incident) ? [] : ['Of these queues, ', { code: ref.name }, ' was diagnosed. ']),
    ...(source ? ['The dead letters come from ', { code: source.name }, '. '] : []),
    ...(reason === 'new-cause' ? [{ strong: 'New cause:' }, ' '] : []),
  ];
}

function failureReport(ref: QueueRef, reason: string): Report {
  return {
    tone: 'unknown',
    headline: `The diagnosis could not be run, and will be tried again. ${reason}`,
    buttons: [queueButton('Diagnose again', 'diagnose', ref)],
  };
}
