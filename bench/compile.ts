import { execFile } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { temporaryFolder } from '../test/support/servers/process';

const ROOT = join(__dirname, '..');

let building: Promise<string> | undefined;

/** The path of a script, such as `bench/scale/day.js`, built as the bot is shipped. A loader would cost time and memory. */
export async function compiled(script: string): Promise<string> {
  building ??= build();
  return join(await building, script);
}

async function build(): Promise<string> {
  const { path } = temporaryFolder('bench-build');
  await promisify(execFile)('npx', ['tsc', '--noEmit', 'false', '--noCheck', '--outDir', path], { cwd: ROOT });
  symlinkSync(join(ROOT, 'node_modules'), join(path, 'node_modules'));
  return path;
}

/** Runs such a script, and gives the JSON that it prints. */
export async function runCompiled<Result>(script: string, args: string[], nodeOptions: string[] = []): Promise<Result> {
  const { stdout } = await promisify(execFile)(process.execPath, [...nodeOptions, await compiled(script), ...args]);
  return JSON.parse(stdout);
}
