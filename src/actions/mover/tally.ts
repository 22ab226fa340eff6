import { formatCount, plural } from '../../common/format';
import type { Block } from '../../report/report';

/** Each completes "12 stayed: …". */
export const STAY_REASONS = {
  filtered: 'outside the filter',
  'no-origin': 'nothing says which queue they failed in',
  wrapped: 'the framework wrapped them or dropped their properties, so they cannot go back as they are',
  'too-often': 'already replayed too often',
  'not-approved': 'their queue is not among the approved destinations',
  'over-count': 'past the approved number',
  unreadable: 'their headers are malformed, or leave no room for ours',
  'only-looking': 'only looked at',
  returned: 'the broker could not route them to their destination',
  refused: 'their destination refused them',
  unconfirmed: 'their destination never confirmed them, and may have a copy',
  doubted: 'their destination changed as they arrived, and may have a copy',
} as const;

export type StayReason = keyof typeof STAY_REASONS;

/** What became of each message that was taken. */
export interface Tally {
  /** By destination: confirmed there, and then acked. */
  moved: Map<string, number>;
  stayed: Map<StayReason, number>;
  /** Confirmed by the destination, but too late to ack: they are in both queues. */
  duplicated: number;
  /** Given back to a queue with a delivery limit, because it would not take them at its tail. */
  requeued: number;
}

export function emptyTally(): Tally {
  return { moved: new Map(), stayed: new Map(), duplicated: 0, requeued: 0 };
}

export function addTo<Key>(counts: Map<Key, number>, key: Key, more = 1): void {
  counts.set(key, (counts.get(key) ?? 0) + more);
}

export function totalOf(counts: Map<unknown, number>): number {
  let total = 0;
  for (const count of counts.values()) total += count;
  return total;
}

/** Lines that add up to the `total` that the queue held when the run began. */
export function accountFor(
  { moved, stayed, duplicated, requeued }: Tally,
  total: number,
  verb: string,
  ranDry = false,
): Block {
  const untouched = total - totalOf(moved) - totalOf(stayed);
  const rest = ranDry ? 'were gone by then: expired, or taken by someone else' : 'not reached, and left as they were';
  const lines = [
    ...[...moved].map(([queue, count]) => [`${formatCount(count)} ${verb} to `, { code: queue }]),
    ...[...stayed]
      .filter(([, count]) => count > 0)
      .map(([reason, count]) => `${formatCount(count)} stayed: ${STAY_REASONS[reason]}`),
    ...(untouched > 0 ? [`${formatCount(untouched)} ${rest}`] : []),
  ];
  const cautions = [
    duplicated > 0 && `${plural(duplicated, 'message')} arrived but could not be removed here, and will be duplicates`,
    requeued > 0 &&
      `${plural(requeued, 'message')} had to be requeued, which counts towards the delivery limit: any that was on its last delivery is dropped or dead-lettered`,
  ];
  return {
    kind: 'list',
    items: [
      ...lines.map((text) => ({ text })),
      ...cautions.flatMap((text) => (text ? [{ text, tone: 'warning' as const }] : [])),
    ],
  };
}
