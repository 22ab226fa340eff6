import { text } from 'node:stream/consumers';
import { outboxOf } from '../../src/incidents/events';
import { diagnosed } from '../../src/incidents/life-cycle/causes';
import { incidentKey, readOpenIncidents, updateIncident } from '../../src/incidents/records';
import { sweepResults } from '../../src/incidents/watchdog/cluster-health';
import type { Pager } from '../../src/notify/pager';
import { type Paging, startPaging } from '../../src/notify/paging';
import { slackDestination } from '../../src/slack/incidents/destination';
import { deliveries } from '../../src/slack/outbox/records';
import { put, remove } from '../../src/store/store';
import { CHANNEL, RULE, SWEEP_SECONDS, startTimeline } from '../incidents/timeline';
import { configFor } from '../support/context';
import { serveHttp } from '../support/http-server';
import { ROUTING_KEY, startPagerDuty } from '../support/pagerduty';

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0)) await cleanUp();
});

/** Simulated sweeps that page a PagerDuty stand-in and a webhook. The outboxes are emptied after each sweep. */
async function stage(slos: object[] = [RULE], cluster: object = { notify: ['pager', 'hook'] }) {
  const pagerDuty = await startPagerDuty(() => timeline.now());
  const calls: Record<string, string>[] = [];
  const hook = await serveHttp(async (request, response) => {
    calls.push(JSON.parse(await text(request)));
    response.end();
  });
  const pager = { type: 'pagerduty', routingKey: ROUTING_KEY, url: pagerDuty.url };
  const notify = { pager, hook: { type: 'webhook', url: hook.url } };
  const timeline = await startTimeline({ slos, notify }, cluster);
  let paging: Paging;
  const pagers = () => paging.destinations() as Pager[];
  async function connect(): Promise<void> {
    paging = startPaging(timeline.bot);
    await paging.stop();
    timeline.bot.destinations = () => [slackDestination, ...pagers()];
  }
  await connect();
  cleanUps.push(pagerDuty.stop, hook.stop, () => expect(pagerDuty.violations).toEqual([]));

  async function drain(): Promise<void> {
    const { store } = timeline;
    if (!timeline.isStoreDown) await store.commit([put(sweepResults, 'test', { at: timeline.now(), isJudged: true })]);
    for (const one of pagers()) {
      for (const { key, value } of timeline.isStoreDown ? [] : await store.list(outboxOf(one))) {
        const result = await one.deliver(value);
        if (!result.ok && result.retry) break;
        await store.commit([remove(outboxOf(one), key)]);
      }
      await one.upkeep(true);
      await one.notice.post();
    }
  }
  async function pass(seconds: number): Promise<void> {
    for (let left = seconds; left > 0; left -= SWEEP_SECONDS) await timeline.pass(SWEEP_SECONDS).then(drain);
  }
  const orders = timeline.broker.add('orders');
  await pass(30);
  return {
    timeline,
    pagerDuty,
    calls,
    orders,
    pagers,
    drain,
    pass,
    paging: () => paging,
    types: () => calls.map(({ type }) => type),
    statuses: () => pagerDuty.incidents.map(({ status }) => status),
    restart: () => timeline.restart().then(connect),
    reload: (changes: object, pagerChanges = {}) =>
      timeline.bot.configProvider.replace(
        configFor(
          timeline.server.url,
          { slos, notify: { ...notify, pager: { ...pager, ...pagerChanges } }, ...changes },
          cluster,
        ),
      ),
  };
}

it('pages once with the cause and the thread, and follows the acknowledgement and the recovery across restarts', async () => {
  const { timeline, pagerDuty, calls, orders, pagers, pass, drain, types, statuses, restart } = await stage();
  const { store, bot, now } = timeline;
  orders.stall();
  while ((await readOpenIncidents(store, ['test'])).length === 0) await timeline.pass(SWEEP_SECONDS);
  const [{ value: opened }] = await store.list(outboxOf({ name: 'pager' }));
  const { incident } = opened;
  expect(await pagers()[0].isReady(opened)).toBe(false);
  const result = { subject: incident.members[0].subject, verdict: { id: 'queue/no-consumers', summary: 'Nobody.' } };
  await updateIncident(bot, incidentKey(incident), { step: (it) => diagnosed(it, result, now()), now: now() });
  expect(await pagers()[0].isReady(opened)).toBe(false);
  await store.commit([put(deliveries, `incident:${incident.id}`, { channel: CHANNEL, ts: '1.2' })]);
  expect(await pagers()[0].isReady(opened)).toBe(true);
  await drain();
  expect(pagerDuty.incidents[0].title).toMatch(/^\[test] orders is late.* Cause: Nobody\.$/);
  expect(pagerDuty.incidents[0].latest.links[0].href).toBe('https://slack.com/archives/C0OPS/p12');

  await restart();
  await pass(120);
  await timeline.press('U0ANN', timeline.message().report, 'Acknowledge');
  await drain();
  expect(statuses()).toEqual(['acknowledged']);
  await restart();
  orders.mend();
  await pass(90);
  expect(pagerDuty.actions).toEqual(['trigger', 'acknowledge', 'resolve']);
  expect(types()).toEqual(['triggered', 'acknowledged', 'resolved']);
  expect(calls[2]).toMatchObject({ key: calls[0].key, queue: 'orders', outcome: 'recovered', acknowledgedBy: 'U0ANN' });

  orders.stall();
  await pass(150);
  expect(statuses()).toEqual(['resolved', 'triggered']);
  expect(new Set(calls.map(({ id }) => id)).size).toBe(4);
});

it.each([
  ['a warning', { maxAge: '1h', warnAge: '30s' }],
  ['a shadow rule', { shadow: true }],
  ['a rule that opts out', { notify: [] }],
])('pages nobody for %s, with the store or without it', async (_, rule) => {
  const { timeline, pagerDuty, calls, orders, pass } = await stage([{ ...RULE, ...rule }]);
  orders.stall();
  await pass(180);
  timeline.isStoreDown = true;
  await pass(60);
  expect([pagerDuty.actions, calls]).toEqual([[], []]);
});

it('pages for a breach even though its warning was acknowledged', async () => {
  const { timeline, orders, pass, statuses } = await stage([{ ...RULE, maxAge: '3m', warnAge: '30s' }]);
  orders.stall();
  await pass(120);
  await timeline.press('U0ANN', timeline.message().report, 'Acknowledge');
  await pass(150);
  expect(statuses()).toEqual(['triggered']);
});

it('pages nobody under a silence, stops an open page for one, and pages again after it', async () => {
  const { timeline, orders, pass, statuses } = await stage();
  await timeline.ask('U0ANN', 'silence orders 4m');
  orders.stall();
  await pass(210);
  expect(statuses()).toEqual([]);
  await pass(60);
  expect(statuses()).toEqual(['triggered']);
  await timeline.ask('U0ANN', 'silence orders 2m');
  await pass(30);
  expect(statuses()).toEqual(['acknowledged']);
  await pass(120);
  expect(statuses()).toEqual(['resolved', 'triggered']);
});

it.each([
  ['with the store', false],
  ['while the store is down, and after', true],
])('makes one page of a storm %s', async (_, isStoreDown) => {
  const { timeline, pagerDuty, pass, types, statuses } = await stage();
  const queues = timeline.broker.addMany(40);
  await pass(30);
  timeline.isStoreDown = isStoreDown;
  for (const queue of queues) queue.stall();
  await pass(150);
  expect(pagerDuty.incidents).toMatchObject([{ title: '40 queues on test are out of SLO.' }]);
  timeline.isStoreDown = false;
  await pass(120);
  expect(statuses()).toEqual(['triggered']);
  for (const queue of queues) queue.mend();
  await pass(90);
  expect([statuses(), types()]).toEqual([['resolved'], ['triggered', 'resolved']]);
});

it('makes one page of a storm whose queues pass their limits one after another', async () => {
  const { timeline, pass, statuses } = await stage();
  const queues = timeline.broker.addMany(20);
  await pass(30);
  for (const queue of queues.slice(0, 3)) queue.stall();
  await pass(15);
  for (const queue of queues) queue.stall();
  await pass(180);
  expect(statuses()).toEqual(['triggered']);
});

it("pages each team once for an alarm's incident, and only while its own queues are in it", async () => {
  const { timeline, orders, pass, types, statuses } = await stage([{ ...RULE, notify: 'hook' }], { notify: 'pager' });
  timeline.broker.nodes[0].alarms = ['memory'];
  await pass(15);
  expect([statuses(), types()]).toEqual([['triggered'], []]);
  orders.stall();
  await pass(150);
  orders.mend();
  await pass(90);
  expect([statuses(), types()]).toEqual([['triggered'], ['triggered', 'resolved']]);
});

describe('while the store is down', () => {
  it('follows a page to its end, and does not page again for what waited in the store', async () => {
    const { timeline, orders, pass, types, statuses } = await stage();
    orders.stall();
    await timeline.pass(150);
    timeline.isStoreDown = true;
    await pass(45);
    expect(statuses()).toEqual(['triggered']);
    orders.mend();
    await pass(90);
    expect(statuses()).toEqual(['resolved']);
    timeline.isStoreDown = false;
    await pass(120);
    expect([statuses(), types()]).toEqual([['resolved'], ['triggered', 'resolved']]);
  });

  it('pages nobody twice after a restart', async () => {
    const { timeline, orders, pass, statuses, restart } = await stage();
    timeline.isStoreDown = true;
    orders.stall();
    await pass(150);
    await restart();
    await pass(150);
    timeline.isStoreDown = false;
    await pass(120);
    expect(statuses()).toEqual(['triggered']);
  });

  it('ends a page whose trouble passes just as the store comes back', async () => {
    const { timeline, calls, orders, pass, statuses } = await stage();
    timeline.isStoreDown = true;
    orders.stall();
    await pass(150);
    orders.mend();
    timeline.isStoreDown = false;
    await pass(90);
    expect([statuses(), calls[1].outcome]).toEqual([['resolved'], 'closed']);
  });

  it('pages for the watchdog, and a later process resolves that', async () => {
    const { timeline, pagerDuty, paging, drain, restart } = await stage();
    await paging().tellOfWatchdog({ cluster: 'test', unsent: [] });
    await drain();
    expect(pagerDuty.actions).toEqual([]);
    timeline.isStoreDown = true;
    await paging().tellOfWatchdog({ cluster: 'test', problem: { stage: 'store', reason: 'It is full.' }, unsent: [] });
    await drain();
    expect(pagerDuty.incidents).toMatchObject([{ status: 'triggered', title: expect.stringMatching(/store.*full/) }]);
    timeline.isStoreDown = false;
    await drain();
    await restart();
    await paging().tellOfWatchdog({ cluster: 'test', unsent: [] });
    await drain();
    expect(pagerDuty.actions).toEqual(['trigger', 'resolve']);
  });
});

it('retries without doubling, tells the channel once, and holds up no other destination', async () => {
  const { timeline, pagerDuty, orders, pass, types, statuses } = await stage();
  pagerDuty.faults.push(...Array(6).fill(503), 429, 'lost');
  orders.stall();
  await pass(150);
  expect([statuses(), types()]).toEqual([[], ['triggered']]);
  await pass(150);
  expect(statuses()).toEqual(['triggered']);
  expect(timeline.of('direct').map((said) => said.text)).toEqual([
    expect.stringMatching(/not getting through to pager.*answered 503/s),
    expect.stringContaining('getting through to pager again'),
  ]);
});

it('does not repeat what was refused as invalid, and pages as soon as a reload mends the key', async () => {
  const { timeline, pagerDuty, orders, pass, statuses, reload } = await stage();
  await reload({}, { routingKey: 'too-short' });
  orders.stall();
  await pass(300);
  expect(pagerDuty.violations.splice(0)).toHaveLength(1);
  expect(timeline.of('direct')).toMatchObject([{ text: expect.stringContaining('answered 400') }]);
  await reload({});
  await pass(15);
  expect(statuses()).toEqual(['triggered']);
});

it('pages a destination that a reload adds to an open incident, and still ends the page of one that it drops', async () => {
  const { orders, pass, types, statuses, reload } = await stage([{ ...RULE, notify: 'pager' }]);
  orders.stall();
  await pass(150);
  await reload({ slos: [{ ...RULE, notify: 'hook' }] });
  await pass(15);
  expect([statuses(), types()]).toEqual([['triggered'], ['triggered']]);
  orders.mend();
  await pass(90);
  expect([statuses(), types()]).toEqual([['resolved'], ['triggered', 'resolved']]);
});

describe('a reload of notify while a page is open', () => {
  async function paged() {
    const staged = await stage([{ ...RULE, notify: 'pager' }], {});
    staged.orders.stall();
    await staged.pass(150);
    return { ...staged, settings: { type: 'pagerduty', routingKey: ROUTING_KEY, url: staged.pagerDuty.url } };
  }

  it('ends the page of a removed destination with its trouble, and sends it no other', async () => {
    const { orders, pagers, pass, statuses, reload } = await paged();
    await reload({ notify: {}, slos: [RULE] });
    await pass(60);
    await reload({ notify: {}, slos: [RULE] });
    expect(statuses()).toEqual(['triggered']);
    orders.mend();
    await pass(90);
    expect(statuses()).toEqual(['resolved']);
    orders.stall();
    await pass(150);
    expect(statuses()).toEqual(['resolved']);
    await reload({ notify: {}, slos: [RULE] });
    expect(pagers()).toEqual([]);
  });

  it.each([0, 30])('keeps one page through a rename, %d s into the recovery', async (seconds) => {
    const { orders, pass, statuses, reload, settings } = await paged();
    if (seconds > 0) orders.mend();
    await pass(seconds);
    await reload({ notify: { oncall: settings }, slos: [{ ...RULE, notify: 'oncall' }] });
    await pass(120);
    expect(statuses()).toEqual([seconds > 0 ? 'resolved' : 'triggered']);
    orders.mend();
    await pass(120);
    expect(statuses()).toEqual(['resolved']);
  });

  it('pages the new address of a destination, and ends the page at both', async () => {
    const { timeline, orders, pass, statuses, reload } = await paged();
    const other = await startPagerDuty(timeline.now);
    cleanUps.push(other.stop);
    await reload({}, { url: other.url });
    await pass(60);
    expect([statuses(), other.actions]).toEqual([['triggered'], ['trigger']]);
    orders.mend();
    await pass(90);
    expect([statuses(), other.actions]).toEqual([['resolved'], ['trigger', 'resolve']]);
  });

  it('ends the page at the old address too when the trouble has outlasted a silence', async () => {
    const { timeline, orders, pass, statuses, reload } = await paged();
    const other = await startPagerDuty(timeline.now);
    cleanUps.push(other.stop);
    await reload({}, { url: other.url });
    await pass(30);
    await timeline.ask('U0ANN', 'silence orders 1m');
    await pass(120);
    expect(other.actions).toEqual(['trigger', 'acknowledge', 'resolve', 'trigger']);
    expect(statuses()).toEqual(['triggered']);
    orders.mend();
    await pass(120);
    expect([statuses(), other.actions.at(-1)]).toEqual([['resolved'], 'resolve']);
  });
});

it('follows a typed ack and resolve, tells nobody of a note, and pages again when the trouble goes on', async () => {
  const { timeline, calls, orders, pass, drain, types, statuses } = await stage();
  orders.stall();
  await pass(150);
  for (const text of ['ack', 'note looking', 'resolve orders a false alarm'])
    await timeline.ask('U0ANN', text).then(drain);
  expect(types()).toEqual(['triggered', 'acknowledged', 'resolved']);
  expect(calls[2]).toMatchObject({ outcome: 'closed' });
  await pass(16 * 60);
  expect(statuses()).toEqual(['resolved', 'triggered']);
});
