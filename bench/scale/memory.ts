import { join } from 'node:path';
import { serveHttp } from '../../test/support/http-server';
import { seededRandom } from '../../test/support/random';
import { temporaryFolder } from '../../test/support/servers/process';
import { runCompiled } from '../compile';
import type { Reading } from './day';
import { type Figure, mib } from './figures';
import { queueName, type Shape, VHOST } from './fleet';

const MOST_BYTES = 300 * 2 ** 20;
/** How much the live heap and the store may gain in the second half of the run, and still count as flat. */
const MOST_LATE_GROWTH = 1.15;

/** A day of sweeps on a simulated clock, in a process of its own, against a simulated management API. */
export async function measureMemory(shape: Shape, hours: number): Promise<Figure[]> {
  const folder = temporaryFolder('day');
  const nextList = simulatedQueues(shape);
  const api = await serveHttp(({ url = '' }, response) => {
    const nodes = [{ name: 'rabbit@one', running: true, mem_alarm: false, disk_free_alarm: false }];
    const body = url.startsWith('/api/queues?') ? nextList() : url.startsWith('/api/nodes') ? nodes : {};
    response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
  });
  const args = [api.url, join(folder.path, 'data'), String(hours)];
  const [start, ...quarters] = await runCompiled<Reading[]>('bench/scale/day.js', args, ['--expose-gc']);
  await Promise.all([api.stop(), folder.remove()]);

  const [half, end] = [quarters[1], quarters[3]];
  if (!start || !half || end?.watched !== shape.queues) throw new Error('The day did not run to its end.');
  const course = (key: 'heap' | 'store'): string =>
    quarters.map((reading) => Math.round(reading[key] / 2 ** 20)).join(', ');
  const isFlat = end.heap <= half.heap * MOST_LATE_GROWTH && end.store <= half.store * MOST_LATE_GROWTH + 2 ** 20;
  return [
    {
      what: `Memory over ${hours} h`,
      queues: shape.queues,
      measured: `${mib(end.peak)} at peak; each ${hours / 4} h, live heap ${course('heap')} MiB and store ${course('store')} MiB`,
      baseline: `${mib(start.peak)} before the first sweep`,
      target: { words: `at most ${mib(MOST_BYTES)}, and flat`, holds: end.peak <= MOST_BYTES && isFlat },
    },
  ];
}

/** At each call every busy queue has moved on, and holds a small backlog, so that its age has to be worked out. */
function simulatedQueues({ queues, busy }: Shape): () => object[] {
  const random = seededRandom(7);
  const totals = Array.from({ length: queues }, () => ({ published: 100, depth: 0 }));
  return () =>
    totals.map((total, index) => {
      if (index < busy) {
        total.published += random.integer(50, 500);
        total.depth = random.integer(0, 20);
      }
      const { published, depth } = total;
      const unacked = Math.min(depth, 5);
      return {
        vhost: VHOST,
        name: queueName(index),
        type: 'quorum',
        state: 'running',
        node: 'rabbit@one',
        durable: true,
        exclusive: false,
        auto_delete: false,
        arguments: { 'x-queue-type': 'quorum' },
        effective_policy_definition: {},
        consumers: 1,
        messages: depth,
        messages_ready: depth - unacked,
        messages_unacknowledged: unacked,
        message_bytes: depth * 200,
        message_stats: { publish: published, deliver: published - depth + unacked, ack: published - depth },
      };
    });
}
