import { statSync } from 'node:fs';
import { BotError } from '../common/errors';
import { readTextFile } from './text-file';

const BLANK = /(?:#.*)?(?:\n|$)/y;
const NAME = /(?:export\s+)?([\w.-]+)[^\S\n]*=/y;
const QUOTED = /[^\S\n]*(?:"((?:\\.|[^"\\])*)"|'([^']*)')[^\S\n]*(?:#.*)?(?:\n|$)/y;
const BARE = /(.*)(?:\n|$)/y;
const SPACE = /\s*/y;

/** Adds what `.env` sets, if there is one, to the variables that are not set already. */
export function addEnvFile(variables: NodeJS.ProcessEnv, path = '.env'): void {
  // Python projects keep a folder of this name.
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return;
  for (const [name, value] of parseEnvFile(readTextFile(path), path)) variables[name] ??= value;
}

/** Node's own parser ends a password at any `#`, and joins a mistyped line to the next name, without a word. */
function parseEnvFile(text: string, path: string): Map<string, string> {
  const settings = new Map<string, string>();
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };
  const refuse = (offset: number, problem: string): BotError =>
    new BotError('bad-config', `${path}, line ${text.slice(0, offset).split('\n').length}: ${problem}`);

  for (take(SPACE); at < text.length; take(SPACE)) {
    const start = at;
    if (take(BLANK)) continue;
    const name = take(NAME)?.[1];
    if (!name) throw refuse(start, 'write each setting as NAME=value.');
    const [, double, single] = take(QUOTED) ?? [];
    const quoted = double?.replace(/\\(["\\])/g, '$1') ?? single;
    const bare = quoted === undefined ? (take(BARE)?.[1] ?? '').replace(/\s#.*/, '').trim() : '';
    if (/^["']/.test(bare)) throw refuse(start, `the quotes round the value of ${name} do not match.`);
    if (/^[“”‘’„]/.test(bare)) throw refuse(start, `${name} is in curly quotes. Use straight ones, or none.`);
    settings.set(name, quoted ?? bare);
  }
  return settings;
}
