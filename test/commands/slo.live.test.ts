import { healthCommand } from '../../commands/health';
import { sloCommand } from '../../commands/slo';
import type { Bot } from '../../src/context/bot';
import { loadRules } from '../../src/queues/rules';
import { auditLog } from '../../src/store/audit';
import { type Answered, askInSlack, askInTerminal, configFor, testBot } from '../support/context';
import { sharedBroker } from '../support/shared';
import { temporaryStore } from '../support/store';
import { waitFor } from '../support/wait';
import { publishMany } from '../support/workload';

const broker = sharedBroker();
const commands = [sloCommand, healthCommand];
let vhost: string;
let bot: Bot;

const ask = (who: string, text: string): Promise<Answered> => askInSlack(bot, who, text, commands);

beforeAll(async () => {
  vhost = await broker.createVhost('slo');
  for (const name of ['orders', 'attic', 'mail']) await broker.api('PUT', ['queues', vhost, name], { durable: true });
  const definition = { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'attic' };
  await broker.api('PUT', ['policies', vhost, 'dead'], { pattern: '^mail$', definition });
  const connection = await broker.connect(vhost);
  for (const to of ['orders', 'attic']) await publishMany(connection, { to, count: 5 });
  await connection.close();
  const config = configFor((await broker.createUser({ vhosts: [vhost] })).url, {
    slos: [
      { queue: 'orders', maxAge: '1s', channel: 'C0SHOP' },
      { queue: 'ordrs*', maxAge: '1m', channel: 'C0SHOP' },
    ],
    actions: { requesters: ['U0ADA'], approvers: ['U0BOB'] },
  });
  bot = testBot(config, await temporaryStore());
});

afterAll(() => Promise.all([bot.store.close(), broker.deleteVhost(vhost)]));

it('lists the rules, one that matches nothing, and the queues with none', async () => {
  const { text, json } = await ask('U0ANYONE', 'slo');
  expect(text).toContain('2 rules; 2 queues with no SLO; 1 rule that matches no queue.');
  expect(text).toContain('It matches no queue. Nearest: orders.');
  expect(json.uncovered.map(({ queue }: { queue: string }) => queue).sort()).toEqual(['attic', 'mail']);
});

it('lets allowed people set and unset a limit, and audits that and each refusal', async () => {
  expect((await ask('U0ANYONE', 'slo set orders 2m')).json.error.code).toBe('not-allowed');
  expect((await ask('U0ADA', 'slo set ordres 2m')).json.error.message).toContain('Nearest: orders');
  expect((await ask('U0ADA', 'slo set orders 2')).json.error.code).toBe('bad-input');
  expect((await ask('U0ADA', 'slo set orders 2m')).text).toContain('is now 2 min. It was 1 s.');
  expect((await loadRules(bot.config, bot.store))[0]).toMatchObject({ queue: 'orders', vhost, maxAge: 120 });
  expect((await ask('U0ANYONE', 'slo unset orders')).json.error.code).toBe('not-allowed');
  expect((await ask('U0BOB', 'slo unset orders')).text).toContain('Its SLO is 1 s again.');
  expect((await ask('U0BOB', 'slo unset orders')).json.error.code).toBe('not-found');
  const entries = (await bot.store.list(auditLog)).map(({ value }) => `${value.userId} ${value.action} ${value.event}`);
  expect(entries).toEqual([
    'U0ANYONE slo set refused',
    'U0ADA slo set done',
    'U0ANYONE slo unset refused',
    'U0BOB slo unset done',
  ]);
});

it('answers health in a terminal, with no store', async () => {
  const { text, json, exitCode } = await waitFor(async () => {
    const answered = await askInTerminal(bot.config, 'health', commands);
    return answered.json.queues.breach === 1 && answered.json.deadLetterQueues.length > 0 && answered;
  });
  expect(exitCode).toBe(1);
  expect(text).toMatch(
    /1 of 1 watched queue is out of SLO now.*Not observed.*orders is late.*attic: 5 messages.*memory at \d+%/s,
  );
  expect(json).toMatchObject({ attainment: null, incidents: null, asOf: expect.any(String) });
});

it('does not say of a last rule for the queues to come that it matches none', async () => {
  const slos = ['orders', 'attic', 'mail', 'ordrs', '*'].map((queue) => ({ queue, maxAge: '1h' }));
  const config = { ...bot.config, slos: configFor('http://unused', { slos }).slos };
  expect((await askInTerminal(config, 'health', commands)).text).toContain('Rules that match no queue: ordrs.');
});
