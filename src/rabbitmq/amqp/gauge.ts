import type { Channel, ChannelModel } from 'amqplib';
import pLimit from 'p-limit';
import { BotError, messageOf } from '../../common/errors';
import type { Cluster } from '../cluster';
import { closeAmqp, connectAmqp, replyCodeOf } from './connect';

export interface Level {
  ready: number;
  consumers: number;
}

const NOT_FOUND = 404;
/** The broker gives a quorum queue's leader 250 ms, and then answers for it: no messages and no consumers. */
const LEADER_LATE_MS = 240;
const MOST_ASKS = 10;

/** An empty queue with no consumers, or a quorum queue whose leader did not answer. */
export function isBlank({ ready, consumers }: Level): boolean {
  return ready === 0 && consumers === 0;
}

/** Counts by passive declare, which are current where the management API's are seconds old. It reads no message. */
export class Gauge {
  private channel: Channel | undefined;
  /** A missing queue closes the channel, and would fail the reads that wait behind it. */
  private readonly inTurn = pLimit(1);

  private constructor(private readonly connection: ChannelModel) {}

  /** On a connection of its own, which neither an alarm nor a backlog of deliveries holds up. */
  static async open(cluster: Cluster, vhost: string): Promise<Gauge> {
    return new Gauge(await connectAmqp(cluster, vhost, 'counts'));
  }

  /** Undefined when there is no such queue. */
  read(queue: string): Promise<Level | undefined> {
    return this.inTurn(async () => {
      for (let asks = 0; asks < MOST_ASKS; asks++) {
        const askedAt = performance.now();
        const level = await this.ask(queue);
        if (!level || !isBlank(level) || !(await this.wasLate(performance.now() - askedAt))) return level;
      }
      throw new BotError('broker-timeout', `Cannot count the messages in ${queue}: its leader does not answer.`);
    });
  }

  private async ask(queue: string): Promise<Level | undefined> {
    try {
      this.channel ??= (await this.connection.createChannel()).on('error', () => {});
      const { messageCount, consumerCount } = await this.channel.checkQueue(queue);
      return { ready: messageCount, consumers: consumerCount };
    } catch (error) {
      this.channel = undefined;
      if (replyCodeOf(error) === NOT_FOUND) return undefined;
      const code = replyCodeOf(error) === undefined ? 'broker-unreachable' : 'broker-forbidden';
      throw new BotError(code, `Cannot count the messages in ${queue}: ${messageOf(error)}.`);
    }
  }

  /** A distant broker is slow at everything, so the time of a request that no queue answers is taken off. */
  private async wasLate(tookMs: number): Promise<boolean> {
    if (tookMs < LEADER_LATE_MS) return false;
    const askedAt = performance.now();
    await this.channel?.prefetch(0).catch(() => {});
    return tookMs - (performance.now() - askedAt) >= LEADER_LATE_MS / 2;
  }

  close(): Promise<void> {
    return closeAmqp(this.connection);
  }
}

export async function withGauge<T>(cluster: Cluster, vhost: string, work: (gauge: Gauge) => Promise<T>): Promise<T> {
  const gauge = await Gauge.open(cluster, vhost);
  try {
    return await work(gauge);
  } finally {
    await gauge.close();
  }
}
