import { formatCount } from '../common/format';
import type { Span } from './report';

/** A sentence with names in it: phrase`${code(queue)} is full`. */
export function phrase(words: TemplateStringsArray, ...parts: (Span | Span[])[]): Span[] {
  return words.flatMap((word, at) => [word, parts[at] ?? ''].flat()).filter((span) => span !== '');
}

export function code(name: string): Span {
  return { code: name === '' ? '""' : name };
}

/** "`a`, `b` and 3 more". */
export function codeList(names: readonly string[], most = 5): Span[] {
  const shown = names.slice(0, most).map(code);
  const items = names.length > most ? [...shown, `${formatCount(names.length - most)} more`] : shown;
  return items.flatMap((item, at) => (at === 0 ? [item] : [at === items.length - 1 ? ' and ' : ', ', item]));
}

/** A command for a person to paste into a shell. */
export function shellCommand(...words: string[]): string {
  return words.map((word) => (/^[\w./@:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(' ');
}
