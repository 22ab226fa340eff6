import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { isListening } from '../ports';
import { waitFor } from '../wait';
import { temporaryFolder } from './process';

const script = (source: string): string[] => ['--require', 'tsx/cjs', '--eval', source];
const from = (file: string): string => `require(${JSON.stringify(join(__dirname, file))})`;

test('a server and its folder go when the process that started them is killed', async () => {
  const source = `${from('../redis')}.startRedis().then(({ url }) => {
    console.log(JSON.stringify([url, ${from('process')}.temporaryFolder('orphan').path]));
    process.stdin.resume();
  })`;
  const parent = spawn(process.execPath, script(source), { stdio: ['pipe', 'pipe', 'inherit'] });
  const [url, folder] = JSON.parse(String(await once(parent.stdout, 'data')));
  const remains = async (): Promise<boolean[]> => [await isListening(Number(new URL(url).port)), existsSync(folder)];
  expect(await remains()).toEqual([true, true]);
  parent.kill('SIGKILL');
  await waitFor(async () => !(await remains()).includes(true));
});

test('with no way to install a broker, the error says what to install', async () => {
  const empty = temporaryFolder('cache');
  const env = { PATH: empty.path, XDG_CACHE_HOME: empty.path };
  const install = promisify(execFile)(process.execPath, script(`${from('install')}.installRabbitmq('1.0')`), { env });
  await expect(install).rejects.toThrow('Put either micromamba or rabbitmq-server');
  await empty.remove();
});
