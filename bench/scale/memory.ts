import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { nth } from '../../src/common/collections';
import { MINUTE_MS } from '../../src/common/duration';
import { startBot } from '../../test/support/bot';
import { freePort, LOOPBACK } from '../../test/support/ports';
import { temporaryFolder } from '../../test/support/servers/process';
import { startSlack } from '../../test/support/slack/stand-in';
import { waitFor } from '../../test/support/wait';
import { compiled } from '../compile';
import { HEAP_PROBE, heapTrend, liveHeap } from '../heap';
import { NEVER } from './acks';
import type { Reading } from './day';
import { type Figure, mib, times } from './figures';
import { queueName, type Shape, SLOS } from './fleet';
import { type SimulatedApi, simulatedApi } from './simulated-api';

/** How much the live heap and the store may gain in the second half of the run, and still count as flat. */
const MAX_LATE_GROWTH = 1.15;
const READ_EVERY_MS = 4000;
const QUESTIONS = [`status ${queueName(0)}`, `diagnose ${queueName(0)}`, 'status'];

/** Every service is on. */
function configOf(api: SimulatedApi, schedule: string): object {
  return {
    clusters: { bench: { url: api.url, requestsPerSecond: 1000 } },
    checks: { schedule },
    slos: SLOS,
    reports: [{ schedule: '* * * * *', channel: 'C0OPS' }],
    actions: { requesters: 'U0ASKER', approvers: 'U0LEAD' },
    heartbeatUrl: `${api.url}/heartbeat`,
  };
}

/** The whole bot for a day of a simulated clock, with incidents. It is asked and scraped during sweeps. */
export async function measureDay(shape: Shape, hours: number): Promise<Figure[]> {
  const folder = temporaryFolder('day');
  const [api, slack, port] = await Promise.all([simulatedApi(shape, true), startSlack(), freePort()]);
  const args = [JSON.stringify(configOf(api, NEVER)), String(hours)];
  const bot = fork(await compiled('bench/scale/day.js'), args, {
    execArgv: ['--expose-gc'],
    env: {
      ...slack.env,
      MALLOC_MMAP_THRESHOLD_: process.env.MALLOC_MMAP_THRESHOLD_,
      LOG_LEVEL: process.env.VERBOSE ? 'info' : 'error',
      PORT: String(port),
      RMQ_BOT_DATA_DIR: folder.path,
    },
  });
  const readings: Reading[] = [];
  let asked = 0;
  bot.on('message', async (message: Reading | 'ask') => {
    if (message !== 'ask') {
      readings.push(message);
      if (process.env.VERBOSE) console.error(message);
      return;
    }
    const [channel, question] = [`C${asked}`, nth(QUESTIONS, asked++ % QUESTIONS.length)];
    // Memory is no timing, so on a busy machine a late answer is asked for again.
    const timeoutMs = 10 * MINUTE_MS;
    await waitFor(() => slack.ask('U0ASKER', channel, question), { what: 'an answer', timeoutMs });
    const scrape = async (): Promise<string> => (await fetch(`http://${LOOPBACK}:${port}/metrics`)).text();
    await waitFor(scrape, { what: 'the metrics', timeoutMs });
    bot.send('answered');
  });
  await once(bot, 'exit');
  const alerts = slack.messages('C0OPS').filter(({ plain }) => plain.includes(queueName(0))).length;
  if (process.env.VERBOSE) for (const { plain } of slack.messages('C0OPS')) console.error(plain.split('\n')[0]);
  await Promise.all([api.stop(), slack.stop(), folder.remove()]);

  const [start, half, end] = readings;
  if (!start || !half || end?.queues !== shape.queues) throw new Error('The day did not run to its end.');
  if (alerts === 0) throw new Error('The bot announced no outage, so the day lacked its incidents.');
  const course = (key: 'heap' | 'store'): string =>
    [half, end].map((reading) => Math.round(reading[key] / 2 ** 20)).join(', ');
  const isFlat = end.heap <= half.heap * MAX_LATE_GROWTH && end.store <= half.store * MAX_LATE_GROWTH + 2 ** 20;
  const work = `${end.sweeps} sweeps, ${api.count('consumers')} polls for changes, ${asked} questions`;
  return [
    {
      what: `Memory over ${hours} h`,
      queues: shape.queues,
      measured: `${mib(end.peak)} at peak, ${times(end.peak, start.peak)} the baseline; each ${hours / 2} h, live heap ${course('heap')} MiB and store ${course('store')} MiB, ${isFlat ? 'flat' : 'growing'}; ${work}`,
      baseline: `${mib(start.peak)} before the first sweep`,
    },
  ];
}

/** `rmq-bot serve` with every service, in real time. It sweeps each second, and is asked and scraped throughout. */
export async function measureWholeBot(shape: Shape, minutes: number): Promise<Figure[]> {
  const [api, slack] = await Promise.all([simulatedApi(shape), startSlack()]);
  const bot = await startBot({ slack, config: configOf(api, '* * * * * *'), env: HEAP_PROBE });
  const heaps: number[] = [];
  for (const endsAt = Date.now() + minutes * MINUTE_MS; Date.now() < endsAt; await sleep(READ_EVERY_MS)) {
    await slack.ask('U0ASKER', 'C0OPS', 'status');
    await (await fetch(`${bot.url}/metrics`)).text();
    heaps.push(await liveHeap(bot));
  }
  await Promise.all([bot.stop(), slack.stop(), api.stop()]);
  // Only change tracking lists the consumers of the whole cluster.
  const polls = api.count('consumers');
  if (polls < 4) throw new Error('Changes were tracked too seldom to judge. Give more --minutes.');
  const { words, isFlat } = heapTrend(heaps);
  return [
    {
      what: `The whole bot for ${minutes} min`,
      queues: shape.queues,
      measured: `${words}, ${isFlat ? 'flat' : 'growing'}; ${polls} polls for changes`,
      baseline: '',
    },
  ];
}
