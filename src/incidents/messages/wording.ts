import { SECOND_MS } from '../../common/duration';
import { formatCount, formatDuration, isOrAre, plural } from '../../common/format';
import { moreNote } from '../../report/more-note';
import type { Block, Span, Tone } from '../../report/report';
import {
  endedAt,
  hasEnded,
  type Incident,
  isSingle,
  isTroubled,
  type Member,
  queueMembers,
  startedAt,
  worstFirst,
} from '../life-cycle/incident';

const MOST_LISTED = 10;

const MEMBER_TONES: Record<Member['state'], Tone> = {
  breach: 'problem',
  gone: 'problem',
  discarding: 'problem',
  warning: 'warning',
  unknown: 'unknown',
  recovering: 'info',
  recovered: 'ok',
  unwatched: 'info',
};

export function toneOf({ closed, members, severity }: Incident): Tone {
  if (closed) return closed.outcome === 'recovered' ? 'ok' : 'info';
  const [worst = members[0]] = worstFirst(members);
  if (worst.state === 'recovering') return 'warning';
  return severity === 'warning' && worst.state === 'breach' ? 'warning' : MEMBER_TONES[worst.state];
}

export function memberSentence({ subject, state, summary }: Pick<Member, 'subject' | 'state' | 'summary'>): Span[] {
  if (subject.kind !== 'queue') return [`${summary}.`];
  const name = { code: subject.name };
  if (state === 'discarding') return [name, ' is within its SLO only because messages leave it without being done.'];
  return [name, state === 'recovering' ? ` is recovering. It ${summary}.` : ` ${summary}.`];
}

/** The worst of them, with a count of the others. */
export function memberList(members: Member[]): Block[] {
  const listed = worstFirst(members).slice(0, MOST_LISTED);
  const vhosts = new Set(members.map(({ subject }) => (subject.kind === 'queue' ? subject.vhost : undefined)));
  const items = listed.map((member) => {
    const { subject, state } = member;
    const place = vhosts.size > 1 && subject.kind === 'queue' ? [` In vhost ${subject.vhost}.`] : [];
    return { tone: MEMBER_TONES[state], text: [...memberSentence(member), ...place] };
  });
  return items.length > 0 ? [{ kind: 'list', items }, ...moreNote(members.length - listed.length)] : [];
}

/** How things stand, in a sentence or two. Only an incident that has recovered is ever called resolved. */
export function headline(incident: Incident): Span[] {
  if (incident.closed) return closedHeadline(incident);
  const [lead] = incident.members;
  if (isSingle(incident)) return memberSentence(lead);
  const queues = queueMembers(incident);
  const troubled = queues.filter(isTroubled);
  const waiting = queues.filter((member) => !hasEnded(member)).length;
  const count =
    troubled.length > 0
      ? `${plural(troubled.length, 'queue')} on ${incident.cluster} ${isOrAre(troubled.length)} ${troubleWord(troubled)}`
      : `${plural(waiting, 'queue')} on ${incident.cluster} ${isOrAre(waiting)} recovering`;
  if (incident.kind === 'digest') return [`${count}.`];
  return waiting > 0 ? [...memberSentence(lead), ` ${count}.`] : memberSentence(lead);
}

function troubleWord(troubled: Member[]): string {
  const words: Partial<Record<Member['state'], string>> = { gone: 'gone', unknown: 'out of sight', warning: 'at risk' };
  const [word, another] = new Set(troubled.map(({ state }) => words[state] ?? 'out of SLO'));
  return word && !another ? word : 'in trouble';
}

function closedHeadline(incident: Incident): Span[] {
  const [lead] = incident.members;
  const queues = queueMembers(incident);
  const after = `after ${lasted(incident, 0)}`;
  if (incident.closed?.outcome !== 'recovered') {
    const unwatched = incident.members.filter(({ state }) => state === 'unwatched');
    const [first = lead] = unwatched;
    const others = unwatched.length > 1 ? [` So it is with ${plural(unwatched.length - 1, 'other')}.`] : [];
    const recovered = incident.members.length - unwatched.length;
    const outcome = recovered > 0 ? `: ${formatCount(recovered)} recovered, but not all` : ', with no recovery seen';
    return [{ strong: 'Closed' }, ` ${after}${outcome}. `, ...memberSentence(first), ...others];
  }
  const start: Span[] = [{ strong: 'Resolved' }, ` ${after}: `];
  if (lead.subject.kind === 'queue' && isSingle(incident)) {
    return [...start, { code: lead.subject.name }, ' is within its SLO again.'];
  }
  const back = `${plural(queues.length, 'queue')} on ${incident.cluster} ${isOrAre(queues.length)} within SLO again.`;
  if (incident.kind === 'digest') return [...start, back];
  return [...start, `${lead.summary}.`, ...(queues.length > 0 ? [` ${back}`] : [])];
}

export function lasted(incident: Incident, now: number): string {
  return formatDuration(Math.max(1, Math.round(((endedAt(incident) ?? now) - startedAt(incident)) / SECOND_MS)));
}

export function mentions({ mention, severity }: Incident): Span[] {
  return severity === 'breach' ? mention.flatMap((id) => [' ', { mention: id }]) : [];
}

/** A cause is worded in the present tense, which on a closed incident would read as still broken. */
export function causeLabel({ closed }: Incident): string {
  return closed ? 'Cause, as diagnosed at the time' : 'Cause';
}
