import { z } from 'zod';
import { DAY_MS } from '../../common/duration';
import { RECORD_DAYS } from '../../config/slos';
import type { Collection } from '../../store/store';
import { subjectKey } from '../life-cycle/incident';

const entrySchema = z.object({
  /** Stands for the queue in the attainment records. */
  id: z.number(),
  vhost: z.string(),
  name: z.string(),
  since: z.number(),
  /** Exclusive, auto-delete or expiring: it is meant to go away. */
  isTemporary: z.literal(true).optional(),
  missingSince: z.number().optional(),
  /** Its disappearance has been dealt with, so it is no new trouble. */
  isReported: z.literal(true).optional(),
});

export type RosterEntry = z.output<typeof entrySchema>;

const storedRosterSchema = z.object({ nextId: z.number(), entries: z.array(entrySchema) });

type StoredRoster = z.output<typeof storedRosterSchema>;

/** By cluster. */
export const rosters: Collection<StoredRoster> = {
  name: 'watched-queues',
  schema: storedRosterSchema,
  keepForMs: RECORD_DAYS * DAY_MS,
};

/** A queue that is declared again within this long keeps its attainment. */
const REMEMBER_MISSING_MS = DAY_MS;

/** The queues that rules watch on one cluster. It is stored, so a queue that goes while the bot restarts is missed too. */
export class Roster {
  readonly entries: Map<string, RosterEntry>;
  private nextId: number;
  private savedAt: number | null = null;

  constructor({ nextId, entries }: StoredRoster = { nextId: 0, entries: [] }) {
    this.nextId = nextId;
    this.entries = new Map(entries.map((entry) => [subjectKey({ kind: 'queue', ...entry }), entry]));
  }

  markPresent(key: string, queue: Pick<RosterEntry, 'vhost' | 'name'>, isTemporary: boolean, now: number): void {
    const known = this.entries.get(key);
    if (known && known.missingSince === undefined && (known.isTemporary ?? false) === isTemporary) return;
    const { id, since } = known ?? { id: this.nextId++, since: now };
    this.set(key, { id, vhost: queue.vhost, name: queue.name, since, isTemporary: isTemporary || undefined });
  }

  markMissing(key: string, now: number): void {
    const known = this.entries.get(key);
    if (!known) return;
    if (known.isTemporary || now - (known.missingSince ?? now) > REMEMBER_MISSING_MS) this.forget(key);
    else if (known.missingSince === undefined) this.set(key, { ...known, missingSince: now });
  }

  markReported(key: string): void {
    const known = this.entries.get(key);
    if (known && !known.isReported) this.set(key, { ...known, isReported: true });
  }

  forget(key: string): void {
    if (this.entries.delete(key)) this.savedAt = null;
  }

  /** Undefined when the stored one is as good. It is written daily regardless, to renew its retention. */
  toSave(now: number): StoredRoster | undefined {
    if (this.savedAt !== null && now - this.savedAt < DAY_MS) return undefined;
    return { nextId: this.nextId, entries: [...this.entries.values()] };
  }

  markSaved(now: number): void {
    this.savedAt = now;
  }

  private set(key: string, entry: RosterEntry): void {
    this.entries.set(key, entry);
    this.savedAt = null;
  }
}
