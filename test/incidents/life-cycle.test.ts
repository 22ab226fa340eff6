import { noteAction } from '../../src/incidents/action-notes';
import { CHANNEL, lateQueue, RULE, SWEEP_SECONDS, startTimeline } from './timeline';

const ORDERS = { cluster: 'test', vhost: 'shop', name: 'orders' };
const MINUTE = 60;

describe('one late queue', () => {
  it('opens one message on time, keeps it current, and says Resolved only at the end', async () => {
    const [timeline, orders] = await lateQueue({ mention: 'S0ONCALL', runbook: 'https://wiki.example.com/orders' });
    const [post] = timeline.of('post');
    const dueAt = 30 + 60 + 30;
    expect(post.at).toBeGreaterThanOrEqual(dueAt);
    expect(post.at).toBeLessThanOrEqual(dueAt + SWEEP_SECONDS);
    expect(post).toMatchObject({ channel: CHANNEL, urgent: true, about: ORDERS });
    expect(post.text).toMatch(/orders is late: its oldest message has waited 1 min \d+ s \(SLO 1 min\)\. @S0ONCALL/);
    expect(post.text).toContain('https://wiki.example.com/orders');
    expect(post.text).toContain('/#/queues/shop/orders');
    expect(post.report.buttons?.map(({ label }) => label)).toEqual(['Acknowledge', 'Silence 1h', 'Diagnose again']);

    await timeline.pass(3 * MINUTE);
    expect(timeline.message().text).toMatch(/has waited 4 min/);
    orders.mend();
    await timeline.pass(30);
    expect(timeline.message().text).toContain('is recovering');
    expect(timeline.said.filter(({ text }) => /resolved/i.test(text))).toEqual([]);

    await timeline.pass(15);
    expect(timeline.message().text).toMatch(/Resolved after 4 min \d+ s: orders is within its SLO again/);
    expect(timeline.of('post')).toHaveLength(1);
    const [summary, ...others] = timeline.of('reply');
    expect(others).toEqual([]);
    expect(summary).toMatchObject({ thread: { key: post.key }, about: ORDERS });
    expect(summary.text).toMatch(/Consumers finished [\d,]+ messages\. The counters show none leaving/);
    expect(summary.text).toMatch(/Peak age\W+[45] min/);
    expect(await timeline.pass(5 * MINUTE)).toEqual([]);
  });

  it('says nothing of a breach that is over within `for`', async () => {
    const timeline = await startTimeline({ slos: [{ ...RULE, for: '1m' }] });
    const orders = timeline.broker.add('orders');
    await timeline.pass(30);
    orders.stall();
    await timeline.pass(105);
    orders.mend();
    await timeline.pass(2 * MINUTE);
    expect(timeline.said).toEqual([]);
  });

  it('carries on in the same thread after a restart', async () => {
    const [timeline, orders] = await lateQueue();
    await timeline.pass(MINUTE, { away: true });
    await timeline.restart();
    await timeline.pass(MINUTE);
    orders.mend();
    await timeline.pass(MINUTE);
    expect(timeline.of('post')).toHaveLength(1);
    expect(timeline.message().text).toContain('Resolved');
  });

  it('reopens its thread when it flaps, and then waits longer before it resolves', async () => {
    const [timeline, orders] = await lateQueue();
    const waits: number[] = [];
    for (let round = 0; round < 4; round++) {
      orders.mend();
      const mendedAt = timeline.seconds;
      const said = await timeline.pass(3 * MINUTE);
      waits.push((said.find(({ text }) => text.includes('Resolved'))?.at ?? Number.NaN) - mendedAt);
      orders.stall();
      await timeline.pass(2 * MINUTE);
      expect(timeline.message().text).not.toMatch(/resolved/i);
    }
    expect(waits).toEqual([45, 45, 75, 135]);
    expect(timeline.of('post')).toHaveLength(1);
    const returns = timeline.of('reply').filter(({ text }) => text.includes('It is back'));
    expect(returns.map(({ broadcast }) => broadcast)).toEqual([true, true, true, true]);
  });

  it('opens a new incident when the trouble returns much later', async () => {
    const [timeline, orders] = await lateQueue();
    orders.mend();
    await timeline.pass(32 * MINUTE);
    orders.stall();
    await timeline.pass(2 * MINUTE);
    expect(timeline.of('post')).toHaveLength(2);
    expect(timeline.message(0).text).toContain('Resolved');
  });

  it('reminds until someone acknowledges, and escalates when it is much later', async () => {
    const [timeline] = await lateQueue({ remindEvery: '5m', mention: 'U0ADA' });
    await timeline.pass(11 * MINUTE);
    expect(timeline.of('reply').map(({ text }) => /Nobody has acknowledged.*@U0ADA/s.test(text))).toEqual([true, true]);

    expect(
      (await timeline.press({ teamId: 'T0OTHER' }, timeline.message().report, 'Acknowledge')).json.error.code,
    ).toBe('not-allowed');
    const { report } = timeline.message();
    await timeline.press('U0BOB', report, 'Acknowledge');
    expect(timeline.message().text).toContain('acknowledged by @U0BOB');
    expect((await timeline.ask('U0BOB', 'incidents')).text).toMatch(/Open for .*Diagnose: \S+ diagnose orders/s);
    expect((await timeline.press('U0ADA', report, 'Acknowledge')).text).toContain('@U0BOB has already');
    const later = (await timeline.pass(15 * MINUTE)).filter(({ kind }) => kind === 'reply');
    expect(later.map(({ text }) => text.includes('Getting worse'))).toEqual([true]);
  });

  it('warns with a forecast, then escalates in the same thread', async () => {
    const timeline = await startTimeline({ slos: [{ ...RULE, maxAge: '6m', warnAge: '90s', mention: 'U0ADA' }] });
    const orders = timeline.broker.add('orders');
    await timeline.pass(30);
    orders.stall();
    await timeline.pass(3 * MINUTE);
    expect(timeline.of('post')[0].text).toMatch(/close to its SLO.*breaches in about 4 min/);
    expect(timeline.message().text).not.toContain('@U0ADA');
    await timeline.pass(4 * MINUTE);
    expect(timeline.of('post')).toHaveLength(1);
    expect(timeline.of('reply')).toMatchObject([
      { broadcast: true, text: expect.stringMatching(/Now a breach.*@U0ADA/) },
    ]);
  });

  it('tells the thread of an action, and lists it in the closing timeline', async () => {
    const [timeline, orders] = await lateQueue();
    const event = {
      type: 'action-finished',
      at: timeline.now(),
      planId: 'p',
      action: 'close',
      tone: 'info',
      summary: 'Closed 1 connection.',
    } as const;
    expect(await noteAction(timeline.bot, { ...event, queues: [{ ...ORDERS, name: 'other' }] })).toEqual([]);
    await timeline.store.commit(await noteAction(timeline.bot, { ...event, queues: [ORDERS, ORDERS] }));
    orders.mend();
    await timeline.pass(MINUTE);
    const replies = timeline.of('reply').map(({ text }) => text);
    expect(replies).toEqual([
      expect.stringContaining('Closed 1'),
      expect.stringMatching(/Timeline.*Opened.*Closed 1.*Resolved/s),
    ]);
  });
});

describe('what does not count as recovery', () => {
  it.each([
    ['an unknown age', { counters: null }],
    ['a queue with no statistics at all', { counters: null, depth: null, ready: null, unacked: null }],
  ])('%s', async (_name, changes) => {
    const [timeline, orders] = await lateQueue();
    orders.changes = changes;
    await timeline.pass(3 * MINUTE);
    expect(timeline.message().text).toContain('has an unknown age');
    expect(timeline.said.filter(({ text }) => /resolved/i.test(text))).toEqual([]);
  });

  it('a broker that cannot be read, which is an incident of its own', async () => {
    const [timeline, orders] = await lateQueue();
    timeline.broker.isDown = true;
    orders.mend();
    await timeline.pass(3 * MINUTE);
    expect(timeline.message(0).text).toContain('out of sight');
    expect(timeline.message(1).text).toContain('The bot cannot read the queues on test. It refuses connections.');
    timeline.broker.isDown = false;
    await timeline.pass(MINUTE);
    expect(timeline.of('post')).toHaveLength(2);
    for (const index of [0, 1]) expect(timeline.message(index).text).toContain('Resolved');
  });

  it('a queue that was deleted', async () => {
    const [timeline] = await lateQueue();
    timeline.broker.queues.clear();
    await timeline.pass(5 * MINUTE);
    expect(timeline.message().text).toContain('orders has disappeared');
    await timeline.press('U0ADA', timeline.message().report, 'Removed on purpose');
    await timeline.pass(5 * MINUTE);
    expect(timeline.message().text).toMatch(/Closed after .* no recovery seen/);
    expect(timeline.of('post')).toHaveLength(1);
    expect(timeline.said.filter(({ text }) => /resolved/i.test(text))).toEqual([]);
  });

  it('a backlog that is being discarded', async () => {
    const [timeline, orders] = await lateQueue();
    orders.maxLength = 100;
    await timeline.pass(3 * MINUTE);
    expect(timeline.message().text).toContain('only because messages leave it without being done');
    expect(timeline.of('reply')).toHaveLength(1);
    orders.mend();
    await timeline.pass(90);
    // 1,200 had piled up and 1,800 more came, of which the last 100 were kept.
    expect(timeline.of('reply').at(-1)?.text).toMatch(/Resolved.*about 2,900 expired, overflowed or were purged/s);
  });

  it.each([60, 120])('a backlog that is being discarded, with %d s between sweeps', async (seconds) => {
    const [timeline, orders] = await lateQueue();
    orders.maxLength = 100;
    async function sweep(times: number): Promise<void> {
      for (let left = times; left > 0; left--) {
        await timeline.pass(seconds - SWEEP_SECONDS, { away: true });
        await timeline.pass(SWEEP_SECONDS);
      }
    }
    await sweep(6);
    expect(timeline.message().text).toContain('only because messages leave it without being done');
    orders.mend();
    await sweep(3);
    expect(timeline.message().text).toContain('Resolved');
  });

  it.each([15, 30])('says of no work that it was left undone when acks are counted %d s late', async (seconds) => {
    const [timeline, orders] = await lateQueue({ resolveAfter: '10s' });
    orders.mend();
    orders.areAcksLate = true;
    await timeline.pass(seconds);
    orders.areAcksLate = false;
    await timeline.pass(2 * MINUTE);
    expect(timeline.said.filter(({ text }) => text.includes('without being done'))).toEqual([]);
    expect(timeline.of('reply').at(-1)?.text).toMatch(/Resolved.*none leaving in any other way/s);
  });

  it('resolves after a purge, and does not count it as work done', async () => {
    const [timeline, orders] = await lateQueue();
    orders.arriving = 0;
    await timeline.pass(30);
    orders.depth = 0;
    await timeline.pass(MINUTE);
    expect(timeline.of('reply').map(({ text }) => text)).toEqual([
      expect.stringMatching(
        /Resolved.*about 1,200 expired, overflowed or were purged\. Consumers finished 0 messages/s,
      ),
    ]);
  });

  it("closes, and does not resolve, when its rule's hours end", async () => {
    const [timeline] = await lateQueue({ during: 'Mon 12:00-13:05', timezone: 'Europe/Paris' });
    await timeline.pass(4 * MINUTE);
    expect(timeline.message().text).toMatch(/Closed after .*orders is outside the hours of its rule/);
  });
});

describe('other trouble with a queue', () => {
  it('opens for an empty queue that should have had traffic', async () => {
    const timeline = await startTimeline({ slos: [{ ...RULE, expectTrafficWithin: '2m', for: '0s' }] });
    const orders = timeline.broker.add('orders');
    await timeline.pass(MINUTE);
    orders.arriving = 0;
    expect(await timeline.pass(2 * MINUTE)).toEqual([]);
    await timeline.pass(15);
    expect(timeline.message().text).toMatch(/orders is silent: no message has arrived for .*2 min 15 s/);
    orders.arriving = 1;
    await timeline.pass(MINUTE);
    expect(timeline.message().text).toContain('Resolved');
  });

  it('leaves a parked dead-letter queue alone under a glob, and opens when it grows', async () => {
    const timeline = await startTimeline();
    const dead = Object.assign(timeline.broker.add('orders.dlq'), { arriving: 0, working: 0, depth: 40 });
    expect(await timeline.pass(6 * MINUTE)).toEqual([]);
    dead.depth += 7;
    await timeline.pass(MINUTE);
    expect(timeline.message().text).toContain('orders.dlq is growing: 7 new dead letters in the last 5 min, 47');
    await timeline.pass(5 * MINUTE);
    const [summary] = timeline.of('reply');
    for (const { text } of [timeline.message(), summary]) expect(text).toMatch(/Resolved.*47 messages are still in it/);
    expect(summary.report.tone).toBe('warning');
  });

  it('notices a watched queue that went while the bot was down, and no temporary one', async () => {
    const timeline = await startTimeline({ slos: [{ ...RULE, includeTemporary: true }] });
    timeline.broker.add('orders');
    timeline.broker.add('orders-reply').changes = { autoDelete: true };
    timeline.broker.add('unwatched');
    await timeline.pass(30);
    timeline.broker.queues.clear();
    await timeline.restart();
    await timeline.pass(2 * MINUTE);
    expect(timeline.of('post').map(({ text }) => text)).toEqual([expect.stringContaining('orders has disappeared')]);
    timeline.broker.add('orders');
    await timeline.pass(MINUTE);
    expect(timeline.message().text).toContain('Resolved');
  });

  it('warns of a queue whose age has been unknown for ten minutes', async () => {
    const timeline = await startTimeline();
    timeline.broker.add('orders').changes = { counters: null, depth: 5, ready: 5 };
    expect(await timeline.pass(9 * MINUTE)).toEqual([]);
    await timeline.pass(2 * MINUTE);
    expect(timeline.of('post').map(({ text }) => text)).toEqual([expect.stringContaining('orders has an unknown age')]);
  });
});
