import type { Seen } from '../common/errors';
import { formatCount, formatList, plural } from '../common/format';
import type { Context } from '../dispatch/command';
import { writeArgs } from '../dispatch/words';
import type { BrokerNode } from '../model/node';
import { HOW_TO_SEE_A_VHOST } from '../rabbitmq/broker-info';
import type { Block, ListItem, Report, Span, Tone } from '../report/report';
import type { QueueStatus } from './assess';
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
import { queueData, summaryOf, toneOf } from './queue-report';
import type { Survey } from './survey';
import { ageText } from './wording';

export interface ClusterNodes {
  cluster: string;
  nodes: Seen<BrokerNode[]>;
}

interface Trouble {
  tone: Tone;
  text: string;
}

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
  const items = listed.map(
    (status): ListItem => ({
      tone: isLive(status) ? toneOf(status) : 'unknown',
      text: [{ code: status.queue.name }, `${placeOf(status.queue)} ${summaryOf(status)}.`],
      details: status.queue.depth === null ? [] : [backlogText(status.queue)],
    }),
  );
  const alarm = troubles.find(({ tone }) => tone === 'problem');
  const lead =
    silent.length > 0 ? `${formatList(silent)} cannot be seen now: the broker is not answering.` : alarm?.text;
  const queues = queuesSentence(statuses.filter(isLive), 'glob' in about ? about.glob : undefined, survey.unread);
  const more = worthListing.length - listed.length;
  const blocks: Block[] = [
    ...failureBlocks(survey, context),
    ...(lead && statuses.some(isLive) ? [{ kind: 'text' as const, text: queues }] : []),
    ...troubles.filter(({ text }) => text !== lead).map(({ tone, text }): Block => ({ kind: 'text', tone, text })),
    ...(statuses.length === 0 && silent.length === 0
      ? [{ kind: 'text' as const, text: `Its user may have no permissions in the vhost. ${HOW_TO_SEE_A_VHOST}` }]
      : []),
    ...(clusters.length > 0 && statuses.length > 0 ? [totals(statuses, clusters)] : []),
    ...(items.length > 0 ? [{ kind: 'list' as const, items }] : []),
    ...note(more, `And ${plural(more, 'more queue')}, none worse than these.`),
    ...note(
      newborn.length,
      `No statistics yet for ${formatList(newborn.map(({ queue }) => queue.name))}: a new queue has none for about 10 s.`,
    ),
    ...unreadNote(survey),
  ];
  const doubts: Tone[] = silent.length > 0 || statuses.length === 0 ? ['unknown'] : [];
  const place = {
    cluster: context.clusters.length === 1 ? context.clusters[0]?.name : undefined,
    vhost: context.vhost,
  };
  const troubled = clusters.find((one) => nodeTroubles(one, false).some(({ tone }) => tone === 'problem'));
  return {
    tone: worstTone([...doubts, ...troubles.map(({ tone }) => tone), ...statuses.filter(isLive).map(toneOf)]),
    headline: lead ?? queues,
    blocks,
    buttons: [
      ...(troubled
        ? [{ label: 'Look at the cluster', verb: 'cluster', args: writeArgs([], { cluster: troubled.cluster }) }]
        : []),
      ...nextSteps(listed),
      { label: 'Refresh', verb: 'status', args: writeArgs('glob' in about ? [about.glob] : [], place) },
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

function queuesSentence(statuses: QueueStatus[], glob: string | undefined, unread: number): Span[] {
  const [worst] = statuses;
  if (!worst) return ['The bot sees no queues.'];
  const all: Span[] = glob
    ? [`${plural(statuses.length, 'queue')} matching `, { code: glob }]
    : [plural(statuses.length, 'queue')];
  const name = { code: worst.queue.name };
  if (statuses.length === 1) return [name, ` ${summaryOf(worst)}.`];
  const tone = toneOf(worst);
  const alike = statuses.filter((status) => toneOf(status) === tone).length;
  const [is, needs] = alike === 1 ? ['is', 'needs'] : ['are', 'need'];
  const verdicts: Partial<Record<Tone, string>> = {
    problem: `${is} in breach`,
    unknown: 'cannot be judged',
    warning: `${needs} a look`,
  };
  if (verdicts[tone])
    return [`${formatCount(alike)} of `, ...all, ` ${verdicts[tone]}. `, name, ` ${summaryOf(worst)}.`];
  const watched = statuses.filter(({ judgement }) => judgement && judgement.basis !== 'nothing').length;
  if (!worst.queue.depth || worst.queue.type === 'stream') return ['Nothing is waiting in the ', ...all, '.'];
  const oldest: Span[] = [
    `the oldest message${unread > 0 || statuses.some(({ queue, age }) => queue.type !== 'stream' && age.high === null) ? ' known' : ''} is in `,
    name,
    `: ${ageText(worst.age)}.`,
  ];
  if (watched === 0) return ['Of ', ...all, ', none with an SLO, ', ...oldest];
  return [
    watched === statuses.length
      ? 'No SLO is breached. Of '
      : `No SLO is breached (${formatCount(statuses.length - watched)} have none). Of `,
    ...all,
    ', ',
    ...oldest,
  ];
}

function nodeTroubles({ cluster, nodes }: ClusterNodes, namesCluster: boolean): Trouble[] {
  const where = namesCluster ? ` of ${cluster}` : '';
  if (!nodes.ok) return [{ tone: 'warning', text: `Alarms and nodes${where} were not checked. ${nodes.reason}` }];
  return nodes.value.flatMap(({ name, state, alarms, partitions }): Trouble[] => {
    const node = `node ${name}${where}`;
    if (state !== 'running') return [{ tone: 'problem', text: `The ${node} is ${state}.` }];
    const cutOff: Trouble[] =
      partitions.length > 0
        ? [{ tone: 'problem', text: `The ${node} is cut off from ${formatList(partitions)}.` }]
        : [];
    if (alarms === null)
      return [...cutOff, { tone: 'warning', text: `The broker does not show whether the ${node} has an alarm.` }];
    return [
      ...alarms.map(
        (alarm): Trouble => ({ tone: 'problem', text: `A ${alarm} alarm on the ${node} is blocking every publisher.` }),
      ),
      ...cutOff,
    ];
  });
}

function totals(statuses: QueueStatus[], clusters: ClusterNodes[]): Block {
  const queues = statuses.map(({ queue }) => queue).filter(({ type }) => type !== 'stream');
  const total = (part: 'ready' | 'unacked' | 'consumers'): string => {
    const known = queues.flatMap((queue) => queue[part] ?? []);
    if (known.length === 0 && queues.length > 0) return formatCount(null);
    return (
      (known.length < queues.length ? 'at least ' : '') + formatCount(known.reduce((sum, count) => sum + count, 0))
    );
  };
  const nodes = clusters.flatMap((one) => (one.nodes.ok ? one.nodes.value : []));
  const isComplete = clusters.every((one) => one.nodes.ok);
  const alarms = [...new Set(nodes.flatMap((node) => node.alarms ?? []))];
  const noAlarm = isComplete && nodes.every((node) => node.alarms || node.state !== 'running') ? 'none' : 'unknown';
  return {
    kind: 'facts',
    facts: [
      {
        label: 'Nodes running',
        value: isComplete ? `${nodes.filter(({ state }) => state === 'running').length} of ${nodes.length}` : 'unknown',
      },
      { label: 'Alarms', value: alarms.length > 0 ? formatList(alarms) : noAlarm },
      { label: 'Queues', value: formatCount(statuses.length) },
      { label: 'Ready', value: total('ready') },
      { label: 'Unacked', value: total('unacked') },
      { label: 'Consumers', value: total('consumers') },
    ],
  };
}

function clusterData({ cluster, nodes }: ClusterNodes): Record<string, unknown> {
  return { cluster, nodes: nodes.ok ? nodes.value.map(({ name, state, alarms }) => ({ name, state, alarms })) : null };
}
