import { REDACTED, redactContentFields } from '../../common/redact';
import { PAYLOAD_HEADERS } from '../../model/frameworks';
import type { DeadLetter } from './dead-letter';
import { MAX_LABEL_LENGTH, UUID } from './excerpts';
import { isDeathHeader } from './headers';
import { kindLabel } from './kind';
import { isHiddenField, redactPayload } from './payload';

/** One message as plain, redacted data: a line of an export, and what Open shows. docs/dead-letters.md lists the fields. */
export interface MessageRecord {
  message: string;
  queue: string;
  kind?: string;
  origin?: string;
  reason: string;
  exception?: string;
  failedAt?: string;
  exchange?: string;
  routingKey: string;
  properties: Record<string, unknown>;
  headers: Record<string, unknown>;
  deaths: DeathRecord[];
  bytes: number;
  bodyFormat?: 'json' | 'text' | 'binary';
  bodyIsCut?: true;
  body?: unknown;
}

export interface DeathRecord {
  queue: string;
  reason: string;
  count?: number;
  at?: string;
}

export interface PayloadRules {
  /** The config allows this queue's payloads to be shown. */
  mayShow: boolean;
  redact: string[];
}

const TEXT_PROPERTIES = [
  'messageId',
  'correlationId',
  'type',
  'contentType',
  'contentEncoding',
  'replyTo',
  'expiration',
  'userId',
  'appId',
] as const;
const WHOLE_UUID = new RegExp(`^(?:urn:uuid:)?${UUID.source}$`, 'i');
/** A long class or task name with a digit in it would pass for a key. */
const PLAIN_NAME = /^[A-Za-z][A-Za-z_./+$-]*\d{0,2}[A-Za-z_./+$-]*$/;

export function recordOf(
  letter: DeadLetter,
  { mayShow, redact }: PayloadRules,
  { withBody = true } = {},
): MessageRecord {
  const { properties, cause, kind } = letter;
  const shown = mayShow && withBody ? redactPayload(letter.payload, redact) : undefined;
  const named = (names: readonly string[], read: (name: string) => unknown): Record<string, unknown> =>
    Object.fromEntries(names.map((name) => [name, read(name)]).filter(([, value]) => value !== undefined));
  const texts = new Map<string, unknown>(TEXT_PROPERTIES.map((name) => [name, properties.text(name)]));
  const headerOf = (name: string): unknown =>
    !mayShow && PAYLOAD_HEADERS.includes(name)
      ? '[payload hidden]'
      : redactField(name, properties.header(name), redact);
  return {
    message: letter.fingerprint,
    queue: letter.queue,
    kind: kind && kindLabel(kind),
    origin: cause.origin,
    reason: cause.reason,
    exception: letter.exception,
    failedAt: isoTime(cause.failedAt),
    exchange: cause.address && kindLabel(cause.address.exchange),
    routingKey: kindLabel(cause.routingKey ?? letter.routingKey),
    properties: {
      ...named(TEXT_PROPERTIES, (name) => redactField(name, texts.get(name), redact)),
      deliveryMode: properties.octet('deliveryMode'),
      priority: properties.octet('priority'),
      timestamp: properties.timestamp(),
    },
    headers: named(
      properties.headerNames().filter((name) => !isDeathHeader(name)),
      headerOf,
    ),
    deaths: deathRecords(properties.header('x-death')),
    bytes: letter.body.length,
    bodyFormat: shown?.format,
    bodyIsCut: shown?.isCut || undefined,
    body: shown?.value,
  };
}

/** As a field of a payload is redacted, but a UUID stays: it is how a developer finds the message in their logs. */
export function redactField(name: string, value: unknown, redact: string[]): unknown {
  if (value === undefined) return undefined;
  if (isHiddenField(name, redact)) return REDACTED;
  if (typeof value === 'string' && WHOLE_UUID.test(value)) return value;
  if (typeof value === 'string' && value.length <= MAX_LABEL_LENGTH && PLAIN_NAME.test(value)) return kindLabel(value);
  return redactContentFields(value, redact);
}

function deathRecords(entries: unknown): DeathRecord[] {
  if (!Array.isArray(entries)) return [];
  return entries.map((entry): DeathRecord => {
    const { queue, reason, count, time } = entry ?? {};
    return {
      queue: kindLabel(String(queue)),
      reason: kindLabel(String(reason)),
      count: typeof count === 'number' ? count : undefined,
      at: typeof time === 'number' ? isoTime(time * 1000) : undefined,
    };
  });
}

function isoTime(at: number | undefined): string | undefined {
  return at === undefined ? undefined : (new Date(at).toJSON() ?? undefined);
}
