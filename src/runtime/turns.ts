import { setImmediate as breathe } from 'node:timers/promises';

/** Slack's requests wait for no longer than this. */
const WORK_AT_ONCE_MS = 8;
/** Reading the clock costs as much as a small item. */
const ITEMS_BETWEEN_LOOKS = 16;

/** Works through thousands of items without holding up the event loop. */
export async function inTurns<Item>(items: Iterable<Item>, work: (item: Item) => void): Promise<void> {
  let turnEndsAt = 0;
  let done = 0;
  for (const item of items) {
    if (done++ % ITEMS_BETWEEN_LOOKS === 0 && performance.now() >= turnEndsAt) {
      await breathe();
      turnEndsAt = performance.now() + WORK_AT_ONCE_MS;
    }
    work(item);
  }
}
