import { createHash } from 'node:crypto';

/** A short stand-in for a value that is too long for where Slack would have to hold it. */
export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 24);
}
