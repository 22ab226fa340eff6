import { SAMPLE } from '../../../src/actions/mover/scan';
import { waitFor } from '../../support/wait';
import type { ActionClient } from './action-client';
import { LIMITED, numbers, QUORUM, type Shop } from './shop';
import { staged, stagedWithRelay } from './stage';

const COUNT = 60;
const LIMIT = 2;
const dlq = { ...QUORUM, 'x-delivery-limit': LIMIT };
const bodyOf = (n: number | string): string => `<message ${n}>`;

async function failToLastDelivery(shop: Shop): Promise<void> {
  await shop.declare('orders.parked');
  await shop.fail(COUNT, { body: bodyOf });
  await shop.requeue('orders.dlq', LIMIT);
}

async function missingFrom(shop: Shop, count = COUNT): Promise<string[]> {
  const kept = await Promise.all(['orders', 'orders.dlq', 'orders.parked'].map((queue) => shop.bodies(queue)));
  return numbers(count)
    .map(bodyOf)
    .filter((body) => !kept.flat().includes(body));
}

describe.each<[string, (actions: ActionClient) => Promise<{ text: string }>]>([
  ['replay', (actions) => actions.run('replay orders.dlq rate=100000/s')],
  ['park', (actions) => actions.run('park orders.dlq')],
  ['Inspect', (actions) => actions.ask('inspect orders.dlq')],
])('%s of messages on their last delivery', (_, act) => {
  test.concurrent(
    'a cut while the bot holds one loses none',
    stagedWithRelay({ dlq }, async (shop, actions, relay) => {
      await failToLastDelivery(shop);
      void relay.cutAt(bodyOf(3), 'bot');
      const { text } = await act(actions);
      expect(text).toMatch(/reading orders.dlq failed[\s\S]*none is missing/i);
      expect(await missingFrom(shop)).toEqual([]);
    }),
  );

  test.concurrent(
    'a cut while one is on its way to the bot loses that one, and the result says so',
    stagedWithRelay({ dlq }, async (shop, actions, relay) => {
      await failToLastDelivery(shop);
      void relay.cutAt(bodyOf(3), 'broker');
      const { text } = await act(actions);
      expect(text).toMatch(/1 message is missing/);
      expect(text).not.toMatch(/left as they were|No message is lost/);
      expect(await missingFrom(shop)).toEqual([bodyOf(3)]);
    }),
  );
});

test.concurrent(
  'the one that the bot holds is kept until the broker can be reached again',
  stagedWithRelay({ dlq }, async (shop, actions, relay) => {
    await failToLastDelivery(shop);
    const cut = relay.cutAt(bodyOf(3), 'bot');
    const id = await actions.start('park orders.dlq');
    await cut;
    relay.isDown = true;
    await waitFor(() => relay.refused > 3);
    relay.isDown = false;
    expect((await actions.result(id)).text).toMatch(/none is missing/);
    expect(await missingFrom(shop)).toEqual([]);
  }),
);

test.concurrent(
  'a low count at the head does not widen the read, since a high one can follow',
  stagedWithRelay({ dlq: { ...QUORUM, 'x-delivery-limit': 8 } }, async (shop, actions, relay) => {
    await shop.declare('orders.parked');
    await shop.fail(COUNT, { body: bodyOf });
    const holder = await shop.connection.createChannel();
    for (const _ of numbers(10)) await holder.get('orders.dlq');
    await shop.requeue('orders.dlq', 7);
    const second = await shop.connection.createChannel();
    for (const _ of numbers(COUNT - 10)) await second.get('orders.dlq');
    await holder.close();
    await shop.holds('orders.dlq', 10);
    await second.close();
    await shop.holds('orders.dlq', COUNT);

    void relay.cutAt(bodyOf(15), 'broker');
    await actions.run('park orders.dlq');

    expect(await missingFrom(shop)).toEqual([bodyOf(15)]);
  }),
);

test.concurrent(
  'past the requeued ones it reads many at once, and a cut there loses none',
  stagedWithRelay({ dlq }, async (shop, actions, relay) => {
    await shop.declare('orders.parked');
    await shop.fail(400, { body: bodyOf });
    await shop.requeue('orders.dlq', LIMIT, 5);
    void relay.cutAt(bodyOf(399), 'broker');

    expect((await actions.run('park orders.dlq')).text).toMatch(/Parked 6 messages[\s\S]*none is missing/);
    expect(await missingFrom(shop, 400)).toEqual([]);
  }),
);

test.concurrent(
  'a source that is deleted in mid-run is reported as gone',
  staged({}, async (shop, actions) => {
    await shop.fail(1000);
    const id = await actions.start('replay orders.dlq rate=50/s');
    await waitFor(async () => (await shop.ready('orders')) > 0);
    await shop.channel.deleteQueue('orders.dlq');
    expect((await actions.result(id)).text).toMatch(/orders.dlq is gone, with the \d+ messages/);
  }),
);

test(
  "an Inspect that is slow still reads to the end, and so keeps the queue's order",
  staged({ dlq: LIMITED }, async (shop, actions) => {
    await shop.fail(9, { body: String });
    // Messages that have been requeued are read one at a time.
    await shop.requeue('orders.dlq', 1);
    const hurry = jest.replaceProperty(SAMPLE, 'ms', 2);
    await actions.ask('inspect orders.dlq').finally(() => hurry.restore());
    await shop.holds('orders.dlq', 9);
    expect(await shop.bodies('orders.dlq')).toEqual(numbers(9));
  }),
);
