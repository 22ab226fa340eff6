import type { QueueDetail } from '../model/queue';

export function meanSize({ bytes, ready, unacked }: QueueDetail): number | null {
  const count = (ready ?? 0) + (unacked ?? 0);
  return bytes && count > 0 ? bytes / count : null;
}

/** Below this, size costs less than the rest of handling a message, whatever it was before. */
export const SIZE_THAT_MATTERS = 2048;
