import { copyFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readEnvironment } from '../../src/config/environment';
import { loadConfig } from '../../src/config/load';
import { reportReload } from '../../src/incidents/watchdog/config-notice';
import { renderTerminal } from '../../src/report/terminal';
import { watchConfig } from '../../src/runtime/config-watcher';
import { outbox } from '../../src/store/outbox';
import { makeCertificates } from '../support/certificates';
import { configFor, testBot } from '../support/context';
import { temporaryFolder } from '../support/servers/process';
import { temporaryStore } from '../support/store';

const URL = 'http://127.0.0.1:1';
const ruleText = (maxAge: string): string => `slos: [{ queue: orders, maxAge: ${maxAge} }]\n`;

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

/** A watcher on a file that is reached through a link, as in a mounted ConfigMap. */
async function watch(first = ruleText('1m')) {
  const [folder, store] = [temporaryFolder('config'), await temporaryStore()];
  const at = (name: string): string => join(folder.path, name);
  let editions = 0;
  function swap(text: string): void {
    const edition = at(`edition-${editions++}`);
    mkdirSync(edition);
    writeFileSync(join(edition, 'rmq-bot.yaml'), text);
    symlinkSync(edition, at('..new'));
    renameSync(at('..new'), at('..data'));
  }
  swap(first);
  const path = at('rmq-bot.yaml');
  symlinkSync(at('..data/rmq-bot.yaml'), path);
  const variables = { RABBITMQ_URL: URL, RMQ_BOT_CONFIG: path };
  const environment = readEnvironment(variables);
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] });
  const bot = testBot(loadConfig(environment, variables), store, { now: () => Date.now() });
  const told: (string | undefined)[] = [];
  const watcher = watchConfig(bot, { environment, variables }, async (refusal) => void told.push(refusal));
  cleanUps.push(folder.remove, store.close, jest.useRealTimers, watcher.stop);
  const pass = (seconds: number) => jest.advanceTimersByTimeAsync(seconds * 1000);
  await pass(3);
  return { bot, watcher, path, swap, pass, told, maxAge: () => bot.config.slos[0]?.maxAge };
}

it('takes a swap of links and a write in place, and keeps the client of an unchanged cluster', async () => {
  const { bot, path, swap, pass, maxAge } = await watch();
  const [cluster] = bot.clusters;
  swap(ruleText('2m'));
  await pass(3);
  expect(maxAge()).toBe(120);
  writeFileSync(path, ruleText('3m'));
  await pass(3);
  expect(maxAge()).toBe(180);
  expect(bot.clusters[0]).toBe(cluster);
});

it('makes a new client when a certificate is renewed, once its key has come too', async () => {
  const [old, renewed] = ['old', 'renewed'].map((name) => {
    const folder = temporaryFolder(name);
    cleanUps.push(folder.remove);
    return makeCertificates(folder.path);
  });
  const { bot, pass, told } = await watch(JSON.stringify({ clusters: { a: { url: URL, tls: old } } }));
  const [first] = bot.clusters;
  copyFileSync(renewed.cert, old.cert);
  await pass(4);
  expect(bot.clusters[0]).toBe(first);
  copyFileSync(renewed.key, old.key);
  await pass(4);
  const [second] = bot.clusters;
  expect(second).not.toBe(first);
  expect(told).toEqual([undefined, expect.stringContaining('clusters.a.tls cannot be used'), undefined]);
  await pass(30);
  expect(bot.clusters[0]).toBe(second);
  copyFileSync(renewed.ca, old.ca);
  await pass(4);
  expect(bot.clusters[0]).not.toBe(second);
});

it('reloads once for a file that adds a cluster with a certificate, and once for its renewal', async () => {
  const folder = temporaryFolder('tls');
  cleanUps.push(folder.remove);
  const { ca, cert } = makeCertificates(folder.path);
  const { bot, swap, pass } = await watch();
  const reloaded = jest.fn();
  bot.configProvider.subscribe(reloaded);
  swap(JSON.stringify({ clusters: { a: { url: URL, tls: { ca } } } }));
  await pass(10);
  expect(reloaded).toHaveBeenCalledTimes(1);
  copyFileSync(cert, ca);
  await pass(10);
  expect(reloaded).toHaveBeenCalledTimes(2);
});

it('does not take a file that is still being written, unless it is asked to reload', async () => {
  const { watcher, path, pass, maxAge } = await watch();
  for (const written of ['2m', '3m', '4m']) {
    writeFileSync(path, ruleText(written));
    await pass(1);
  }
  expect(maxAge()).toBe(60);
  writeFileSync(path, ruleText('5m'));
  watcher.reload();
  await pass(1);
  expect(maxAge()).toBe(300);
});

it.each([
  ['a misspelt key', `${ruleText('2m')}report: []`, /line 2: report is not a known key/],
  [
    'an unknown destination',
    'slos: [{ queue: a, maxAge: 2m, notify: pager }]',
    /notify names a destination that is not/,
  ],
  ['an unknown kind of destination', 'notify: { a: { type: pager } }', /type needs pagerduty, alertmanager or webhook/],
  ['a missing certificate', `${ruleText('2m')}clusters: { a: { url: "${URL}", tls: { ca: no.pem } } }`, /no\.pem/],
  ['no text', '\n', /is empty/],
  ['no file', undefined, /does not exist/],
])('refuses %s whole, says so once, and says when it is mended', async (_, text, reason) => {
  const { bot, path, pass, told, maxAge } = await watch();
  if (text === undefined) rmSync(path);
  else writeFileSync(path, text);
  await pass(30);
  expect(maxAge()).toBe(60);
  expect(await bot.metrics.metrics()).toContain('rmq_bot_config_last_reload_successful 0');
  writeFileSync(path, ruleText('1m'));
  await pass(4);
  expect(told).toEqual([undefined, expect.stringMatching(reason), undefined]);
  expect(await bot.metrics.metrics()).toContain('rmq_bot_config_last_reload_successful 1');
});

it('goes live by one edit, except for a rule that asks for shadow mode itself', async () => {
  const rules = 'slos: [{ queue: a, maxAge: 1m }, { queue: b, maxAge: 1m, shadow: true }]';
  const { bot, swap, pass } = await watch(`shadow: true\n${rules}`);
  expect(bot.config.slos.map(({ shadow }) => shadow)).toEqual([true, true]);
  swap(rules);
  await pass(3);
  expect(bot.config.slos.map(({ shadow }) => shadow)).toEqual([false, true]);
});

it.each([
  [{}, true],
  [{ C0OPS: { onlyVhosts: 'shop' } }, false],
])(
  'tells the channel once for all replicas, with the reason only where it has no limits',
  async (channels, isShown) => {
    const store = await temporaryStore();
    cleanUps.push(store.close);
    const replicas = [1, 2].map(() => testBot(configFor(URL, { channels }, { channel: 'C0OPS' }), store));
    for (const refusal of [undefined, 'Line 3 is wrong.', undefined])
      await Promise.all(replicas.map((bot) => reportReload(bot, refusal)));
    const texts = (await store.list(outbox)).map(({ value }) => renderTerminal(value.report, '/rmq'));
    expect(texts).toEqual([expect.stringContaining('was refused'), expect.stringContaining('valid again')]);
    expect(texts[0].includes('Line 3')).toBe(isShown);
  },
);
