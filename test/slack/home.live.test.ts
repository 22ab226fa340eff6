import { answerInSlack } from '../../src/dispatch/slack-commands';
import type { Block, Report } from '../../src/report/report';
import { counting } from '../actions/guard/counting';
import { sharedBroker } from '../support/shared';
import { waitFor } from '../support/wait';
import { info, type Script, scene } from './harness';

const broker = sharedBroker();
const LONG_NAME = `billing.${'x'.repeat(200)}.retry`;
let vhost: string;

beforeAll(async () => {
  vhost = await broker.createVhost('home');
  for (const name of ['orders', 'back-orders', LONG_NAME])
    await broker.api('PUT', ['queues', vhost, name], { durable: true });
});

afterAll(() => broker.deleteVhost(vhost));

function config(onlyVhosts: string): object {
  return {
    clusters: { prod: { url: broker.monitor.url } },
    channels: { '*': { onlyVhosts } },
    actions: { requesters: ['U0ANA'], approvers: ['U0ANA', 'U0BEN'] },
  };
}

function crowded(headline: string): Report {
  const line: Block = { kind: 'text', text: 'orders', button: { label: 'Diagnose', verb: 'diagnose', args: 'orders' } };
  return info(headline, { blocks: Array(80).fill(line) });
}

const script: Script = (text, caller, bot) => {
  if (/^(count|plans|approve) /.test(text)) return answerInSlack(bot, counting().commands)(text, caller);
  return ['incidents', 'top'].includes(text) ? crowded(`The ${text} report.`) : info(`You said ${text}`);
};

test.concurrent(
  'the overview fits however long its reports are, and a button answers in the tab',
  scene(async ({ slack, start }) => {
    await start({ script, config: config(vhost) });
    const overview = await slack.openHome('U0BEN');
    expect(overview.plain).toMatch(
      /Open incidents\nThe incidents report.*Nothing waits.*Worst queues\nThe top report/s,
    );
    await slack.click('U0BEN', overview, 'Diagnose');
    await slack.click('U0BEN', await slack.home('U0BEN', 'You said diagnose orders'), 'Back');
    await slack.home('U0BEN', 'Open incidents');
    expect(slack.all).toEqual([]);
  }),
);

test.concurrent(
  'a plan waits in the Home of whoever may approve it, and can be approved from there',
  scene(async ({ slack, start }) => {
    await start({ script, config: config('shop') });
    const plan = await slack.ask('U0ANA', 'C0OPS', 'count orders', 'count to 3');
    for (const user of ['U0ANA', 'U0STRANGER']) expect((await slack.openHome(user)).plain).toContain('Nothing waits');
    const overview = await slack.openHome('U0BEN');
    expect(overview.plain).toContain('You can approve 1 plan.');
    await slack.click('U0BEN', overview, 'Review');
    await slack.click('U0BEN', await slack.home('U0BEN', '/rmq plans'), 'Approve');
    await slack.edited(plan, ({ buttons }) => !buttons.some((label) => label.startsWith('Approve')));
  }),
);

test.concurrent(
  'the picker finds a queue by any part of its name or by a slip, however long the name is',
  scene(async ({ slack, start }) => {
    await start({ script, config: config(vhost) });
    const home = await slack.openHome('U0ANA');
    const names = async (typed: string): Promise<unknown[]> =>
      (await slack.search('U0ANA', home, typed)).map(({ text }) => text.text.split(' ')[0]);
    // The first list may take a busy broker longer than Slack waits for.
    await waitFor(async () => (await names('')).length === 3);
    expect([await names('ORD'), await names('ordres')]).toEqual([['orders', 'back-orders'], ['orders']]);
    for (const option of await slack.search('U0ANA', home, 'retry')) await slack.pick('U0ANA', home, option);
    await slack.home('U0ANA', `You said status ${LONG_NAME} cluster=prod vhost=${vhost}`);
  }),
);
