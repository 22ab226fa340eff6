// Installs the package outside the checkout as users do, and runs it against a real broker and the Slack stand-in.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { type Broker, startBroker } from '../test/support/broker';
import { freePort, LOOPBACK } from '../test/support/ports';
import { launch, temporaryFolder } from '../test/support/servers/process';
import { startSlack } from '../test/support/slack/stand-in';
import { waitFor } from '../test/support/wait';
import { publishMany } from '../test/support/workload';

const ROOT = join(__dirname, '..');
const WAITING = 37;

async function run(cwd: string, command: string, args: string[], env = process.env): Promise<string> {
  return (await promisify(execFile)(command, args, { cwd, env })).stdout;
}

async function main(): Promise<void> {
  const broker = await startBroker();
  const packed = temporaryFolder('pack');
  await broker.api('PUT', ['queues', '/', 'orders'], { durable: true });
  const connection = await broker.connect('/');
  await publishMany(connection, { to: 'orders', count: WAITING });
  await connection.close();
  const depth = async (): Promise<number> =>
    (await broker.api<{ messages: number }>('GET', 'queues/%2F/orders')).messages;
  await waitFor(async () => (await depth()) === WAITING);

  await run(ROOT, 'npm', ['pack', '--pack-destination', packed.path]);
  await check('npm pack', join(packed.path, readdirSync(packed.path)[0] ?? ''), broker);
  const commit = (await run(ROOT, 'git', ['rev-parse', 'HEAD'])).trim();
  await check('a git URL', `git+${pathToFileURL(ROOT)}#${commit}`, broker);
  await Promise.all([broker.stop(), packed.remove()]);
}

async function check(source: string, spec: string, broker: Broker): Promise<void> {
  const folder = temporaryFolder('install');
  writeFileSync(join(folder.path, 'package.json'), '{ "private": true }');
  await run(folder.path, 'npm', ['install', '--no-audit', '--no-fund', '--prefer-offline', spec]);
  const installed = join(folder.path, 'node_modules/rmq-bot');
  for (const file of ['LICENSE', 'app-manifest.yaml', 'rmq-bot.schema.json']) {
    assert(existsSync(join(installed, file)), `${file} is not in the package`);
  }
  for (const part of ['test', 'demo', 'dist/test', 'dist/demo']) {
    assert(!existsSync(join(installed, part)), `${part} is in the package`);
  }
  await useProgram(folder.path, broker);
  await folder.remove();
  console.log(`Installed from ${source}: status, init, doctor and serve work.`);
}

async function useProgram(cwd: string, broker: Broker): Promise<void> {
  const program = join(cwd, 'node_modules/.bin/rmq-bot');
  const looking = { PATH: process.env.PATH, RABBITMQ_URL: broker.monitor.url };
  const status = JSON.parse(await run(cwd, program, ['status', 'orders', '--json'], looking));
  assert.deepEqual([status.queue, status.ready], ['orders', WAITING]);

  const [slack, port] = await Promise.all([startSlack(), freePort()]);
  const env = { ...looking, ...slack.env, PORT: String(port) };
  await run(cwd, program, ['init', '--channel', 'C0OPS'], env);
  await run(cwd, program, ['doctor'], env);
  const bot = await launch({
    command: program,
    args: ['serve'],
    cwd,
    env,
    logFile: join(cwd, 'serve.log'),
    isReady: async () => (await fetch(`http://${LOOPBACK}:${port}/readyz`)).ok,
  });
  const reply = await slack.ask('U0ANA', 'C0OPS', 'status orders');
  assert.match(reply.plain, new RegExp(`\\b${WAITING}\\b`));
  await bot.terminate();
  await slack.stop();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
