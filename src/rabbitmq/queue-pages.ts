import { z } from 'zod';
import { HOUR_MS } from '../common/duration';
import { hasCode, hasStatus } from '../common/errors';
import type { ClusterSettings } from '../config/clusters';
import type { Cluster } from './cluster';
import type { Reply } from './management-api';
import { QUEUE_COLUMNS } from './queue-fields';

/** The most that the broker allows. */
const PAGE_SIZE = 500;
/** Paging costs the broker three times as much, so the whole list gets another try after this long. */
const KEEP_PAGING_MS = HOUR_MS;

const itemsSchema = z.custom<unknown[]>(Array.isArray);
const pageSchema = z.object({ items: itemsSchema, page_count: z.number(), filtered_count: z.number().optional() });
/** The second key gives depths even where statistics are switched off. */
const query = { columns: QUEUE_COLUMNS, enable_queue_totals: true };
const pagingUntil = new WeakMap<ClusterSettings, number>();

/** The unparsed queues at this path: in one reply, or in pages where the broker cannot give one. A queue may repeat. */
export async function fetchQueuePages(cluster: Cluster, path: string[]): Promise<Reply<unknown[]>[]> {
  if (Date.now() < (pagingUntil.get(cluster.settings) ?? 0)) return scanUntilWhole(cluster, path);
  try {
    return [await cluster.api.get(path, itemsSchema, { query })];
  } catch (error) {
    if (!hasCode(error, 'broker-timeout', 'broker-unreachable', 'broker-reply', 'too-large')) throw error;
    const pages = await scanUntilWhole(cluster, path).catch(() => Promise.reject(error));
    if (pages.length > 1) pagingUntil.set(cluster.settings, Date.now() + KEEP_PAGING_MS);
    return pages;
  }
}

/** A queue that comes or goes during a scan shifts another over a page's edge, where the scan misses it. */
async function scanUntilWhole(cluster: Cluster, path: string[]): Promise<Reply<unknown[]>[]> {
  const first = await scan(cluster, path, false);
  return first.hasShifted ? [...first.pages, ...(await scan(cluster, path, true)).pages] : first.pages;
}

async function scan(
  { api }: Cluster,
  path: string[],
  isRescan: boolean,
): Promise<{ pages: Reply<unknown[]>[]; hasShifted: boolean }> {
  const pages: Reply<unknown[]>[] = [];
  const totals = new Set<number | undefined>();
  for (let page = 1, pageCount = 1; page <= pageCount; page++) {
    try {
      const options = { query: { ...query, page, page_size: PAGE_SIZE }, ...(isRescan && { fresh: true }) };
      const { value, at } = await api.get(path, pageSchema, options);
      pages.push({ value: value.items, at });
      totals.add(value.filtered_count);
      pageCount = value.page_count;
    } catch (error) {
      const isPastTheEnd = page > 1 && hasStatus(error, 400);
      if (!isPastTheEnd) throw error;
      return { pages, hasShifted: true };
    }
  }
  return { pages, hasShifted: totals.size > 1 };
}
