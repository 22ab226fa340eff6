import { formatList, plural } from '../common/format';
import type { Fault } from '../diagnosis/checks/topology/topology-check';
import { sum } from '../model/series';
import { code, codeList, phrase } from '../report/phrase';
import type { Block, ListItem, Report, Span, Text, Tone } from '../report/report';
import { plainText } from '../report/text';
import { isBuiltIn, type Topology } from '../topology/topology';
import { type LikeFaults, type Lint, type PlacedFault, SEVERITIES } from './lint';

interface LintOptions {
  /** Such as `the vhost shop`. */
  subject: string;
  /** The mildest severity that gives a failing exit code. */
  failOn: Fault['severity'];
  /** Spells out every fault, not just the first few of each kind. */
  all: boolean;
}

const TONES: Record<Fault['severity'], Tone> = { error: 'problem', warning: 'warning', note: 'info' };
const MOST_SPELLED_OUT = 3;
const MOST_NAMED = 8;

export function lintReport({ scenes, groups, gaps }: Lint, options: LintOptions): Report {
  const faults = groups.flat();
  const counts = SEVERITIES.map((severity) => ({
    severity,
    count: faults.filter((it) => it.severity === severity).length,
  }));
  const size = sizeOf(scenes);
  const checked = [
    plural(size.queues, 'queue'),
    plural(size.exchanges, 'exchange'),
    plural(size.bindings, 'binding'),
    plural(size.policies, 'policy', 'policies'),
  ];
  const live = scenes.some(({ isFromFile }) => isFromFile)
    ? ' The checks of traffic, nodes and links need a broker.'
    : '';
  const placeOf = (fault: PlacedFault): Span[] => (scenes.length > 1 ? phrase` (${describePlace(fault, scenes)})` : []);
  const blocks: Block[] = [];
  if (groups.length > 0)
    blocks.push({ kind: 'list', items: groups.map((group) => itemOf(group, options.all, placeOf)) });
  if (gaps.length > 0) {
    blocks.push(
      { kind: 'heading', text: 'Not checked' },
      { kind: 'list', items: gaps.map((text) => ({ text, tone: 'unknown' })) },
    );
  }
  const [worst] = faults;
  const fails = worst && SEVERITIES.indexOf(worst.severity) <= SEVERITIES.indexOf(options.failOn);
  const found = formatList(
    counts.filter(({ count }) => count > 0).map(({ severity, count }) => plural(count, severity)),
  );
  const isSound = !worst || worst.severity === 'note';
  const butFor = gaps.length > 0 ? ', but a part was not checked' : '';
  return {
    tone: fails ? 'problem' : isSound && gaps.length === 0 ? 'ok' : 'warning',
    headline: isSound
      ? `No faults in ${options.subject}${butFor}.${worst ? ` ${found} below.` : ''}`
      : phrase`${found} in ${options.subject}. ${faults.length > 1 ? 'The worst: ' : ''}${worst.summary}`,
    blocks: [
      ...blocks,
      { kind: 'note', text: `Checked ${formatList(checked)} in ${plural(scenes.length, 'vhost')}.${live}` },
    ],
    data: {
      findings: faults.filter(({ severity }) => severity !== 'note').map(dataOf),
      notes: faults.filter(({ severity }) => severity === 'note').map(dataOf),
      notChecked: gaps,
      checked: size,
    },
  };
}

function sizeOf(scenes: Lint['scenes']): Record<'queues' | 'exchanges' | 'bindings' | 'policies', number> {
  const count = (parts: (topology: Topology) => unknown[]): number =>
    sum(scenes.map(({ topology }) => parts(topology).length));
  return {
    queues: count(({ queues }) => queues),
    exchanges: count(({ exchanges }) => exchanges.filter(({ name }) => !isBuiltIn(name))),
    bindings: count(({ bindings }) => bindings),
    policies: count(({ policies }) => policies),
  };
}

export function isAbridged({ groups }: Lint): boolean {
  return groups.some(({ length }) => length > MOST_SPELLED_OUT);
}

function describePlace({ scene }: PlacedFault, scenes: Lint['scenes']): string {
  const hasClusters = scenes[0]?.cluster !== scenes.at(-1)?.cluster;
  return `vhost ${scene.topology.vhost}${hasClusters ? ` on ${scene.cluster}` : ''}`;
}

function itemOf(group: LikeFaults, all: boolean, placeOf: (fault: PlacedFault) => Span[]): ListItem {
  const [first] = group;
  const shown = all ? group : group.slice(0, MOST_SPELLED_OUT);
  const rest = group.slice(shown.length).map(({ subject }) => subject);
  const hasOneFix = shown.every(({ fix }) => plainText(fix) === plainText(first.fix));
  const fixOf = ({ fix }: Fault): Text => [{ strong: 'Fix:' }, ' ', ...fix];
  const details = shown.flatMap((fault, at) => [
    [...fault.summary, ...placeOf(fault)],
    ...(at === 0 ? (fault.evidence?.() ?? []) : []),
    ...(hasOneFix ? [] : [fixOf(fault)]),
  ]);
  const more =
    rest.length > 0 ? [phrase`And ${plural(rest.length, 'other')}: ${codeList([...new Set(rest)], MOST_NAMED)}.`] : [];
  const times = group.length > 1 ? ` (${plural(group.length, 'time')})` : '';
  return {
    tone: TONES[first.severity],
    text: phrase`${first.severity === 'note' ? 'Note: ' : ''}${{ strong: first.title }}${times} ${code(first.id)}`,
    details: [...details, ...more, ...(hasOneFix ? [fixOf(first)] : [])],
  };
}

function dataOf({ id, severity, scene, subject, summary, fix }: PlacedFault): object {
  const { cluster, topology } = scene;
  return { id, severity, cluster, vhost: topology.vhost, subject, summary: plainText(summary), fix: plainText(fix) };
}
