import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';

/**
 * `background` work takes few of the slots, so people are answered during a sweep.
 * `vital` takes none: it is for the one request that names a frozen node while every other hangs.
 */
export type Priority = 'background' | 'normal' | 'vital';

const MAX_AT_ONCE = 8;
const MAX_IN_BACKGROUND = 3;

/** All that the bot may ask of one cluster: so many requests at once, and so many a second. */
export class RequestBudget {
  private readonly slots = pLimit(MAX_AT_ONCE);
  private readonly backgroundSlots = pLimit(MAX_IN_BACKGROUND);
  private spentUntil = Number.NEGATIVE_INFINITY;

  constructor(private readonly perSecond: number) {}

  spend<T>(priority: Priority, request: () => Promise<T>): Promise<T> {
    if (priority === 'background') return this.backgroundSlots(() => this.spend('normal', request));
    if (priority === 'normal') return this.slots(() => this.spend('vital', request));
    return this.nextTurn().then(request);
  }

  /** One second's worth may go in a burst. */
  private async nextTurn(): Promise<void> {
    const now = performance.now();
    const turnAt = Math.max(this.spentUntil, now - 1000);
    this.spentUntil = turnAt + 1000 / this.perSecond;
    if (turnAt > now) await delay(turnAt - now);
  }
}
