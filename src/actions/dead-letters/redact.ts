import { isUtf8 } from 'node:buffer';
import { formatBytes, truncate } from '../../common/format';

const HIDDEN = '[redacted]';
const SECRET_FIELDS =
  /pass|pwd|secret|token|auth|cookie|session|key|credential|signature|card|^pan$|cv[vc]|iban|account|ssn|tax|mail|phone|address|birth|^dob$|name$|^pin$/i;
const SECRET_SHAPES = [
  /[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]{2,}/g,
  /\b\d(?:[ -]?\d){12,18}\b/g,
  /\b[A-Z]{2}\d{2}[A-Z\d]{11,30}\b/g,
  /\b(?:Bearer|Basic)\s+\S+/gi,
  /(?<=:\/\/)[^\s/@]{1,200}(?=@)/g,
  /\b(?=[\w+/-]{0,40}\d)[\w+/-]{32,}(?:\.[\w-]+){0,2}=*/g,
];
/** `name: value`, `name=value`, `"name":"value"` or `<name>value`. */
const LABELLED = /([\w.-]{1,64})(\\?["']?\s{0,3}[:=>]\s{0,3})("(?:[^"\\]|\\.)*"?|'[^']*'?|[^\s,;&<{[]+)/g;
/** Far more than is shown. Matching costs more than the length, so it is bounded first. */
const MOST_SCANNED = 4096;
const MOST_PARSED_BYTES = 64 * 1024;

function isSecret(field: string, also: string[]): boolean {
  return SECRET_FIELDS.test(field) || also.some((name) => name.toLowerCase() === field.toLowerCase());
}

/** Hides what is labelled or shaped like a secret or like personal data. It cannot know every kind. */
export function redactText(text: string, also: string[] = []): string {
  const unshaped = SECRET_SHAPES.reduce((so, shape) => so.replace(shape, HIDDEN), text.slice(0, MOST_SCANNED));
  const hideValues = (part: string): string =>
    part.replace(LABELLED, (_, field: string, link: string, value: string) =>
      isSecret(field, also) ? field + link + HIDDEN : field + link + hideValues(value),
    );
  return hideValues(unshaped);
}

export function redactPayload(body: Buffer, { redact, length }: { redact: string[]; length: number }): string {
  if (body.length === 0) return '(empty)';
  if (!isUtf8(body) || body.includes(0)) return `(${formatBytes(body.length)} that is not text)`;
  const text = body.toString('utf8', 0, MOST_PARSED_BYTES);
  return truncate(redactJson(text, redact) ?? redactText(text, redact), length);
}

function redactJson(text: string, also: string[]): string | undefined {
  try {
    return JSON.stringify(JSON.parse(text), (field, value) => {
      if (isSecret(field, also)) return HIDDEN;
      if (typeof value === 'number') return redactText(`${value}`) === `${value}` ? value : HIDDEN;
      return typeof value === 'string' ? redactText(value, also) : value;
    });
  } catch {
    return undefined;
  }
}

/** The same for failures that differ only in their ids and numbers, and safe to show in a channel. */
export function exceptionLabel(exception: string): string {
  const firstLine = (exception.slice(0, 400).trim().split('\n')[0] ?? '').trim();
  if (/^[\w.$+`]+$/.test(firstLine)) return truncate(firstLine, 100);
  const general = firstLine.replace(/\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi, '#');
  return truncate(redactText(general).replace(/\b\d[\d.:/-]*(?<![.:/-])/g, '#'), 100);
}
