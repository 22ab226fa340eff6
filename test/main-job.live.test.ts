import type { GetMessage } from 'amqplib';
import { startBot } from './support/bot';
import { sharedBroker } from './support/shared';
import { startSlack } from './support/slack/stand-in';
import type { Message } from './support/slack/workspace';
import { waitFor } from './support/wait';
import { publishMany, startConsumer } from './support/workload';

const [REQUESTER, APPROVER, STRANGER] = ['U0REQUESTER', 'U0APPROVER', 'U0STRANGER'];
const CHANNEL = 'C0OPS';
const LOUD_NAME = 'x <!channel> @here';
const quorum = { arguments: { 'x-queue-type': 'quorum' } };
const hasButton = (label: string) => (message: Message) => message.buttons.some((each) => each.startsWith(label));

const cleanUps: (() => Promise<unknown>)[] = [];
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

/** The built program, a vhost of the real broker and a stand-in, all of one scenario's own. */
async function stage(mode: 'socket' | 'http', slos: object[] = []) {
  const broker = sharedBroker();
  const vhost = await broker.createVhost('main-job');
  const login = await broker.createUser({ vhosts: [vhost] });
  const connection = await broker.connect(vhost);
  const slack = await startSlack();
  const config = {
    clusters: { prod: { url: login.url, amqpUrl: login.amqpUrl() } },
    checks: { schedule: '*/2 * * * * *' },
    slos: slos.map((rule) => ({ vhost, maxAge: '5s', for: '0s', resolveAfter: '0s', channel: CHANNEL, ...rule })),
    channels: { '*': { vhost } },
    actions: { requesters: [REQUESTER], approvers: [REQUESTER, APPROVER] },
  };
  const bot = await startBot({ slack, config, mode });
  cleanUps.push(
    () => broker.deleteVhost(vhost),
    () => slack.stop(),
    bot.stop,
  );
  const counted = (queue: string, count: number) =>
    waitFor(async () => (await broker.api<{ messages: number }>('GET', ['queues', vhost, queue])).messages === count);
  return { slack, bot, login, connection, counted, channel: await connection.createChannel() };
}

test.concurrent('a late quorum queue is one incident, with a diagnosis, that outlives a kill and is resolved', async () => {
  const { slack, bot, login, connection, channel } = await stage('socket', [{ queue: 'orders' }]);
  await channel.assertQueue('orders', quorum);
  await publishMany(connection, { to: 'orders', count: 12 });

  const incident = await slack.message(CHANNEL, hasButton('Acknowledge'), 60_000);
  expect(incident.plain).toContain('orders');
  expect(incident.plain).not.toContain('Resolved');
  await slack.message(incident, /no consumers/i, 60_000);

  const status = await slack.ask(STRANGER, 'C0ASK', 'status orders');
  expect(status.onlyFor).toBeUndefined();
  expect(status.plain).toMatch(/Ready: 12/);
  await (await slack.click(STRANGER, status, 'Diagnose')).reply(/no consumers/i);
  await (await slack.mention(STRANGER, CHANNEL, 'why', incident)).reply(/no consumers/i);
  expect(await (await fetch(`${bot.url}/metrics`)).text()).toMatch(/age_seconds\{.*queue="orders".*\} \d/);

  await bot.kill();
  await bot.restart();
  await startConsumer(connection, { queue: 'orders' });
  await slack.edited(incident, 'Resolved', 60_000);
  expect(slack.messages(CHANNEL).filter(({ user }) => user !== STRANGER)).toEqual([incident]);
  expect(slack.violations).toEqual([]);
  expect(bot.log()).not.toContain(login.password);
}, 180_000);

test.concurrent('a replay waits, across a restart, for a second allowed person, and runs once', async () => {
  const { slack, bot, connection, channel, counted } = await stage('http');
  await channel.assertQueue('orders.dlq');
  await channel.assertQueue('orders', { ...quorum, deadLetterExchange: '', deadLetterRoutingKey: 'orders.dlq' });
  await publishMany(connection, { to: 'orders', count: 3, properties: (n) => ({ messageId: `order-${n}` }) });
  const rejecting = await startConsumer(connection, { queue: 'orders', outcome: 'reject' });
  await counted('orders.dlq', 3);
  await rejecting.stop();

  const plan = await slack.ask(REQUESTER, CHANNEL, 'replay orders.dlq', hasButton('Approve'));
  const asPosted = { ...plan };
  await bot.terminate();
  expect(bot.log()).toContain('"msg":"Stopped"');
  await bot.restart();

  for (const user of [REQUESTER, STRANGER]) {
    await (await slack.click(user, plan, 'Approve')).reply(({ onlyFor }) => onlyFor === user);
  }
  expect(await channel.checkQueue('orders')).toMatchObject({ messageCount: 0 });

  await slack.click(APPROVER, plan, 'Approve');
  await slack.edited(plan, /Replayed \d/, 60_000);
  await (await slack.click(APPROVER, asPosted, 'Approve')).reply(({ onlyFor }) => onlyFor === APPROVER);

  const back: GetMessage[] = [];
  for (let got = await channel.get('orders'); got; got = await channel.get('orders')) back.push(got);
  expect(back.map(({ properties }) => properties.messageId)).toEqual(['order-0', 'order-1', 'order-2']);
  expect(await channel.checkQueue('orders.dlq')).toMatchObject({ messageCount: 0 });

  const audit = await slack.ask(REQUESTER, 'C0ASK', 'audit');
  for (const word of [/refused/i, /approved/i, STRANGER, APPROVER]) expect(audit.plain).toMatch(word);
  expect(slack.violations).toEqual([]);
}, 180_000);

test.concurrent('a queue named like a ping pings nobody, and mistakes are shown to the asker alone', async () => {
  const { slack, connection, channel } = await stage('http', [{ queue: 'x *' }]);
  await channel.assertQueue(LOUD_NAME);
  await publishMany(connection, { to: LOUD_NAME, count: 1 });

  const mistake = await slack.ask(STRANGER, 'C0ASK', 'status "x <!chanel> @here"');
  expect(mistake).toMatchObject({ onlyFor: STRANGER, buttons: [LOUD_NAME] });
  await (await slack.click(STRANGER, mistake, LOUD_NAME)).reply(hasButton('Diagnose'));
  await slack.message(await slack.message(CHANNEL, LOUD_NAME, 60_000), /no consumers/i, 60_000);

  expect(slack.all.flatMap(({ pings }) => pings).filter((who) => who !== STRANGER)).toEqual([]);
  expect(slack.violations).toEqual([]);
}, 180_000);
