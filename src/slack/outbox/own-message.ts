import type { MessageMetadata } from '@slack/types';
import { MINUTE_MS } from '../../common/duration';
import type { SlackApi } from '../api';
import { digestOf } from '../digest';
import type { Place } from '../send';

/** Slack silently drops metadata whose type holds a dot. */
const EVENT_TYPE = 'rmq_bot_message';
/** How far this machine's clock may be from Slack's. */
const CLOCK_SKEW_MS = 2 * MINUTE_MS;
const PAGE_SIZE = 200;
const MOST_PAGES = 5;

/** Slack has no idempotency key, so each post carries a mark by which it can be found again. */
export function markOf(key: string, digest: string): MessageMetadata {
  return { event_type: EVENT_TYPE, event_payload: { id: digestOf(key), digest } };
}

export async function findOwnMessage(
  { client }: SlackApi,
  { channel, threadTs }: Place,
  key: string,
  since: number,
): Promise<{ ts: string; digest?: string } | undefined> {
  const id = digestOf(key);
  const oldest = String(Math.floor((since - CLOCK_SKEW_MS) / 1000));
  let cursor: string | undefined;
  for (let page = 0; page < MOST_PAGES && (page === 0 || cursor); page++) {
    const query = { channel, oldest, cursor, limit: PAGE_SIZE, include_all_metadata: true };
    const found = await (threadTs
      ? client.conversations.replies({ ...query, ts: threadTs })
      : client.conversations.history(query));
    for (const { ts, metadata } of found.messages ?? []) {
      const mark = metadata?.event_payload as { id?: string; digest?: string } | undefined;
      if (ts && metadata?.event_type === EVENT_TYPE && mark?.id === id) return { ts, digest: mark.digest };
    }
    cursor = found.response_metadata?.next_cursor;
  }
  return undefined;
}
