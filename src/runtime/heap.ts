import { setFlagsFromString } from 'node:v8';

/**
 * On a large machine V8 lets the heap reach four times its live size before it collects. Each sweep replaces every
 * queue's record, so at 10,000 queues that doubles the bot's memory.
 */
export function collectGarbageSooner(): void {
  setFlagsFromString('--heap-growing-percent=30');
}
