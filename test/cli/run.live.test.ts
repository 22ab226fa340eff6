import { runProgram } from '../support/bot';
import { askInTerminal } from '../support/context';
import { freePort } from '../support/ports';
import { sharedBroker } from '../support/shared';
import { waitFor } from '../support/wait';
import { publishMany } from '../support/workload';

const broker = sharedBroker();
let [shop, staging, url] = ['', '', ''];

beforeAll(async () => {
  [shop, staging] = [await broker.createVhost('shop'), await broker.createVhost('staging')];
  url = (await broker.createUser({ vhosts: [shop, staging] })).url;
  for (const vhost of [shop, staging]) await broker.api('PUT', ['queues', vhost, 'cli-orders'], { durable: true });
  await broker.api('PUT', ['queues', shop, 'cli-invoices/é #1%2F'], { durable: true });
  await publishMany(await broker.connect(shop), { to: 'cli-orders', count: 7 });
  await waitFor(async () => (await broker.api<{ messages: number }>('GET', ['queues', shop, 'cli-orders'])).messages);
});

afterAll(() => Promise.all([shop, staging].map(broker.deleteVhost)));

test('the program prints one JSON object, and needs only RABBITMQ_URL', async () => {
  const { stdout, exitCode } = await runProgram(['status', 'cli-orders', '--json', '--vhost', shop], {
    RABBITMQ_URL: url,
  });
  expect(JSON.parse(stdout)).toMatchObject({
    queue: 'cli-orders',
    vhost: shop,
    type: 'classic',
    ready: 7,
    unacked: 0,
    consumers: 0,
    asOf: expect.stringMatching(/^\d{4}-.*Z$/),
  });
  expect(exitCode).toBe(0);
});

test('a mistake in the config names the key and the line, with no stack trace', async () => {
  const files = { 'rmq-bot.yaml': 'slos:\n  - queue: orders\n    maxAeg: 2m\n' };
  const { stdout, stderr, exitCode } = await runProgram(['status'], { RABBITMQ_URL: url }, files);
  expect([stdout, exitCode]).toEqual(['', 2]);
  expect(stderr).toMatch(/line 3.*maxAeg.*maxAge/);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test.each(['init --help', 'help init', 'serve -h'])('%s gives the usage, and runs nothing', async (typed) => {
  const { exitCode, stdout } = await runProgram(typed.split(' '), {});
  expect([exitCode, stdout]).toEqual([0, expect.stringMatching(/^Usage: rmq-bot (init .*--channel|serve)/)]);
});

test('serve refuses an option that it would ignore', async () => {
  expect(await runProgram(['serve', '--config', 'staging.yaml'], {})).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/serve takes no arguments.*RMQ_BOT_CONFIG/),
  });
});

test.each([
  ['docter', 'doctor'],
  ['server', 'serve'],
  ['int --channel C0123ABCD', 'init'],
  ['version', '--version'],
  ['lnt', undefined],
  ['lint --nonsense', undefined],
])('the mistake %s is pointed to the program %s', async (typed, meant) => {
  const { stderr, exitCode } = await runProgram(typed.split(' '), { RABBITMQ_URL: url });
  expect([exitCode, /Did you mean rmq-bot (.*)\?/.exec(stderr)?.[1]]).toEqual([2, meant]);
});

test('a mistyped doctor is named while the broker is down, too', async () => {
  const { stderr } = await runProgram(['docter'], { RABBITMQ_URL: url.replace(/\d+$/, `${await freePort()}`) });
  expect(stderr).toMatch(/cannot be reached.*Did you mean rmq-bot doctor\?/s);
});

test('-v gives the version', async () => {
  expect(await runProgram(['-v'], {})).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/^\d+\.\d+\./) });
});

test('help needs no broker', async () => {
  expect(await runProgram(['help'], {})).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('rmq-bot status'),
  });
});

test('a name in two vhosts offers both', async () => {
  const { json, report, exitCode } = await askInTerminal(url, 'status cli-orders');
  expect([json.error.code, exitCode]).toEqual(['ambiguous', 2]);
  expect(report.buttons?.map(({ label }) => label).sort()).toEqual([`vhost ${shop}`, `vhost ${staging}`]);
});

test('a name in one vhost needs no vhost, whatever it holds, and is found when pasted in bold', async () => {
  expect((await askInTerminal(url, 'status "cli-invoices/é #1%2F"')).json).toMatchObject({ vhost: shop });
  expect((await askInTerminal(url, `consumers *cli-orders* vhost=${shop}`)).json.error).toBeUndefined();
});

test.each([
  ['a near miss', () => [url, `status cli-ordres vhost=${shop}`], 'not-found', /Nearest: cli-orders/],
  ['a misspelt vhost', () => [url, `status cli-orders vhost=${shop}x`], 'not-found', /no such vhost; the nearest/],
  ['a wrong password', () => [url.replace(/:[^:]+@/, ':wrong-secret@'), 'status'], 'broker-credentials', /password/],
  ['a wrong path prefix', () => [`${url}/rabbit`, 'status cli-orders'], expect.any(String), /path prefix/],
  [
    'the AMQP port',
    () => [url.replace(/\d+$/, `${broker.amqpPort}`), 'status'],
    'broker-unreachable',
    /management port/,
  ],
])('%s names its cause', async (_name, given, code, message) => {
  const { json, exitCode } = await askInTerminal(...(given() as [string, string]));
  expect(json.error).toEqual({ code, message: expect.stringMatching(message) });
  expect(json.error.message).not.toContain('secret');
  expect(exitCode).toBe(2);
});

test('a user with no permissions is told so, not that all is well', async () => {
  const blind = await broker.createUser({ vhosts: [] });
  for (const command of ['status', `status cli-orders vhost=${shop}`]) {
    const { text, exitCode } = await askInTerminal(blind.url, command);
    expect(text).toContain('set_permissions');
    expect(exitCode).toBe(2);
  }
});

test('a broker that is down is an error in JSON too', async () => {
  const { stdout, exitCode } = await runProgram(['--json', 'status'], {
    RABBITMQ_URL: `http://127.0.0.1:${await freePort()}`,
  });
  expect([JSON.parse(stdout).error.code, exitCode]).toEqual(['broker-unreachable', 2]);
});
