import { dlqCommand } from '../../commands/dlq';
import { inspectCommand } from '../../commands/inspect';
import { parkCommand } from '../../commands/park';
import { replayCommand } from '../../commands/replay';
import { LOOK_ONLY } from '../support/broker-access';
import { waitFor } from '../support/wait';
import { publishMany, startConsumer } from '../support/workload';
import { inShop, type Shop } from './shop';

// As docs/actions.md gives them. The small actions' rights are tested with those actions.
const MAY_READ = { permissions: { ...LOOK_ONLY, read: '^dead$' } };
const MAY_MOVE = { permissions: { ...LOOK_ONLY, read: '^dead$', write: '^amq\\.default$' } };

async function stageDeadLetters({ channel, connection, ready }: Shop, args: object = {}): Promise<void> {
  await channel.assertQueue('dead', { arguments: args });
  await channel.assertQueue('dead.parked');
  await channel.assertQueue('orders', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  await publishMany(connection, { to: 'orders', count: 3 });
  const failing = await startConsumer(connection, { queue: 'orders', outcome: 'reject' });
  await waitFor(async () => (await ready('dead')) === 3);
  await failing.stop();
}

test.concurrent('dlq needs only to read the queue', () =>
  inShop(dlqCommand, MAY_READ, async (shop) => {
    await stageDeadLetters(shop);
    expect((await shop.ask('dlq dead')).text).toMatch(/orders.*rejected|rejected.*orders/s);
  }));

test.concurrent('Inspect also needs the default exchange, to put messages back', () =>
  inShop(inspectCommand, MAY_MOVE, async (shop) => {
    await stageDeadLetters(shop, { 'x-queue-type': 'quorum', 'x-delivery-limit': 5 });
    expect((await shop.ask('inspect dead')).text).toMatch(/orders.*rejected|rejected.*orders/s);
    await waitFor(async () => (await shop.ready('dead')) === 3);
  }));

test.concurrent.each([
  ['replay', 'orders', replayCommand],
  ['park', 'dead.parked', parkCommand],
])('%s needs no right on %s', (verb, destination, command) =>
  inShop(command, MAY_MOVE, async (shop) => {
    await stageDeadLetters(shop);
    expect(await shop.approve(await shop.ask(`${verb} dead`))).toMatchObject({ state: 'done' });
    expect([await shop.ready('dead'), await shop.ready(destination)]).toEqual([0, 3]);
  }),
);

test.concurrent('the shovel needs only the policymaker tag', () =>
  inShop(replayCommand, { permissions: LOOK_ONLY, tags: 'monitoring,policymaker' }, async (shop) => {
    await stageDeadLetters(shop);
    const planned = await waitFor(
      async () => {
        const answer = await shop.ask('replay dead via=shovel to=orders');
        return answer.report.postedAs && answer;
      },
      { everyMs: 1000 },
    );
    expect(await shop.approve(planned)).toMatchObject({ state: 'done' });
    expect([await shop.ready('dead'), await shop.ready('orders')]).toEqual([0, 3]);
  }));
