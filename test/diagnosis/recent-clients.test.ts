import { diagnose } from '../../src/diagnosis/diagnose';
import { observe } from '../../src/diagnosis/observe';
import { refreshClientLists } from '../../src/rabbitmq/client-lists';
import { connectClusters } from '../../src/rabbitmq/cluster';
import { readUncountedConnections } from '../../src/rabbitmq/protocols';
import { RUNNING_NODE, rawQueue, serveApi } from '../rabbitmq/fake-queues';
import { configFor } from '../support/context';
import type { TestServer } from '../support/http-server';

type Fields = Record<string, unknown>;
/** A counter's or a gauge's value, by how many seconds ago. */
type Past = (ago: number) => number;

const NOW = 1_800_000_000_000;
const LISTED_SECONDS_AGO = 25;
const steady =
  (perSecond: number): Past =>
  (ago) =>
    perSecond * (3600 - ago);
const startedAgo =
  (seconds: number, perSecond: number): Past =>
  (ago) =>
    perSecond * Math.max(0, seconds - ago);

/** Fields as the broker gives them: each with its rate and its samples. */
function withHistory(values: Record<string, Past>): Fields {
  const entries = Object.entries(values).flatMap(([name, past]) => {
    const samples = Array.from({ length: 25 }, (_, step) => ({ timestamp: NOW - step * 5000, sample: past(step * 5) }));
    return [
      [name, past(0)],
      [`${name}_details`, { rate: (past(0) - past(5)) / 5, samples }],
    ];
  });
  return Object.fromEntries(entries);
}

/** `orders` gets 10 a second from `shop-api`, and three workers keep up. The other clients are idle. */
class Broker {
  readonly connections = new Map<string, Fields>();
  readonly channels = new Map<string, Fields>();
  workers = ['worker-1', 'worker-2', 'worker-3'];
  node: Fields = {};
  exchanges: Fields[] = [];
  limits: Fields[] = [];
  policies: Fields[] = [];
  dropped: Past = () => 0;
  published = steady(10);
  acked = steady(10);
  held: Past = () => 0;
  failsToList = false;

  constructor(idle: number) {
    for (const name of this.workers) this.connectWorker(name);
    this.connect('shop-api', { message_stats: withHistory({ publish: steady(10), confirm: steady(10) }) });
    for (let n = 0; n < idle; n++) this.connect(`idle-${n}`);
  }

  connect(name: string, channel: Fields = {}, connection: Fields = {}): void {
    const common = { vhost: 'shop', node: RUNNING_NODE.name, state: 'running' };
    const opened = { protocol: 'AMQP 0-9-1', connected_at: NOW - 3_600_000, channels: 1, channel_max: 2047 };
    this.connections.set(name, { ...common, ...opened, name, user: 'app', ...connection });
    const own = { name: `${name} (1)`, connection_details: { name }, confirm: true, messages_unacknowledged: 0 };
    this.channels.set(own.name, { ...common, ...own, consumer_count: 0, ...channel });
  }

  connectWorker(name: string): void {
    const message_stats = withHistory({ ack: steady(3), deliver_get: steady(3) });
    this.connect(name, { consumer_count: 1, consumer_details: [{ queue: { name: 'orders' } }], message_stats });
  }

  change(name: string, channel: Fields, connection: Fields = {}): void {
    Object.assign(this.channels.get(`${name} (1)`) ?? {}, channel);
    Object.assign(this.connections.get(name) ?? {}, connection);
  }

  disconnect(name: string): void {
    this.connections.delete(name);
    this.channels.delete(`${name} (1)`);
  }

  private queue(): Fields {
    const { published, acked, held, workers } = this;
    const messages: Past = (ago) => published(ago) - acked(ago);
    const deliver: Past = (ago) => acked(ago) + held(ago);
    return rawQueue('orders', {
      ...withHistory({ messages, messages_ready: (ago) => messages(ago) - held(ago), messages_unacknowledged: held }),
      durable: true,
      node: RUNNING_NODE.name,
      message_stats: withHistory({ publish: published, deliver, ack: acked }),
      consumers: workers.length,
      consumer_details: workers.map((name) => ({
        consumer_tag: name,
        prefetch_count: 10,
        channel_details: { name: `${name} (1)`, connection_name: name },
      })),
    });
  }

  answer([resource, first, second, part]: string[], query: URLSearchParams): unknown {
    const kind = resource === 'vhosts' ? second : resource;
    if (kind === 'channels' || kind === 'connections') {
      if (resource === kind && first) return this[kind].get(first);
      return this.failsToList ? 500 : [...this[kind].values()].map(asListed);
    }
    if (resource === 'queues' && !part) return second ? this.queue() : { items: [this.queue()], page_count: 1 };
    if (resource === 'exchanges')
      return query.has('msg_rates_age') ? this.exchanges : [{ vhost: 'shop', name: '', type: 'direct' }];
    const message_stats = withHistory({ drop_unroutable: this.dropped, return_unroutable: () => 0 });
    if (resource === 'vhosts') return [{ name: 'shop', message_stats }];
    if (resource === 'policies') return this.policies;
    if (resource === 'vhost-limits') return this.limits;
    const still = { connection_created: () => 9000, channel_created: () => 9000 };
    if (resource === 'nodes') return [{ ...RUNNING_NODE, ...withHistory(still), ...this.node }];
    return resource === 'overview' ? { rates_mode: 'basic' } : [];
  }
}

function asListed({ message_stats, ...fields }: Fields): Fields {
  const text = JSON.stringify(message_stats ?? {}, (key, value) => (key === 'samples' ? undefined : value));
  return { ...fields, message_stats: JSON.parse(text) };
}

let server: TestServer;
afterEach(() => server.stop());

/** The bot lists the clients after `before`, and is asked 25 s later. */
async function listedEarlier(before: (broker: Broker) => unknown = () => {}, idle = 400) {
  const broker = new Broker(idle);
  before(broker);
  server = await serveApi((path, query) => broker.answer(path, query));
  const clock = { at: NOW - LISTED_SECONDS_AGO * 1000 };
  const context = { config: configFor(server.url, {}, { requestsPerSecond: 1000 }), now: () => clock.at };
  const [connected] = connectClusters(context.config, context.now);
  const cluster = { ...connected, api: connected.api.with({ fresh: true }) };
  await readUncountedConnections(cluster);
  await refreshClientLists(cluster);
  clock.at = NOW;
  /** With the requests about clients that it took. */
  const ask = async (mayUseRecentClients = true) => {
    server.requests.length = 0;
    const ref = { cluster: cluster.name, vhost: 'shop', name: 'orders' };
    const { observation, conclusion = diagnose(observation) } = await observe(context, cluster, ref, {
      mayUseRecentClients,
    });
    const paths = server.requests.map((url) => decodeURIComponent(url.replace(/^\/api\/|\?.*/g, '')));
    const requests = paths.filter((path) => /channels|connections|consumers|federation/.test(path)).sort();
    return { conclusion, text: JSON.stringify(conclusion), requests, hasListed: requests.includes(LIST) };
  };
  return { broker, clock, cluster, ask };
}

const LIST = 'vhosts/shop/channels';
const BY_NAME = ['shop-api', 'worker-1', 'worker-2', 'worker-3'].map((name) => `channels/${name} (1)`);

function loseWorkers(broker: Broker, secondsAgo: number): void {
  broker.acked = (ago) => steady(10)(Math.max(ago, secondsAgo));
  for (const name of broker.workers.splice(0)) broker.disconnect(name);
}

test.each([400, 2000])("among %d other clients, only the queue's own are asked for", async (idle) => {
  const { ask } = await listedEarlier(undefined, idle);
  const { requests, conclusion } = await ask();
  expect(requests).toEqual([...BY_NAME, 'connections/shop-api']);
  expect(conclusion.headline).toContain('No fault found');
  expect(conclusion).toEqual((await ask(false)).conclusion);
});

test('a backlog behind busy workers takes no list of channels or consumers either', async () => {
  const { ask } = await listedEarlier((broker) => {
    [broker.acked, broker.held] = [steady(9), () => 30];
    for (const name of broker.workers) broker.change(name, { messages_unacknowledged: 10 });
  });
  const { requests, conclusion } = await ask();
  expect(conclusion.verdict?.id).toBe('consumers/too-slow');
  // Each worker's channel is also read for the queue's age.
  expect(requests).toEqual([...BY_NAME, ...BY_NAME.slice(1), 'connections/shop-api'].sort());
});

test.each([5, 10, 15])(
  'publishes of %d s ago that were counted a step late are no sign of a new publisher',
  async (late) => {
    const { broker, cluster, ask } = await listedEarlier();
    cluster.cache.clientLists.dueAt = 0;
    await refreshClientLists(cluster);
    broker.published = broker.acked = (ago) => steady(10)(ago === late ? ago + 5 : ago);
    expect((await ask()).hasListed).toBe(false);
  },
);

test('federation links, for which the broker goes through every channel, are read once a policy makes some', async () => {
  const { broker, ask } = await listedEarlier();
  const definition = { 'federation-upstream-set': 'all' };
  broker.policies.push({ vhost: 'shop', name: 'federate', pattern: '^x', 'apply-to': 'all', priority: 0, definition });
  expect((await ask()).requests).toContain('federation-links');
});

interface Case {
  before?(broker: Broker): unknown;
  since?(broker: Broker): unknown;
  says: string;
  lists: boolean;
}

test.each<[string, Case]>([
  ['workers that left long ago', { before: (it) => loseWorkers(it, 100), says: 'Nobody is consuming', lists: false }],
  [
    'a publisher without confirms',
    { before: (it) => it.change('shop-api', { confirm: false }), says: 'without confirms (shop-api)', lists: false },
  ],
  [
    "a publisher's connection that is now throttled",
    { since: (it) => it.change('shop-api', {}, { state: 'flow' }), says: 'in flow control: shop-api', lists: false },
  ],
  [
    'counters of an exchange that drift apart',
    {
      since: (it) =>
        it.exchanges.push({
          name: '',
          message_stats: withHistory({ publish_in: steady(30), publish_out: steady(29.8) }),
        }),
      says: 'No fault found',
      lists: false,
    },
  ],
  [
    'a new alarm',
    {
      since(broker) {
        broker.node = { mem_alarm: true };
        broker.change('idle-7', {}, { state: 'blocked' });
      },
      says: 'blocked in this vhost: idle-7',
      lists: true,
    },
  ],
  [
    'an alarm that has ended',
    {
      before: (it) => it.change('worker-1', {}, { state: 'blocked' }),
      since: (it) => it.change('worker-1', {}, { state: 'running' }),
      says: 'No fault found',
      lists: true,
    },
  ],
  [
    'a new worker',
    {
      since(broker) {
        broker.workers.push('worker-4');
        broker.connectWorker('worker-4');
      },
      says: '4 consumers',
      lists: true,
    },
  ],
  [
    'a publisher that another has replaced',
    {
      since(broker) {
        broker.disconnect('shop-api');
        broker.connect('careless', { confirm: false, message_stats: withHistory({ publish: steady(10) }) });
      },
      says: 'without confirms (careless)',
      lists: true,
    },
  ],
  [
    'a new publisher',
    {
      since(broker) {
        const added = startedAgo(20, 50);
        broker.published = broker.acked = (ago) => steady(10)(ago) + added(ago);
        broker.connect('import', { confirm: false, message_stats: withHistory({ publish: added }) });
      },
      says: 'without confirms (import)',
      lists: true,
    },
  ],
  [
    'a worker that has just lost its channel',
    {
      since(broker) {
        loseWorkers(broker, 20);
        broker.connect('worker-1', {}, { channels: 0 });
        broker.channels.delete('worker-1 (1)');
      },
      says: 'The worker may be worker-1',
      lists: true,
    },
  ],
  [
    'a suspect that has since disconnected',
    {
      before(broker) {
        loseWorkers(broker, 100);
        broker.change('idle-7', {}, { channels: 0 });
      },
      since: (it) => it.disconnect('idle-7'),
      says: 'more arrive."',
      lists: true,
    },
  ],
  [
    'publishes that have begun to reach no queue',
    {
      since(broker) {
        const lost = startedAgo(20, 5);
        broker.dropped = lost;
        broker.exchanges = [{ name: 'events', message_stats: withHistory({ publish_in: lost }) }];
        broker.change('idle-7', { message_stats: withHistory({ publish: lost, drop_unroutable: lost }) });
      },
      says: 'from idle-7 as unroutable',
      lists: true,
    },
  ],
  [
    'a new leak of connections',
    {
      since(broker) {
        broker.node = withHistory({ connection_created: startedAgo(25, 2) });
        for (let n = 0; n < 50; n++) broker.connect(`leak-${n}`, {}, { user: 'leaky', connected_at: NOW - n * 500 });
      },
      says: 'seems to leak connections',
      lists: true,
    },
  ],
  [
    'a leak that is too slow to show in the totals',
    {
      before(broker) {
        for (let n = 5; n < 250; n++) broker.connect(`leak-${n}`, {}, { user: 'leaky', connected_at: NOW - n * 6500 });
      },
      since: (it) => it.connect('leak-0', {}, { user: 'leaky', connected_at: NOW }),
      says: 'seems to leak connections',
      lists: true,
    },
  ],
  [
    'a limit that a few new clients have used up',
    {
      before: (it) => it.limits.push({ vhost: 'shop', value: { 'max-connections': 450 } }),
      since: (it) => ['a', 'b', 'c'].map((name) => it.connect(name)),
      says: 'uses 407 of its max-connections limit of 450',
      lists: true,
    },
  ],
  [
    'lists that are needed, and fail',
    {
      before: (it) => it.limits.push({ vhost: 'shop', value: { 'max-connections': 410 } }),
      since: (it) => Object.assign(it, { failsToList: true }),
      says: 'answered 500',
      lists: true,
    },
  ],
])('the diagnosis is that of fresh lists, with %s', async (_, { before, since, says, lists }) => {
  const { broker, ask } = await listedEarlier(before);
  since?.(broker);
  const { conclusion, text, hasListed } = await ask();
  expect(text).toContain(says);
  expect(hasListed).toBe(lists);
  expect(conclusion).toEqual((await ask(false)).conclusion);
});

test('few clients are always listed, and never in the background', async () => {
  const { ask } = await listedEarlier(undefined, 10);
  expect(server.requests).toHaveLength(1);
  expect((await ask()).hasListed).toBe(true);
});

test('the lists are read every 30 s, and are used neither after a failure nor when a minute old', async () => {
  const { broker, clock, cluster, ask } = await listedEarlier();
  const refreshAfter = async (seconds: number): Promise<number> => {
    clock.at += seconds * 1000;
    server.requests.length = 0;
    await refreshClientLists(cluster);
    return server.requests.length;
  };
  expect([await refreshAfter(0), await refreshAfter(5)]).toEqual([0, 2]);
  clock.at += 60_000;
  expect([(await ask()).hasListed, (await ask()).hasListed]).toEqual([true, false]);
  broker.failsToList = true;
  await refreshAfter(0);
  expect((await ask()).hasListed).toBe(true);
});

test("an exchange's counters that drift apart are a loss only if the vhost has counted one", async () => {
  const { broker, clock, ask } = await listedEarlier(undefined, 10);
  broker.exchanges.push({
    name: 'events',
    message_stats: withHistory({ publish_in: steady(30), publish_out: steady(29.6) }),
  });
  expect((await ask()).text).not.toContain('as unroutable');
  broker.dropped = steady(0.4);
  clock.at += 2000;
  expect((await ask()).text).toContain('as unroutable');
});
