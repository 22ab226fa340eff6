import { z } from 'zod';
import { durationSchema, SECOND_MS } from '../../common/duration';
import { BotError, refusal } from '../../common/errors';
import { globMatcher, hasTooManyStars } from '../../common/names';
import type { Config } from '../../config/schema';
import type { Bot } from '../../context/bot';
import { type DeadLetter, FINGERPRINT_LENGTH } from './dead-letter';
import { bySchema, readsPayload } from './group-by';
import { type FailureGroup, GROUP_ID_LENGTH, groupIdReader } from './groups';
import { isOwnHeader } from './headers';
import { kindLabel } from './kind';
import { exportedMessages, KEEP_EXPORTED_DAYS, readListMatcher } from './message-lists';
import type { PayloadRules } from './message-record';

/** Which dead letters are meant. `dlq`, `replay`, `park`, `discard` and `export` all pick them here. */

const someText = z.string().min(1, 'cannot be empty');

function idSchema(length: number): z.ZodString {
  return z
    .string()
    .toLowerCase()
    .regex(new RegExp(`^[\\da-f]{${length}}$`), "needs the id that dlq's buttons give");
}

export const filterOptions = {
  kind: someText.optional().describe('Only those of this task, type or pattern, as `dlq` shows it; a glob is allowed.'),
  origin: someText.optional().describe('Only those that failed in this queue; a glob is allowed.'),
  reason: someText
    .optional()
    .describe('Only those with this reason: rejected, expired, maxlen, delivery_limit or error.'),
  exception: someText.optional().describe('Only those with this exception, as `dlq` shows it.'),
  match: someText.optional().describe('Only those with this text in the body, a header, or an id.'),
  since: durationSchema.optional().describe('Only those that failed within this time, such as 2h.'),
  by: bySchema.optional().describe('Group by `header.<name>` or `body.<path>`, in place of kind and cause.'),
  group: idSchema(GROUP_ID_LENGTH).optional().describe("Only this group. A group's buttons give it."),
  message: idSchema(FINGERPRINT_LENGTH).optional().describe("Only this message. A message's buttons give it."),
  exported: someText.optional().describe("Only those in the file of this export. An export's buttons give its id."),
};

export const countSchema = z
  .string()
  .transform((written) => (/^\d[\d,_]*$/.test(written) ? Number(written.replace(/[,_]/g, '')) : 0))
  .refine((count) => count >= 1 && Number.isSafeInteger(count), 'needs a whole number above zero');

export type FilterArgs = z.output<z.ZodObject<typeof filterOptions>>;

export const filterSchema = z.object({
  kind: z.string().optional(),
  origin: z.string().optional(),
  reason: z.string().optional(),
  exception: z.string().optional(),
  match: z.string().optional(),
  sinceAt: z.number().optional(),
  /** What `group` is a group by. */
  by: z.string().optional(),
  group: z.string().optional(),
  message: z.string().optional(),
  exported: z.string().optional(),
});

export type Filter = z.output<typeof filterSchema>;

export function filterOf(args: FilterArgs, now: number): Filter {
  const { kind, origin, reason, exception, match, since, by, group, message, exported } = args;
  const sinceAt = since === undefined ? undefined : now - since * SECOND_MS;
  return { kind, origin, reason, exception, match, sinceAt, by: group && by, group, message, exported };
}

/** For an action. There `by=` alone picks nothing, and someone who typed it meant fewer messages than all. */
export function actionFilterOf(args: FilterArgs, queue: string, config: Config, now: number): Filter {
  if (args.by !== undefined && args.group === undefined) {
    throw new BotError('bad-input', "by= only groups. Ask dlq for the groups, and press a group's button.");
  }
  if (readsPayload(args.by)) requirePayloads(config, queue);
  return filterOf(args, now);
}

/** The same filter, as options for a button. */
export function filterArgsOf(args: FilterArgs): Record<string, string | undefined> {
  const { kind, origin, reason, exception, match, since, by, group, message, exported } = args;
  return {
    kind,
    origin,
    reason,
    exception,
    match,
    since: since === undefined ? since : `${since}s`,
    by,
    group,
    message,
    exported,
  };
}

export function isFiltered(filter: Filter): boolean {
  return Object.values(filter).some((value) => value !== undefined);
}

/** Such as `, only those with origin=orders`, for a plan's summary. */
export function describeFilter(filter: Filter): string {
  return isFiltered(filter) ? `, only those with ${filterWords(filter)}` : '';
}

export function filterWords({ sinceAt, ...rest }: Filter): string {
  const since =
    sinceAt === undefined ? undefined : `${new Date(sinceAt).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
  const parts = Object.entries({ ...rest, since }).filter(([, value]) => value !== undefined);
  return parts.map(([key, value]) => `${key}=${value}`).join(' ');
}

export function payloadRulesFor({ actions }: Config, queue: string): PayloadRules {
  const { show = [], redact = [] } = actions?.payloads ?? {};
  return { mayShow: show.some((glob) => globMatcher(glob)(queue)), redact };
}

export function requirePayloads(config: Config, queue: string): void {
  if (payloadRulesFor(config, queue).mayShow) return;
  throw new BotError('not-allowed', `Payloads of ${queue} are hidden. List it under actions.payloads.show.`);
}

export function originMatcher({ origin }: Filter): (queue: string | undefined) => boolean {
  if (origin === undefined) return () => true;
  const matches = globMatcher(origin);
  return (queue) => queue !== undefined && (queue === origin || matches(queue));
}

function causeMatcher(filter: Filter): (cause: { origin?: string; reason: string }) => boolean {
  const isOrigin = originMatcher(filter);
  const plain = (reason: string): string => reason.toLowerCase().replaceAll('-', '_');
  const wanted = filter.reason === undefined ? undefined : plain(filter.reason);
  return ({ origin, reason }) => isOrigin(origin) && (wanted === undefined || plain(reason) === wanted);
}

/** It is given the kind as `dlq` shows it, so that a glob cannot spell out what was redacted. */
function kindMatcher(wanted: string): (label: string | undefined) => boolean {
  const matches = hasTooManyStars(wanted) ? () => false : globMatcher(wanted);
  return (label) => label !== undefined && (label === wanted || matches(label));
}

export type LetterMatcher = (letter: DeadLetter) => boolean;

/** For one pass over a queue. */
export async function readMatcher({ config, store }: Bot, queue: string, filter: Filter): Promise<LetterMatcher> {
  const { exported, ...rest } = filter;
  const matches = filterMatcher(rest, payloadRulesFor(config, queue).redact);
  if (exported === undefined) return matches;
  const wasExported = await readListMatcher(store, exportedMessages, exported);
  if (wasExported) return (letter) => matches(letter) && wasExported(letter);
  throw refusal(
    `The bot does not know which messages the export ${exported} held. It keeps that for ${KEEP_EXPORTED_DAYS} days.`,
    'Export them again.',
  );
}

export function filterMatcher(filter: Filter & { exported?: never }, redact: string[]): LetterMatcher {
  const { kind, exception, match, sinceAt, by, group, message } = filter;
  const isCause = causeMatcher(filter);
  const isKind = kind === undefined ? undefined : kindMatcher(kind);
  const mentions = match === undefined ? undefined : textMatcher(match);
  const groupOf = groupIdReader({ by, redact });
  return (letter) =>
    isCause(letter.cause) &&
    (sinceAt === undefined || (letter.cause.failedAt ?? 0) >= sinceAt) &&
    (!isKind || letter.kind === kind || isKind(letter.kind && kindLabel(letter.kind))) &&
    (!mentions || mentions(letter)) &&
    (exception === undefined || letter.exception === exception) &&
    (group === undefined || groupOf(letter) === group) &&
    (message === undefined || letter.fingerprint === message);
}

/** The part of a filter that only a message can answer, and a group cannot. */
export function messageLevelOf({ match, sinceAt, by, group, message, exported }: Filter): Filter {
  return { match, sinceAt, by, group: by && group, message, exported };
}

/** The rest of the filter. */
export function groupMatcher(filter: Filter): (group: FailureGroup) => boolean {
  const isCause = causeMatcher(filter);
  const isKind = filter.kind === undefined ? () => true : kindMatcher(filter.kind);
  return (group) =>
    isCause(group) &&
    isKind(group.kind) &&
    (filter.exception ?? group.exception) === group.exception &&
    (filter.by !== undefined || (filter.group ?? group.id) === group.id);
}

function textMatcher(text: string): LetterMatcher {
  const wanted = text.toLowerCase();
  // Python writes JSON in ASCII, so `Müller` is there as `M\u00fcller`.
  const escaped = JSON.stringify(text)
    .slice(1, -1)
    .replace(/[\u0080-\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const spellings = [...new Set([text, escaped])].map((spelling) => Buffer.from(spelling));
  return ({ properties, payload }) => {
    if (spellings.some((spelling) => payload.bytes.includes(spelling))) return true;
    const ids = [properties.text('messageId'), properties.text('correlationId'), properties.text('type')];
    // A run's id is random, and would match a short text by chance.
    const names = properties.headerNames().filter((name) => !isOwnHeader(name) || !/-(?:id|by)$/.test(name));
    return [...ids, ...names.map((name) => properties.headerText(name))].some((value) =>
      value?.toLowerCase().includes(wanted),
    );
  };
}
