import { Publisher } from '../../src/rabbitmq/amqp/publisher';
import { AWKWARD_PROPERTIES, isIntact } from '../../test/actions/replay/awkward';
import type { Shop } from '../../test/actions/replay/shop';
import { waitFor } from '../../test/support/wait';

export interface Count {
  messages: number;
  moved: number;
  lost: number;
  duplicated: number;
  misrouted: number;
  altered: number;
}

const BODY_BYTES = 1024;
const BATCH = 1000;

/** Knows each message that was staged and where it belongs, and finds out from the queues what became of it. */
export class Ledger {
  private readonly homes: string[] = [];
  /** Messages that a fault itself destroyed, such as those in a queue when it was deleted. */
  destroyed = 0;

  constructor(private readonly shop: Shop) {}

  /** Really dead-letters `count` messages from the queue. `home` is where a replay should leave them. */
  async fail(
    count: number,
    { queue = 'orders', routingKey = 'order.paid', home = queue, properties = AWKWARD_PROPERTIES }: Staging = {},
  ): Promise<void> {
    const publisher = await Publisher.open(this.shop.connection);
    for (let sent = 0; sent < count; sent += BATCH) {
      const batch = Array.from({ length: Math.min(BATCH, count - sent) }, () => {
        const body = Buffer.from(bodyOf(this.homes.push(home) - 1));
        return { exchange: 'shop', routingKey, properties, body };
      });
      await publisher.send(batch);
    }
    await this.shop.reject(queue);
  }

  async count(): Promise<Count> {
    const { shop, homes } = this;
    const queues = await shop.broker.api<{ name: string }[]>('GET', ['queues', shop.vhost]);
    await waitFor(async () => (await shop.channel.checkQueue('orders.dlq')).consumerCount === 0);
    const count = { messages: homes.length, moved: 0, lost: 0, duplicated: 0, misrouted: 0, altered: 0 };
    const copies = homes.map(() => ({ rightful: 0, stray: 0, isMoved: false }));
    for (const { name } of queues) {
      for (const { body, properties } of await shop.drain(name)) {
        const number = Number.parseInt(body, 10);
        const found = copies[number];
        if (!found || body !== bodyOf(number) || !isIntact(properties.bytes)) count.altered++;
        if (!found) continue;
        found[name === homes[number] || name === 'orders.dlq' ? 'rightful' : 'stray']++;
        found.isMoved ||= name === homes[number] && name !== 'orders.dlq';
      }
    }
    for (const { rightful, stray, isMoved } of copies) {
      count.moved += Number(isMoved);
      count.lost += Number(rightful + stray === 0);
      count.duplicated += Math.max(0, rightful - 1);
      count.misrouted += stray;
    }
    return { ...count, lost: Math.max(0, count.lost - this.destroyed) };
  }
}

interface Staging {
  queue?: string;
  routingKey?: string;
  home?: string;
  properties?: Buffer;
}

function bodyOf(number: number): string {
  return String(number).padEnd(BODY_BYTES, '.');
}
