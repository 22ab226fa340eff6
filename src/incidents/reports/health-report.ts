import { HOUR_MS, SECOND_MS } from '../../common/duration';
import { formatCount, formatDuration, formatList, isOrAre, plural } from '../../common/format';
import { RECORD_DAYS } from '../../config/slos';
import type { Context } from '../../context/context';
import { exactScopeOptions } from '../../context/scope';
import type { Assessment } from '../../queues/assessment';
import { statusCharts } from '../../queues/views/charts';
import { failureBlocks, nextSteps, unreadNote, worstTone } from '../../queues/views/lists';
import { summaryOf, toneOf } from '../../queues/views/wording';
import { writeArgs } from '../../report/buttons';
import type { Block, Report, Tone } from '../../report/report';
import { codeList } from '../../report/text';
import { type Health, watchedIn, withoutParked } from './health';
import { healthData } from './health-data';
import {
  attainmentBlocks,
  attainmentFile,
  formatShare,
  incidentBlocks,
  missesTarget,
  overallShare,
} from './past-blocks';
import { deadLetterBlocks, headroomBlocks, nodeFault, nodeTone, worstBlocks, worstQueues } from './present-blocks';

export function healthReport(health: Health, context: Context): Report {
  const { glob, period, present, nodes, past } = health;
  const { assessments } = present;
  const worst = worstQueues(assessments, health.deadLetters);
  const since = `${Math.min(RECORD_DAYS * 24, Math.max(1, Math.ceil((period.to - period.from) / HOUR_MS)))}h`;
  const section = (text: string, blocks: Block[]): Block[] => [{ kind: 'heading', text }, ...blocks];
  const pastBlocks: Block[] = past.ok
    ? [
        ...section('SLO attainment', attainmentBlocks(past.value, period)),
        ...section('Incidents', incidentBlocks(past.value)),
      ]
    : section('SLO attainment and incidents', [{ kind: 'text', text: `Not observed. ${past.reason}` }]);
  const queueBlocks = [
    ...section('Worst queues now', worstBlocks(worst, assessments)),
    ...worst.slice(0, 1).flatMap(ageChart),
    ...(glob === undefined || health.deadLetters.size > 0
      ? section('Dead-letter queues', deadLetterBlocks(health.deadLetters, assessments))
      : []),
  ];
  return {
    tone: toneOfHealth(health),
    headline: presentSentence(health) + pastSentence(health),
    blocks: [
      ...failureBlocks(present, context),
      ...parkedBlocks(health),
      ...pastBlocks,
      ...(assessments.length > 0 ? queueBlocks : []),
      ...(glob === undefined ? section('Cluster headroom', headroomBlocks(nodes)) : []),
      ...coverageNote(health),
      ...unreadNote(present),
    ],
    buttons: [
      ...nextSteps(worst.slice(0, 2)),
      ...(past.ok
        ? [
            {
              label: 'Incidents',
              verb: 'incidents',
              args: writeArgs([], { queue: glob, since, ...exactScopeOptions(context) }),
            },
          ]
        : []),
    ],
    attachment: past.ok ? attainmentFile(past.value) : undefined,
    asOf: period.to,
    data: healthData(health, worst),
  };
}

function ageChart(status: Assessment): Block[] {
  return statusCharts(status).flatMap((block) =>
    block.kind === 'chart' && block.unit === 'seconds' ? { ...block, title: `Age of ${status.queue.name}` } : [],
  );
}

function toneOfHealth({ present, nodes, past }: Health): Tone {
  if (past.ok && past.value.open.length > 0) return 'problem';
  const isStale = present.listings.some(({ failure }) => failure);
  const nodeTones = nodes.flatMap(({ seen }): Tone[] => (seen.ok ? seen.value.map(nodeTone) : ['unknown']));
  const isBelow = past.ok && past.value.queues.some((queue) => missesTarget(past.value, queue));
  return worstTone([
    isBelow ? 'warning' : 'ok',
    ...new Set(present.assessments.map(toneOf)),
    ...nodeTones,
    isStale ? 'unknown' : 'ok',
  ]);
}

/** The headline leaves parking queues out, so their trouble is said next. */
function parkedBlocks({ present }: Health): Block[] {
  const counted = new Set(countedIn(present));
  const parked = watchedIn(present.assessments, 'breach').filter((status) => !counted.has(status));
  const names = codeList(parked.map(({ queue }) => queue.name));
  return parked.length > 0
    ? [{ kind: 'text', tone: 'problem', text: ['Dead letters are past their limit in ', ...names, '.'] }]
    : [];
}

function countedIn(present: Health['present']): Assessment[] {
  return withoutParked(present, watchedIn(present.assessments), ({ queue }) => queue);
}

function presentSentence({ present, nodes, glob }: Health): string {
  const { listings, assessments } = present;
  const counted = countedIn(present);
  const faults = nodes
    .flatMap(({ seen }) => (seen.ok ? seen.value : []))
    .flatMap((node) => {
      const fault = nodeFault(node);
      return fault ? `${node.name} ${fault}` : [];
    });
  const lead = faults.length > 0 ? `${formatList(faults, 3)}. ` : '';
  const unread = listings.filter(({ failure }) => failure).map(({ cluster }) => cluster.name);
  if (unread.length > 0) return `${lead}The bot cannot read ${formatList(unread)}, so its health now is unknown.`;
  const watched = counted.length;
  const [only, another] = assessments;
  if (!only) return `${lead}The bot sees no ${glob === undefined ? 'queue' : 'such queue now'}.`;
  if (glob !== undefined && !another) return `${lead}${only.queue.name} ${summaryOf(only)}.`;
  if (watched === 0) {
    const broken = assessments.filter((status) => toneOf(status) === 'problem').length;
    const trouble = broken > 0 ? `${plural(broken, 'queue')} in trouble. ` : '';
    return `${lead}${trouble}No queue has an SLO, so nothing can be called late.`;
  }
  const [late, unknown] = [watchedIn(counted, 'breach').length, watchedIn(counted, 'unknown').length];
  const of = (count: number): string => `${formatCount(count)} of ${plural(watched, 'watched queue')}`;
  if (late > 0) {
    const doubt = unknown > 0 ? `, and ${formatCount(unknown)} cannot be judged` : '';
    return `${lead}${of(late)} ${isOrAre(late)} out of SLO now${doubt}.`;
  }
  if (unknown > 0) return `${lead}${of(unknown)} cannot be judged now.`;
  return `${lead}${watched === 1 ? 'The one watched queue is' : `All ${plural(watched, 'watched queue')} are`} within SLO now.`;
}

function pastSentence({ past, period, present }: Health): string {
  if (!past.ok) return '';
  const { open, closed, before } = past.value;
  const queues = withoutParked(present, past.value.queues, (queue) => queue);
  const share = overallShare(queues);
  const count = open.length + closed.length;
  const hours = Math.round((period.to - period.from) / HOUR_MS);
  const span =
    hours >= 2 && hours <= 48 ? `${hours} h` : formatDuration(Math.round((period.to - period.from) / SECOND_MS));
  const met = share === null ? 'no SLO was observed' : `SLOs were met for ${formatShare(share)} of the observed time`;
  const incidents = count > 0 ? plural(count, 'incident') : 'no incident';
  const stillOpen = open.length > 0 ? ` (${formatCount(open.length)} still open)` : '';
  const earlier = overallShare(withoutParked(present, before.queues, (queue) => queue));
  const then = before.incidents > 0 ? plural(before.incidents, 'incident') : 'no incident';
  const comparison = earlier === null ? '' : ` The ${span} before: ${formatShare(earlier)}, with ${then}.`;
  const missed = queues.filter((queue) => missesTarget(past.value, queue)).map(({ name }) => name);
  const below = missed.length > 0 ? ` Below target: ${formatList(missed, 3)}.` : '';
  return ` In the last ${span} ${met}, with ${incidents}${stillOpen}.${comparison}${below}`;
}

function coverageNote({ coverage }: Health): Block[] {
  const idle = coverage?.rules.filter((its) => its.queues + its.takenEarlier === 0).map(({ rule }) => rule.queue) ?? [];
  const sentences = [
    idle.length > 0 && `Rules that match no queue: ${formatList(idle)}.`,
    coverage?.rules.length &&
      coverage.uncovered.length > 0 &&
      `${plural(coverage.uncovered.length, 'queue')} with no SLO.`,
  ].filter(Boolean);
  return sentences.length > 0 ? [{ kind: 'note', text: sentences.join(' ') }] : [];
}
