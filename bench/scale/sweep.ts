import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOUR_MS } from '../../src/common/duration';
import { sweepMetrics } from '../../src/incidents/sweep/metrics';
import { Sweeper } from '../../src/incidents/sweep/sweeper';
import { QUEUE_COLUMNS } from '../../src/rabbitmq/queue-fields';
import { configFor, testBot } from '../../test/support/context';
import { temporaryStore } from '../../test/support/store';
import { type Figure, median, ms, timeMs } from './figures';
import { type Fleet, MESSAGE_EVERY_MS, type Shape, SLOS } from './fleet';

/** Fewer on a large broker, where each takes most of a minute. */
const roundsFor = (queues: number): number => (queues > 1000 ? 3 : 5);
const WARM_UP_SWEEPS = 2;
const MOST_TIMES_A_FETCH = 1.25;
const REQUEST_STARTS = 'http.client.request.start';

/** Whole sweeps, store commits included, in turns with bare fetches of the same list. */
export async function measureSweep({ broker }: Fleet, { queues }: Shape): Promise<Figure[]> {
  const store = await temporaryStore();
  const bot = testBot(configFor(broker.monitor.url, { slos: SLOS }), store);
  const [cluster] = bot.clusters;
  if (!cluster) throw new Error('The bot has no cluster.');
  const metrics = sweepMetrics(bot.metrics);
  const sweeper = new Sweeper(bot, cluster, metrics, MESSAGE_EVERY_MS / 1000);
  const lease = await store.acquire('sweep', 'bench', HOUR_MS);
  const listUrl = `${broker.monitor.url}/api/queues?columns=${QUEUE_COLUMNS}&enable_queue_totals=true`;

  const rounds: { fetchMs: number; sweepMs: number; cpuMs: number; requests: number }[] = [];
  for (let round = 0; round < WARM_UP_SWEEPS; round++) await outlastCaches(await timeMs(() => sweeper.sweep(lease)));
  while (rounds.length < roundsFor(queues)) {
    const fetchMs = await timeMs(() => fetchJson(listUrl));
    await outlastCaches(fetchMs);
    let requests = 0;
    const count = (): number => requests++;
    subscribe(REQUEST_STARTS, count);
    const cpu = process.cpuUsage();
    const sweepMs = await timeMs(() => sweeper.sweep(lease));
    const { user, system } = process.cpuUsage(cpu);
    unsubscribe(REQUEST_STARTS, count);
    rounds.push({ fetchMs, sweepMs, requests, cpuMs: (user + system) / 1000 });
    await outlastCaches(fetchMs);
  }
  await store.close();
  const watched = [...(metrics.standings.get(cluster.name)?.watched ?? [])].length;
  if (watched !== queues) throw new Error(`The sweep judged ${watched} of ${queues} queues.`);

  const usual = (key: keyof (typeof rounds)[number]): number => median(rounds.map((round) => round[key]));
  const ratio = usual('sweepMs') / usual('fetchMs');
  return [
    {
      what: 'A sweep',
      queues,
      measured: `${ms(usual('sweepMs'))}; ${ms(usual('cpuMs'))} of CPU, ${usual('requests')} requests`,
      baseline: `bare fetch ${ms(usual('fetchMs'))}`,
      target: { words: `${ratio.toFixed(2)}×, of at most ${MOST_TIMES_A_FETCH}×`, holds: ratio <= MOST_TIMES_A_FETCH },
    },
  ];
}

function fetchJson(url: string): Promise<unknown> {
  return new Promise((resolve, reject) => {
    get(url, (response) => text(response).then(JSON.parse).then(resolve, reject)).on('error', reject);
  });
}

/** The broker keeps part of a list for five times as long as that part took, and the bot shares a reply for a second. */
function outlastCaches(listMs: number): Promise<void> {
  return sleep(Math.min(MESSAGE_EVERY_MS, Math.max(1100, 3 * listMs)));
}
