import { hash } from 'node:crypto';
import { z } from 'zod';
import { SECOND_MS } from '../../common/duration';
import { isTime } from '../../report/text';
import type { DeadLetter } from './dead-letter';
import { fieldReader } from './group-by';
import { kindLabel } from './kind';

export const groupSchema = z.object({
  /** For `group=`, which picks exactly this group. */
  id: z.string().optional(),
  kind: z.string().optional(),
  /** Under `by=`: the redacted value. Then the other fields are set only where the whole group shares them. */
  value: z.string().optional(),
  origin: z.string().optional(),
  reason: z.string(),
  exception: z.string().optional(),
  framework: z.string().optional(),
  isWrapped: z.boolean(),
  count: z.number(),
  firstAt: z.number().optional(),
  lastAt: z.number().optional(),
});

export type FailureGroup = z.output<typeof groupSchema>;

interface Grouping {
  by?: string;
  redact: string[];
}

export const GROUP_ID_LENGTH = 10;
/** Messages of any further group are only counted, so that a read of any queue takes bounded memory. */
export const MAX_GROUPS = 2000;
export const MIXED = 'mixed';
const MAX_REASON_LENGTH = 60;
const MAX_BUCKETS = 128;

/** Gives the id of the group that a message is in. */
export function groupIdReader({ by, redact }: Grouping): (letter: DeadLetter) => string {
  const fieldOf = by === undefined ? undefined : fieldReader(by, redact);
  return (letter) => {
    const { origin, reason } = letter.cause;
    const key = fieldOf ? [fieldOf(letter).key] : [origin, reason, letter.exception, letter.isWrapped, letter.kind];
    return hash('sha256', JSON.stringify(key)).slice(0, GROUP_ID_LENGTH);
  };
}

/** When a group's messages failed. Its buckets double in width whenever there are too many. */
class FailureTimes {
  private widthMs = SECOND_MS;
  private counts = new Map<number, number>();

  add(at: number): void {
    const start = at - (at % this.widthMs);
    this.counts.set(start, (this.counts.get(start) ?? 0) + 1);
    while (this.counts.size > MAX_BUCKETS) {
      this.widthMs *= 2;
      const merged = new Map<number, number>();
      for (const [narrow, count] of this.counts) {
        const wide = narrow - (narrow % this.widthMs);
        merged.set(wide, (merged.get(wide) ?? 0) + count);
      }
      this.counts = merged;
    }
  }

  spread(from: number, to: number, cells: number): number[] {
    const spread = new Array<number>(cells).fill(0);
    for (const [start, count] of this.counts) {
      const cell = Math.min(cells - 1, Math.max(0, Math.floor(((start - from) / (to - from)) * cells)));
      spread[cell] = (spread[cell] ?? 0) + count;
    }
    return spread;
  }
}

/** Counts dead letters by kind, origin, reason and exception, or by one field. It keeps no message. */
export class GroupCounter {
  /** Messages in groups past `MAX_GROUPS`. */
  ungrouped = 0;
  private readonly entries = new Map<string, { group: FailureGroup; times: FailureTimes }>();
  private readonly idOf: (letter: DeadLetter) => string;

  constructor(private readonly grouping: Grouping) {
    this.idOf = groupIdReader(grouping);
  }

  /** The largest first. */
  get groups(): FailureGroup[] {
    return [...this.entries.values()].map(({ group }) => group).sort((a, b) => b.count - a.count);
  }

  add(letter: DeadLetter): FailureGroup | undefined {
    const id = this.idOf(letter);
    if (!this.entries.has(id) && this.entries.size < MAX_GROUPS) {
      this.entries.set(id, { group: this.newGroup(id, letter), times: new FailureTimes() });
    }
    const entry = this.entries.get(id);
    if (!entry) {
      this.ungrouped++;
      return undefined;
    }
    const { group, times } = entry;
    const { failedAt, origin, reason } = letter.cause;
    group.count++;
    if (group.origin !== origin) group.origin = undefined;
    if (group.reason !== reason.slice(0, MAX_REASON_LENGTH)) group.reason = MIXED;
    if (failedAt !== undefined && isTime(failedAt)) {
      group.firstAt = Math.min(group.firstAt ?? failedAt, failedAt);
      group.lastAt = Math.max(group.lastAt ?? failedAt, failedAt);
      times.add(failedAt);
    }
    return group;
  }

  /** How many of the group failed in each of `cells` equal parts of this time. */
  timeline({ id = '' }: FailureGroup, from: number, to: number, cells: number): number[] {
    return this.entries.get(id)?.times.spread(from, to, cells) ?? [];
  }

  private newGroup(id: string, letter: DeadLetter): FailureGroup {
    const { by, redact } = this.grouping;
    const { origin, reason, framework } = letter.cause;
    const group = { id, origin, reason: reason.slice(0, MAX_REASON_LENGTH), count: 0 };
    if (by !== undefined) return { ...group, value: fieldReader(by, redact)(letter).label(), isWrapped: false };
    const kind = letter.kind && kindLabel(letter.kind);
    return { ...group, kind, exception: letter.exception, framework: framework?.name, isWrapped: letter.isWrapped };
  }
}
