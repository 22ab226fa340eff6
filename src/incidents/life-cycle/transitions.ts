import { createHash } from 'node:crypto';
import type { Button } from '../../report/report';
import { type Cause, hasEnded, highest, type Incident, type Member, type Subject, subjectKey } from './incident';
import { newMember, stepMember } from './members';
import { news } from './news';
import type { Due, Sight } from './signal';
import { noted, told } from './timeline';

/** Why an incident changed, which decides what is said. */
export type Reason =
  | 'opened'
  | 'reopened'
  | 'escalated'
  | 'joined'
  | 'discarding'
  | 'lost'
  | 'much-later'
  | 'reminder'
  | 'diagnosed'
  | 'diagnosis-failed'
  | 'new-cause'
  | 'acknowledged'
  | 'resolved'
  | 'closed'
  /** Only the first message changes. */
  | 'edited'
  | 'quiet';

export interface Transition {
  incident: Incident;
  reason: Reason;
  /** The members that the reason is about, where it is not about all of them. */
  members?: Member[];
}

type Batch = [Due, ...Due[]];

export function open(cluster: string, kind: Incident['kind'], batch: Batch, now: number): Transition {
  const [first, ...others] = batch;
  const { channel, links, remindEvery } = first.signal.terms;
  const name = JSON.stringify([cluster, subjectKey(first.signal.subject), now]);
  const incident: Incident = {
    id: createHash('sha256').update(name).digest('hex').slice(0, 10),
    cluster,
    kind,
    severity: severityOf(batch),
    channel,
    mention: mentionsOf(batch),
    links: kind === 'digest' ? [] : links,
    remindEvery,
    holdsDeadLetters: first.signal.holdsDeadLetters,
    action: first.signal.action,
    members: [newMember(first), ...others.map((due) => newMember(due))],
    openedAt: now,
    lastJoinAt: now,
    reopenings: 0,
    acknowledged: null,
    silencedUntil: null,
    closed: null,
    cause: null,
    diagnosis: null,
    told: { at: now, age: highest(batch.map(({ signal }) => signal.age ?? null)), topics: [] },
    shown: { at: now, status: '', evidence: [] },
    timeline: [],
  };
  const opening = incident.severity === 'warning' ? 'Opened as a warning' : 'Opened';
  return { incident: noted(incident, opening, now), reason: 'opened' };
}

/** Trouble that belongs to this incident: new to it, back again, or now a breach where it was a warning. */
export function admit(before: Incident, batch: Batch, now: number): Transition {
  const known = new Map(before.members.map((member) => [subjectKey(member.subject), member]));
  let joined = 0;
  for (const due of batch) {
    const key = subjectKey(due.signal.subject);
    const earlier = known.get(key);
    if (earlier && !hasEnded(earlier)) continue;
    known.set(key, { ...newMember(due, earlier), isNew: !earlier && !before.closed && before.told.at !== now });
    if (!earlier) joined += 1;
  }
  const [lead = before.members[0], ...others] = known.values();
  const incident: Incident = {
    ...before,
    members: [lead, ...others],
    mention: [...new Set([...before.mention, ...mentionsOf(batch)])],
    lastJoinAt: joined > 0 ? now : before.lastJoinAt,
  };
  const severity = severityOf(batch);
  if (before.closed) {
    const again = { closed: null, acknowledged: null, cause: null, diagnosis: null, reopenings: before.reopenings + 1 };
    return { incident: told({ ...incident, ...again, severity }, 'Came back', now), reason: 'reopened' };
  }
  if (before.severity === 'warning' && severity === 'breach') {
    return { incident: told({ ...incident, severity }, 'Became a breach', now), reason: 'escalated' };
  }
  return { incident, reason: 'quiet' };
}

/** What a sweep saw of the incident's members. */
export function observe(before: Incident, sight: Sight, now: number): Transition {
  if (before.closed) return { incident: before, reason: 'quiet' };
  const step = (member: Member): Member =>
    hasEnded(member) ? member : stepMember(member, sight.signalFor(member.subject), before.reopenings, now);
  const [lead, ...others] = before.members;
  const incident: Incident = { ...before, members: [step(lead), ...others.map(step)] };
  if (incident.members.every(hasEnded)) return finish(incident, now);
  return (incident.silencedUntil === null && news(incident, now)) || { incident, reason: 'quiet' };
}

function finish(incident: Incident, now: number): Transition {
  if (incident.members.every(({ state }) => state === 'recovered')) {
    const closed = { at: now, outcome: 'recovered' } as const;
    return { incident: noted({ ...incident, closed }, 'Resolved', now), reason: 'resolved' };
  }
  const closed = { at: now, outcome: 'unwatched' } as const;
  return { incident: noted({ ...incident, closed }, 'Closed: no longer watched', now), reason: 'closed' };
}

/** `verdict` is null when the eight steps found no cause, and `failed` when they could not be run. */
export function diagnosed(
  before: Incident,
  { subject, verdict }: { subject: Subject; verdict: Cause | null | 'failed' },
  now: number,
): Transition {
  const last = before.diagnosis;
  const record = { at: now, subject, failed: false, candidate: null };
  if (before.closed) return { incident: before, reason: 'quiet' };
  if (verdict === 'failed') {
    const incident = { ...before, diagnosis: { ...record, failed: last?.failed ?? true } };
    return { incident, reason: last || before.reopenings > 0 ? 'quiet' : 'diagnosis-failed' };
  }
  const incident: Incident = { ...before, diagnosis: record };
  const isFirst = before.reopenings === 0 && (last === null || last.failed);
  if (!verdict) return { incident, reason: isFirst ? 'diagnosed' : 'quiet' };
  if (verdict.id === before.cause?.id) return { incident: { ...incident, cause: verdict }, reason: 'quiet' };
  // Two causes near a threshold can take turns, so it takes two diagnoses in a row to replace one.
  if (before.cause && last?.candidate !== verdict.id) {
    return { incident: { ...incident, diagnosis: { ...record, candidate: verdict.id } }, reason: 'quiet' };
  }
  const explained = { ...incident, cause: verdict };
  if (before.told.topics.includes(verdict.id)) return { incident: explained, reason: 'edited' };
  const next = told(explained, `Cause: ${verdict.summary}`, now, verdict.id);
  return { incident: next, reason: isFirst ? 'diagnosed' : 'new-cause' };
}

/** Not worth an edit of its own: the next one shows the button. */
export function snapshotTaken(before: Incident, snapshot: Button): Transition {
  return { incident: { ...before, snapshot }, reason: 'quiet' };
}

export function acknowledge(before: Incident, userId: string, now: number): Transition {
  if (before.closed || before.acknowledged) return { incident: before, reason: 'quiet' };
  const incident = { ...before, acknowledged: { userId, at: now } };
  return { incident: noted(incident, ['Acknowledged by ', { mention: userId }], now), reason: 'acknowledged' };
}

/** Gives up on the queues that have disappeared. The incident closes if nothing else in it is still wrong. */
export function dismissGone(before: Incident, userId: string, now: number): Transition {
  if (before.closed || !before.members.some(({ state }) => state === 'gone'))
    return { incident: before, reason: 'quiet' };
  const dismiss = (member: Member): Member => (member.state === 'gone' ? { ...member, state: 'unwatched' } : member);
  const [lead, ...others] = before.members;
  const dismissed: Incident = { ...before, members: [dismiss(lead), ...others.map(dismiss)] };
  const incident = noted(dismissed, [{ mention: userId }, ' marked what is gone as removed on purpose'], now);
  if (!incident.members.every(hasEnded)) return { incident, reason: 'edited' };
  return { incident: { ...incident, closed: { at: now, outcome: 'by-hand', userId } }, reason: 'closed' };
}

function severityOf(batch: Batch): Incident['severity'] {
  return batch.some(({ severity }) => severity === 'breach') ? 'breach' : 'warning';
}

function mentionsOf(batch: Batch): string[] {
  return [...new Set(batch.flatMap(({ signal }) => signal.terms.mention))];
}
