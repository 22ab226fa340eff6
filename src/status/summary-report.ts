import { formatCount, formatList, plural } from '../common/format';
import type { Context } from '../dispatch/command';
import { scopeOptions } from '../dispatch/scope';
import { writeArgs } from '../dispatch/words';
import { HOW_TO_SEE_A_VHOST } from '../rabbitmq/broker-info';
import type { Block, ListItem, Report, Span, Tone } from '../report/report';
import { parkedAs, type QueueStatus } from './assess';
import {
  backlogText,
  failureBlocks,
  failureData,
  nextSteps,
  note,
  oldestSighting,
  placeWriter,
  unreadNote,
  worstFirst,
  worstTone,
} from './list-parts';
import { type ClusterNodes, clusterData, nodeTroubles, totals } from './nodes';
import { queueData, summaryOf, toneOf } from './queue-report';
import type { Survey } from './survey';
import { ageText } from './wording';

/** What fits on a phone without scrolling far. `--json` has every queue. */
const MOST_LISTED = 10;

/** The queues that match a glob, or with `clusters` everything, worst first. */
export function summaryReport(
  context: Context,
  survey: Survey,
  about: { glob: string } | { clusters: ClusterNodes[] },
): Report {
  const hasStatistics = survey.statuses.some(({ queue }) => queue.counters);
  const newborn = hasStatistics ? survey.statuses.filter(isNewborn) : [];
  const statuses = worstFirst(survey.statuses.filter((status) => !hasStatistics || !isNewborn(status)));
  const clusters = 'clusters' in about ? about.clusters : [];
  const silent = survey.listings.filter(({ failure }) => failure).map(({ cluster }) => cluster.name);
  const troubles = clusters.flatMap((one) =>
    silent.includes(one.cluster) && !one.nodes.ok ? [] : nodeTroubles(one, clusters.length > 1),
  );
  const isLive = ({ queue }: QueueStatus): boolean => !silent.includes(queue.cluster);
  const worthListing =
    'glob' in about ? statuses : statuses.filter((status) => toneOf(status) !== 'ok' || status.queue.depth);
  const listed = worthListing.slice(0, MOST_LISTED);
  const placeOf = placeWriter(statuses);
  const live = statuses.filter(isLive);
  const items = listed.flatMap((status): ListItem[] => {
    const details = status.queue.depth === null ? [] : [backlogText(status.queue)];
    // A lone queue's sentence is already said above the list.
    if (statuses.length === 1 && isLive(status)) return details.map((text) => ({ text }));
    const text = [{ code: status.queue.name }, `${placeOf(status.queue)} ${summaryOf(status)}.`];
    return [{ tone: isLive(status) ? toneOf(status) : 'unknown', text, details }];
  });
  const alarm = troubles.find(({ tone }) => tone === 'problem');
  const lead =
    silent.length > 0 ? `${formatList(silent)} cannot be seen now: the broker is not answering.` : alarm?.text;
  const queues = queuesSentence(live, 'glob' in about ? about.glob : undefined);
  const more = worthListing.length - listed.length;
  const blocks: Block[] = [
    ...failureBlocks(survey, context),
    ...(lead && live.length > 0 ? [{ kind: 'text' as const, text: queues }] : []),
    ...troubles.filter(({ text }) => text !== lead).map(({ tone, text }): Block => ({ kind: 'text', tone, text })),
    ...(statuses.length === 0 && silent.length === 0
      ? [{ kind: 'text' as const, text: `Its user may have no permissions in the vhost. ${HOW_TO_SEE_A_VHOST}` }]
      : []),
    ...(items.length > 0 ? [{ kind: 'list' as const, items }] : []),
    ...note(more, `And ${plural(more, 'more queue')}, none worse than these.`),
    ...(clusters.length > 0 && statuses.length > 0 ? [totals(statuses, clusters)] : []),
    ...note(
      newborn.length,
      `No statistics yet for ${formatList(newborn.map(({ queue }) => queue.name))}: a new queue has none for about 10 s.`,
    ),
    ...unreadNote(survey),
  ];
  const doubts: Tone[] = silent.length > 0 || statuses.length === 0 ? ['unknown'] : [];
  const troubled = clusters.find((one) => nodeTroubles(one, false).some(({ tone }) => tone === 'problem'));
  return {
    tone: worstTone([...doubts, ...troubles.map(({ tone }) => tone), ...live.map(toneOf)]),
    headline: lead ?? queues,
    blocks,
    buttons: [
      ...(troubled
        ? [{ label: 'Look at the cluster', verb: 'cluster', args: writeArgs([], { cluster: troubled.cluster }) }]
        : []),
      ...nextSteps(listed),
      { label: 'Refresh', verb: 'status', args: writeArgs('glob' in about ? [about.glob] : [], scopeOptions(context)) },
    ],
    asOf: oldestSighting(statuses.map(({ queue }) => queue)) ?? context.now(),
    data: {
      ...('clusters' in about && { clusters: clusters.map(clusterData) }),
      queues: [...statuses, ...newborn].map(queueData),
      ...failureData(survey),
    },
  };
}

/** Temporary queues come and go all the time, and must not put a whole cluster in doubt. */
function isNewborn({ queue, judgement }: QueueStatus): boolean {
  return queue.depth === null && (queue.state ?? 'running') === 'running' && !judgement;
}

/** `statuses` are worst first. */
function queuesSentence(statuses: QueueStatus[], glob: string | undefined): Span[] {
  const [worst] = statuses;
  if (!worst) return ['The bot sees no queues.'];
  if (statuses.length === 1) return [{ code: worst.queue.name }, ` ${summaryOf(worst)}.`];
  const count = plural(statuses.length, 'queue');
  const all: Span[] = glob ? [`${count} matching `, { code: glob }] : [count];
  const tone = toneOf(worst);
  const alike = statuses.filter((status) => toneOf(status) === tone).length;
  const verdicts: Partial<Record<Tone, string>> = {
    problem: alike === 1 ? 'is in breach' : 'are in breach',
    unknown: 'cannot be judged',
    warning: alike === 1 ? 'needs a look' : 'need a look',
  };
  if (verdicts[tone]) {
    const which = alike === 1 ? ': ' : '. The worst is ';
    return [`${formatCount(alike)} of `, ...all, ` ${verdicts[tone]}${which}`, { code: worst.queue.name }, '.'];
  }
  const aged = statuses.filter((status) => status.queue.type !== 'stream' && !parkedAs(status));
  if (aged.every(({ age }) => age.seconds === 0)) return ['No work is waiting in the ', ...all, '.'];
  const unwatched = statuses.filter(({ judgement }) => !judgement || judgement.basis === 'nothing').length;
  const coverage = unwatched > 0 ? `; ${formatCount(unwatched)} of them ${unwatched === 1 ? 'has' : 'have'} none` : '';
  const standing: Span[] =
    unwatched === statuses.length
      ? ['None of the ', ...all, ' has an SLO.']
      : ['No SLO is breached in the ', ...all, `${coverage}.`];
  if (!worst.age.seconds || !aged.includes(worst)) return standing;
  const oldest = aged.some(({ age }) => age.high === null) ? 'oldest known' : 'oldest';
  return [...standing, ` The ${oldest} work is in `, { code: worst.queue.name }, `: ${ageText(worst.age)}.`];
}
