import { formatCount, formatDuration, formatList, plural } from '../../common/format';
import { sum } from '../../model/series';
import type { Block, Fact, Report } from '../../report/report';
import { spansOf } from '../../report/text';
import { highest, type Incident, isSingle, type Work } from '../life-cycle/incident';
import type { Transition } from '../life-cycle/transitions';
import { acknowledgeButton } from './first-message';
import { causeLabel, headline, lasted, memberList, memberSentence, mentions, toneOf } from './wording';

export interface ThreadReply {
  report: Report;
  /** Shown in the channel too: an edit notifies nobody, and a thread only its followers. */
  broadcast?: boolean;
}

/** What the thread is told about a transition, if anything. A diagnosis brings its own report. */
export function threadReply(
  { reason, members = [] }: Transition,
  incident: Incident,
  now: number,
): ThreadReply | undefined {
  if (reason === 'resolved' || reason === 'closed') return { report: closingSummary(incident) };
  if (incident.silencedUntil !== null) return undefined;
  const buttons = incident.acknowledged ? [] : [acknowledgeButton(incident)];
  const alert = (lead: string): Report => ({
    tone: toneOf(incident),
    headline: [{ strong: lead }, ' ', ...headline(incident), ...mentions(incident)],
    buttons,
  });
  const [first] = members;
  switch (reason) {
    case 'reopened':
      return { report: alert('It is back.'), broadcast: incident.reopenings === 1 };
    case 'escalated':
      return { report: alert('Now a breach.'), broadcast: true };
    case 'much-later':
      return { report: alert('Getting worse.'), broadcast: !incident.acknowledged };
    case 'reminder':
      return { report: alert(`Nobody has acknowledged this after ${lasted(incident, now)}.`) };
    case 'joined': {
      const joined = `${plural(members.length, 'more queue')} joined this incident.`;
      const here = members.filter(({ channel }) => channel === incident.channel);
      return { report: { tone: 'problem', headline: [joined, ...mentions(incident)], blocks: memberList(here) } };
    }
    case 'discarding':
    case 'lost': {
      const what = reason === 'lost' ? 'disappeared' : 'started to lose work';
      const sentence =
        first && isSingle(incident) ? memberSentence(first) : [`${plural(members.length, 'queue')} ${what}.`];
      const why =
        reason === 'lost'
          ? 'Whatever was waiting is gone with it, unless the bot has only lost its permission to see it.'
          : 'They expire, overflow, are rejected or were purged. The incident stays open until that stops.';
      return { report: { tone: 'problem', headline: sentence, blocks: [{ kind: 'text', text: why }] } };
    }
    default:
      return undefined;
  }
}

function closingSummary(incident: Incident): Report {
  const { members, cause, timeline } = incident;
  const peakAge = highest(members.map((member) => member.peakAge));
  const facts: Fact[] = [{ label: 'Duration', value: lasted(incident, 0) }];
  if (peakAge !== null) facts.push({ label: 'Peak age', value: formatDuration(Math.round(peakAge)) });
  if (incident.diagnosis)
    facts.push({ label: cause ? causeLabel(incident) : 'Cause', value: cause?.summary ?? 'None was found.' });
  const works = members.flatMap(({ work }) => work ?? []);
  const total = (part: keyof Work): number => sum(works.map((work) => work[part]));
  const work = { done: total('done'), rejected: total('rejected'), discarded: total('discarded') };
  const items = timeline.map(({ at, text }) => ({ text: [{ time: at }, ' ', ...spansOf(text)] }));
  return {
    tone: work.rejected + work.discarded > 0 ? 'warning' : toneOf(incident),
    headline: headline(incident),
    blocks: [
      ...(works.length > 0 ? [workBlock(work)] : []),
      { kind: 'facts', facts },
      { kind: 'heading', text: 'Timeline' },
      { kind: 'list', items },
    ],
    buttons: incident.snapshot ? [incident.snapshot] : [],
  };
}

function workBlock({ done, rejected, discarded }: Work): Block {
  const undone = [
    ...(discarded > 0 ? [`about ${formatCount(discarded)} expired, overflowed or were purged`] : []),
    ...(rejected > 0 ? [`about ${plural(rejected, 'was', 'were')} rejected by consumers`] : []),
  ];
  const finished = `Consumers finished ${plural(done, 'message')}.`;
  if (undone.length === 0)
    return { kind: 'text', text: `${finished} The counters show none leaving in any other way.` };
  return { kind: 'text', text: [{ strong: 'Not all of the work was done:' }, ` ${formatList(undone)}. ${finished}`] };
}
