import { statSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { BotError } from '../common/errors';
import { readTextFile } from './text-file';

const QUOTED_VALUE = /^([^=#\n]*=[ \t]*)("[^"]*"|'[^']*')(?=[ \t]*(?:#.*)?$)/gm;

/** Lines that Node's parser would misread without a word. */
const MISTAKES: [RegExp, string][] = [
  [/^(?!(export +)?[\w.-]+[ \t]*=)/, 'write each setting as NAME=value.'],
  [/^[^=]*=\s*["']/, 'the quotes round the value do not match. Use the kind that the value does not hold.'],
  [/^[^=]*=\s*[“”‘’„]/, 'the value is in curly quotes. Use straight ones, or none.'],
  [/^[^#]*[^#\s]#/, 'a # would cut the value short. Put the value in quotes.'],
];

/** Adds what `.env` sets, if there is one, to the variables that are not set already. */
export function addEnvFile(variables: NodeJS.ProcessEnv, path = '.env'): void {
  // Python projects keep a folder of this name.
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return;
  const text = readTextFile(path).replace(/^[ \t]+/gm, '');
  const unquoted = text.replace(QUOTED_VALUE, (_whole, name, value: string) => name + value.replace(/[^\n]/g, ''));
  for (const [index, line] of unquoted.split('\n').entries()) {
    const mistake = /^\s*(#|$)/.test(line) ? undefined : MISTAKES.find(([pattern]) => pattern.test(line));
    if (mistake) throw new BotError('bad-config', `${path}, line ${index + 1}: ${mistake[1]}`);
  }
  for (const [name, value] of Object.entries(parseEnv(`${text}\n`))) variables[name] ??= value;
}
