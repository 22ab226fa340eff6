import type { Span, Text, Tone } from './report';

// Controls, halves of surrogate pairs, and the marks that reorder text or break a line.
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Shows what could move a cursor or disguise a name as its escape, such as `\x1b`. */
export function printableLine(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    return code > 0xff ? `\\u${code.toString(16)}` : `\\x${code.toString(16).padStart(2, '0')}`;
  });
}

/** As `printableLine`, but line breaks stay and tabs become spaces. */
export function printable(text: string): string {
  return text.replaceAll('\t', '  ').split(/\r?\n/).map(printableLine).join('\n');
}

export function spansOf(text: Text): Span[] {
  return typeof text === 'string' ? [text] : text;
}

/** The words of a text with no styling. Times are in UTC unless `writeTime` says otherwise. */
export function plainText(text: Text, writeTime: (at: number) => string = utcTime): string {
  return spansOf(text)
    .map((span) => {
      if (typeof span === 'string') return printable(span);
      if ('code' in span) return printableLine(span.code);
      if ('strong' in span) return printableLine(span.strong);
      if ('time' in span) return isTime(span.time) ? writeTime(span.time) : 'an unknown time';
      if ('link' in span) return printableLine(span.label ? `${span.label} (${span.link})` : span.link);
      return printableLine('channel' in span ? `#${span.channel}` : `@${span.mention}`);
    })
    .join('');
}

const LATEST_TIME = Date.UTC(9999, 0);

export function isTime(at: number): boolean {
  return at >= 0 && at < LATEST_TIME;
}

export function utcTime(at: number): string {
  return `${new Date(at).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

/** Each differs from the others in shape, so that state never rests on colour. */
export const TONE_SYMBOLS: Record<Tone, string> = {
  ok: '✅',
  info: 'ℹ️',
  warning: '⚠️',
  problem: '🚨',
  unknown: '❓',
};
