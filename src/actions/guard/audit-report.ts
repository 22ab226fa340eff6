import { plural, truncate } from '../../common/format';
import type { ListItem, Report, Span, Tone } from '../../report/report';
import { type AuditEntry, auditLog } from '../../store/audit';
import type { Store } from '../../store/store';

const PAGE = 500;
/** A search that finds little ends here, and offers to go on. */
const MOST_SEARCHED = 10_000;
const MOST_SUMMARY_CHARACTERS = 300;

const TONES: Record<string, Tone> = {
  refused: 'warning',
  stopped: 'warning',
  failed: 'problem',
  interrupted: 'problem',
};

interface AuditPage {
  entries: AuditEntry[];
  /** Where the next page starts, if there may be one. */
  older?: string;
}

/** Newest first. */
export async function searchAudit(
  store: Store,
  wanted: (entry: AuditEntry) => boolean,
  { count, before }: { count: number; before?: string },
): Promise<AuditPage> {
  const entries: AuditEntry[] = [];
  let after = before;
  for (let searched = 0; searched < MOST_SEARCHED; searched += PAGE) {
    const page = await store.list(auditLog, { reverse: true, after, limit: PAGE });
    for (const { key, value } of page) {
      if (wanted(value)) {
        if (entries.length === count) return { entries, older: after };
        entries.push(value);
      }
      after = key;
    }
    if (page.length < PAGE) return { entries };
  }
  return { entries, older: after };
}

export function auditReport({ entries, older }: AuditPage): Report {
  if (entries.length === 0) {
    return { tone: 'info', headline: older ? 'No recent audit record matches.' : 'No audit record matches.' };
  }
  const alone = new Set(entries.filter(({ breakGlass }) => breakGlass).map(({ planId }) => planId)).size;
  const flagged = alone > 0 ? ` ${plural(alone, 'action')} used break-glass.` : '';
  return {
    tone: alone > 0 ? 'warning' : 'info',
    headline: `${plural(entries.length, 'audit record')}, newest first.${flagged}`,
    blocks: [{ kind: 'list', items: entries.map(itemOf) }],
  };
}

function itemOf({
  at,
  userId,
  action,
  event,
  summary,
  cluster,
  vhost,
  queue,
  planId,
  breakGlass,
}: AuditEntry): ListItem {
  const unnamed = queue && !summary.includes(queue) && `queue ${queue}`;
  const who: Span[] = userId === null ? [] : [event === 'refused' ? ' for ' : ' by ', { mention: userId }];
  const where = [unnamed, cluster, vhost && `vhost ${vhost}`, planId && `plan ${planId}`].filter(Boolean).join(', ');
  const what = truncate(summary.replaceAll('\n', ' '), MOST_SUMMARY_CHARACTERS);
  return {
    // Items with and without a tone are indented differently, which would hide where each record starts.
    tone: breakGlass ? 'warning' : (TONES[event] ?? 'info'),
    text: [{ time: at }, ' ', { strong: `${action} ${event}` }, ...who, breakGlass ? ' (BREAK-GLASS)' : ''],
    details: [where ? `${what} (${where})` : what],
  };
}
