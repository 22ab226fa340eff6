import { formatCount, plural } from '../common/format';
import { code, phrase } from '../report/phrase';
import type { Block, Report, Span } from '../report/report';
import { KEEP_SNAPSHOTS_DAYS, type Snapshot, type SnapshotSummary, snapshotButton } from './snapshots';

const MOST_LISTED = 10;

/** `notSaved` is why the store did not take it. */
export function snapshotReport(snapshot: Snapshot, notSaved?: string): Report {
  const { id, at, counts, notRead, attachment } = snapshot;
  const gaps = Object.entries(notRead).map(
    ([part, reason]): Block => ({ kind: 'text', tone: 'unknown', text: `Without the ${part}: ${reason}` }),
  );
  const kept = notSaved
    ? `The attached file is the only copy. ${notSaved}`
    : phrase`Kept for up to ${String(KEEP_SNAPSHOTS_DAYS)} days: ${code(`snapshot id=${id}`)} attaches it again.`;
  const holds = Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([part, count]) => describeCount(count, part.replace('_', ' ')));
  return {
    tone: gaps.length > 0 || notSaved ? 'warning' : 'ok',
    headline: phrase`${gaps.length > 0 ? 'A partial snapshot' : 'A snapshot'} of ${subjectOf(snapshot)} is ${notSaved ? '' : 'saved and '}attached.`,
    blocks: [
      { kind: 'text', text: `It holds ${holds.join(', ') || 'nothing'}, and no messages, passwords or tokens.` },
      ...gaps,
      { kind: 'note', text: kept },
    ],
    attachment,
    asOf: at,
    data: { id, counts, notRead },
  };
}

export function savedSnapshotsReport(saved: SnapshotSummary[]): Report {
  const blocks = saved.slice(0, MOST_LISTED).map(
    (summary): Block => ({
      kind: 'text',
      text: phrase`${{ time: summary.at }}: ${subjectOf(summary)}`,
      button: snapshotButton('Attach', summary),
    }),
  );
  const more = saved.length > MOST_LISTED ? ` These are the newest ${MOST_LISTED}; name a queue to see others.` : '';
  return {
    tone: 'info',
    headline: `Saved snapshots: ${formatCount(saved.length)}.${more}`,
    blocks,
    data: { snapshots: saved },
  };
}

function subjectOf({ cluster, vhost, queue }: SnapshotSummary): Span[] {
  if (queue !== undefined) return phrase`${code(queue)} in the vhost ${code(vhost ?? '')}`;
  return vhost === undefined ? phrase`the cluster ${code(cluster)}` : phrase`the vhost ${code(vhost)}`;
}

function describeCount(count: number, nouns: string): string {
  return plural(count, nouns.replace(/ies$/, 'y').replace(/s$/, ''), nouns);
}
