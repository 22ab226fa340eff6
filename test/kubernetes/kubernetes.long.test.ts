import { createHmac } from 'node:crypto';
import { createServer } from 'node:http';
import { text as readBody } from 'node:stream/consumers';
import type { V1Role } from '@kubernetes/client-node';
import type { Channel, ChannelModel } from 'amqplib';
import { stringify } from 'yaml';
import { PERMISSIONS } from '../../src/kubernetes/permissions';
import { type RunningBot, runProgram, startBot } from '../support/bot';
import { type Login, uniqueName } from '../support/broker-access';
import { serveHttp, type TestServer } from '../support/http-server';
import { type ControlPlane, startControlPlane } from '../support/kubernetes/control-plane';
import { type RunningWorkload, runWorkload, type WorkerPod, type WorkloadOptions } from '../support/kubernetes/workers';
import { sharedBroker } from '../support/shared';
import { type SlackStandIn, startSlack } from '../support/slack/stand-in';
import type { Message } from '../support/slack/workspace';
import { waitFor } from '../support/wait';
import { type ConsumerOptions, publishMany, startConsumer, startPublisher } from '../support/workload';

// The built bot, as the service account that the Helm chart makes, on a real API server and a real broker.

const [REQUESTER, APPROVER, STRANGER] = ['U0REQUESTER', 'U0APPROVER', 'U0STRANGER'];
const HOOK_SECRET = 'a-shared-secret';
const MAY_CHANGE = ['slow', 'hung', 'shared', 'limited', 'mail', 'refunds', 'idle', 'pair'];
const LONG_MS = 150_000;
const broker = sharedBroker();
const hasButton = (label: string) => (message: Message) => message.buttons.some((each) => each.startsWith(label));

let plane: ControlPlane;
let slack: SlackStandIn;
let bot: RunningBot;
let hooks: TestServer;
/** It accepts a connection, and never answers the TLS handshake. */
let hung: TestServer;
let login: Login;
let connection: ChannelModel;
let channel: Channel;
let [vhost, otherVhost, namespace] = ['', '', ''];
let acting: { kubeconfig: string; namespace: string };
let looking: typeof acting;
const workloads: RunningWorkload[] = [];
const hookCalls: { path?: string; body: string; signature: unknown }[] = [];

beforeAll(async () => {
  [plane, slack, vhost, otherVhost] = await Promise.all([
    startControlPlane(),
    startSlack(),
    broker.createVhost('kubernetes'),
    broker.createVhost('kubernetes'),
  ]);
  [namespace, login, connection] = await Promise.all([
    plane.createNamespace('shop'),
    broker.createUser({ vhosts: [vhost, otherVhost], permissions: { configure: '^$', write: '^$', read: '^$' } }),
    broker.connect(vhost),
  ]);
  channel = await connection.createChannel();
  hooks = await serveHttp(async (request, response) => {
    hookCalls.push({
      path: request.url,
      body: await readBody(request),
      signature: request.headers['x-rmq-bot-signature'],
    });
    response.writeHead(request.url === '/broken' ? 500 : 202).end('started');
  });
  hung = await serveHttp(
    () => {},
    createServer().on('clientError', () => {}),
  );
  const actions = {
    requesters: [REQUESTER],
    approvers: [APPROVER],
    enable: ['restart', 'scale', 'run'],
    scale: { maxReplicas: 8 },
    rules: [{ queue: 'payments', protected: true }],
    hooks: {
      wake: {
        url: `${hooks.url}/wake`,
        secret: HOOK_SECRET,
        queue: 'vm',
        offerOn: 'queue/no-consumers',
        stopsWorkers: false,
      },
      broken: { url: `${hooks.url}/broken`, secret: HOOK_SECRET, stopsWorkers: false },
      kill: { url: `${hooks.url}/kill`, secret: HOOK_SECRET },
    },
  };
  const kubernetes = { namespaces: [namespace] };
  [acting, looking] = await Promise.all([
    plane.installChart({ config: { kubernetes, actions }, rbac: { workloads: MAY_CHANGE } }),
    plane.installChart({ config: { kubernetes } }),
  ]);
  const rule = { vhost, maxAge: '10s', for: '0s', resolveAfter: '5m' };
  bot = await startBot({
    slack,
    config: {
      clusters: { prod: { url: login.url, amqpUrl: login.amqpUrl(), requestsPerSecond: 200 } },
      checks: { schedule: '*/3 * * * * *' },
      kubernetes: { ...kubernetes, kubeconfig: acting.kubeconfig, timeout: '8s' },
      slos: [
        ...['slow', 'thumbnails', 'hung', 'vm'].map((queue) => ({ ...rule, queue, channel: channelOf(queue) })),
        ...['fenced', 'keda'].map((queue) => ({ queue, vhost, workload: `${namespace}/deployment/${queue}` })),
        { queue: 'idle', vhost, workload: `${namespace}/statefulset/idle` },
      ],
      channels: { '*': { vhost } },
      actions,
    },
  });
}, 900_000);

afterAll(async () => {
  await Promise.all([bot?.stop(), ...workloads.map((workload) => workload.stop())]);
  await Promise.all([
    plane?.stop(),
    slack?.stop(),
    hooks?.stop(),
    hung?.stop(),
    broker.deleteVhost(vhost),
    broker.deleteVhost(otherVhost),
  ]);
});

function channelOf(queue: string): string {
  return `C0${queue.toUpperCase()}`;
}

async function deploy(name: string, options: Pick<WorkloadOptions, 'replicas' | 'start'> & Partial<WorkloadOptions>) {
  const workload = await runWorkload(plane, { namespace, name, amqpUrl: broker.admin.amqpUrl(vhost), ...options });
  workloads.push(workload);
  return workload;
}

async function consume(pod: WorkerPod, options: ConsumerOptions): Promise<void> {
  await pod.report({ is: 'running' });
  await startConsumer(await pod.connect(), { prefetch: 2, ...options });
}

/** Each in a channel of its own, so that no test takes another's reply. */
function ask(text: string, user = REQUESTER): Promise<Message> {
  return slack.ask(user, uniqueName('C0').replace('-', '').toUpperCase(), text);
}

/** The broker's statistics show a new consumer only after some seconds. */
async function linked(queue: string, { pods }: RunningWorkload): Promise<void> {
  const namesAll = async (): Promise<boolean> => {
    const { plain } = await ask(`consumers ${queue}`, uniqueName('U0').replace('-', '').toUpperCase());
    return [...pods.keys()].every((pod) => plain.includes(pod));
  };
  await waitFor(namesAll, { what: `the pods of ${queue}`, everyMs: 2000 });
}

/** Presses the incident's action, and has the plan approved. */
async function approveOffer(incident: Message, label: string): Promise<{ plan: Message; asked: string }> {
  await slack.edited(incident, hasButton(label), LONG_MS);
  await slack.click(REQUESTER, incident, incident.buttons.find((each) => each.startsWith(label)) ?? label);
  const plan = await slack.message(incident, hasButton('Approve'), 30_000);
  const asked = plan.plain;
  await slack.click(APPROVER, plan, 'Approve');
  return { plan, asked };
}

async function workersNeeded(queue: string): Promise<number> {
  const metrics = await (await fetch(`${bot.url}/metrics`)).text();
  return Number(new RegExp(`^rmq_bot_queue_workers_needed\\{.*queue="${queue}".*\\} (\\d+)`, 'm').exec(metrics)?.[1]);
}

function inTerminal(argv: string[], config: object) {
  const files = { 'rmq-bot.yaml': stringify({ clusters: { prod: { url: login.url } }, ...config }) };
  return runProgram([...argv, '--json'], {}, files).then(({ stdout }) => JSON.parse(stdout));
}

test.concurrent('too slow, then an approved scale, then it helped', async () => {
  await channel.assertQueue('slow');
  const workload = await deploy('slow', { replicas: 2, start: (pod) => consume(pod, { queue: 'slow', workMs: 400 }) });
  await startPublisher(connection, { to: 'slow', perSecond: 10 });

  const incident = await slack.message(channelOf('slow'), hasButton('Acknowledge'), LONG_MS);
  await waitFor(async () => (await workersNeeded('slow')) > 4, { timeoutMs: LONG_MS, everyMs: 1000 });
  const { plan, asked } = await approveOffer(incident, 'Scale to');
  expect(incident.plain).toMatch(/too slow/);
  expect(incident.buttons.join()).not.toMatch(/Restart|Close/);
  expect(asked).toMatch(/Expect about .* backlog to clear.*nothing is redelivered/s);
  await slack.edited(plan, hasButton('Scale back to 2'), 30_000);
  const { replicas } = (await workload.read()).spec;
  expect(replicas).toBeGreaterThan(4);
  expect(asked).toContain(`scale ${workload.key} from 2 to ${replicas} pods`);

  const outcome = await slack.message(incident, new RegExp(`Scaling to ${replicas} (helped|did|made|may)`), LONG_MS);
  expect(outcome.plain).toContain(`Scaling to ${replicas} helped:`);
  await (await slack.click(REQUESTER, outcome, 'Scale back to 2')).reply(new RegExp(`from ${replicas} to 2 pods`));
  await (await slack.mention(REQUESTER, channelOf('slow'), 'scale 3 dry-run', incident)).reply(
    /Dry run.* to 3 pods, for slow/,
  );
  expect(slack.thread(incident).filter(({ plain }) => plain.includes('helped:'))).toHaveLength(1);
  expect(slack.violations).toEqual([]);
}, 300_000);

test.concurrent('the workload is remembered when its pods are killed for memory, and only requesters read their log', async () => {
  await channel.assertQueue('thumbnails');
  const workload = await deploy('thumbnailer', {
    replicas: 3,
    spec: { strategy: { type: 'Recreate' } },
    start: async (pod) => {
      if (pod.tag === '1') return consume(pod, { queue: 'thumbnails' });
      const lines = [
        'connecting to amqp://app:hunter2@rabbit',
        'resizing for ada@example.com',
        '<!channel> heap out of memory',
      ];
      plane.logs.set(`${namespace}/${pod.name}/previous`, lines.join('\n'));
      return pod.report({ is: 'crashing', restarts: 4, lastExit: { reason: 'OOMKilled', code: 137 } });
    },
  });
  await linked('thumbnails', workload);
  // A rollout is logged only for a workload whose link is stored, so this shows that it is.
  await workload.patchSpec({ template: { metadata: { annotations: { note: 'first' } } } });
  await waitFor(async () => (await ask('changes thumbnails', STRANGER)).plain.includes(`rollout of ${workload.key}`), {
    everyMs: 3000,
    timeoutMs: LONG_MS,
  });
  await workload.rollOut('2');
  await waitFor(() => [...workload.pods.values()].filter(({ tag }) => tag === '2').length === 3);
  await publishMany(connection, { to: 'thumbnails', count: 5 });

  const incident = await slack.message(channelOf('thumbnails'), /killed for memory/, LONG_MS);
  const diagnosis = await slack.message(incident, /killed for memory/);
  expect(diagnosis.plain).toMatch(
    /Nobody is consuming: thumbnailer's 3 pods were killed for memory, with 12 restarts since the rollout at \d\d:\d\d UTC\. Restarting or scaling will not help\./,
  );
  expect([...incident.buttons, ...diagnosis.buttons].join()).not.toMatch(/Restart|Scale/);
  await slack.message(incident, /rollout of .*image worker:1 → worker:2/i, 60_000);

  await slack.mention(REQUESTER, channelOf('thumbnails'), 'postmortem', incident);
  const { file } = await slack.message(incident, (message) => message.file !== undefined, 30_000);
  expect(file?.content).toMatch(/rollout of .*worker:1 → worker:2/);

  const refused = await (await slack.click(STRANGER, diagnosis, 'Show its last lines')).reply(/not allowed/);
  expect(refused).toMatchObject({ onlyFor: STRANGER, plain: expect.stringContaining('not allowed') });
  const log = await (await slack.click(REQUESTER, diagnosis, 'Show its last lines')).reply(/Only you see/);
  expect(log).toMatchObject({ onlyFor: REQUESTER, pings: [], plain: expect.stringContaining('heap out of memory') });
  expect(JSON.stringify(slack.all) + bot.log()).not.toMatch(/hunter2|ada@example/);
}, 300_000);

test.concurrent('stalled workers are offered a restart, which is graceful and helps', async () => {
  await channel.assertQueue('hung');
  const workload = await deploy('hung', {
    replicas: 2,
    podSpec: { terminationGracePeriodSeconds: 45 },
    start: (pod) => consume(pod, { queue: 'hung', stalled: pod.index < 2 }),
  });
  await startPublisher(connection, { to: 'hung', perSecond: 3 });

  const incident = await slack.message(channelOf('hung'), hasButton('Acknowledge'), LONG_MS);
  const { asked } = await approveOffer(incident, 'Restart hung');
  expect(asked).toMatch(/Each gets 45 s to shut down.*hold 4 unacked messages from hung/s);
  expect(await workersNeeded('hung')).toBeLessThanOrEqual(2);
  await slack.message(incident, /The restart helped:/, LONG_MS);
  expect(workload.graceGiven).toEqual([45, 45]);
}, 300_000);

test.concurrent('nothing ends a pod where close would refuse, in any vhost', async () => {
  await channel.assertQueue('shared', { autoDelete: true });
  await channel.assertQueue('limited', { arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 5 } });
  await Promise.all(['mail', 'refunds', 'payments'].map((queue) => channel.assertQueue(queue)));
  await broker.declareQueue(otherVhost, 'far', { 'x-queue-type': 'quorum', 'x-delivery-limit': 5 });
  const [shared, limited, mail, refunds] = await Promise.all([
    deploy('shared', { replicas: 2, start: (pod) => consume(pod, { queue: 'shared', stalled: true }) }),
    deploy('limited', { replicas: 2, start: (pod) => consume(pod, { queue: 'limited' }) }),
    deploy('mail', {
      replicas: 1,
      start: async (pod) => {
        await consume(pod, { queue: 'mail' });
        await startConsumer(await pod.connect(broker.admin.amqpUrl(otherVhost)), { queue: 'far' });
      },
    }),
    deploy('refunds', {
      replicas: 1,
      start: (pod) => Promise.all(['refunds', 'payments'].map((queue) => consume(pod, { queue }))),
    }),
  ]);
  await publishMany(connection, { to: 'shared', count: 9 });
  await Promise.all(
    Object.entries({ shared, limited, mail, refunds }).map(([queue, workload]) => linked(queue, workload)),
  );

  expect((await ask('restart shared')).plain).toMatch(/could lose messages.*shared is auto-delete.*9 messages/s);
  expect((await ask('scale shared 0')).plain).toMatch(/could lose messages/);
  expect((await ask('run kill shared')).plain).toMatch(/could lose messages/);
  expect((await ask('scale limited 1')).plain).toMatch(/limited has a delivery limit of 5/);
  expect((await ask('scale limited 3 dry-run')).plain).toMatch(/Dry run/);
  expect((await ask('restart mail')).plain).toContain(`far in vhost ${otherVhost} has a delivery limit`);
  expect((await ask('restart refunds')).plain).toMatch(/"payments" is protected/);
  expect([shared, limited, mail, refunds].flatMap(({ graceGiven }) => graceGiven)).toEqual([]);
  expect((await limited.read()).spec.replicas).toBe(2);
}, 180_000);

test.concurrent('a hook that stops workers is refused for a poller that holds a message under a delivery limit', async () => {
  await broker.declareQueue(vhost, 'polled', { 'x-queue-type': 'quorum', 'x-delivery-limit': 5 });
  await publishMany(connection, { to: 'polled', count: 1 });
  await (await connection.createChannel()).get('polled');
  const unacked = async () =>
    (await broker.api<{ messages_unacknowledged: number }>('GET', ['queues', vhost, 'polled'])).messages_unacknowledged;
  await waitFor(unacked, { everyMs: 1000 });
  await waitFor(async () => /polled has a delivery limit of 5/.test((await ask('run kill polled dry-run')).plain), {
    everyMs: 2000,
    timeoutMs: 20_000,
  });
});

test.concurrent('scale keeps to its maximum, to what was approved, and away from an autoscaler', async () => {
  await channel.assertQueue('idle');
  const workload = await deploy('idle', {
    kind: 'statefulset',
    replicas: 0,
    start: (pod) => pod.report({ is: 'running' }),
  });
  expect((await ask('scale idle 9')).plain).toMatch(/up to 8 replicas/);
  expect((await ask('scale idle 1.5')).plain).toMatch(/whole number/);
  expect((await ask('scale idle 2', STRANGER)).plain).toMatch(/not allowed/);
  expect((await ask('restart idle')).plain).toMatch(/scaled to zero/);

  const [first, second] = [await ask('scale idle 2'), await ask('scale idle 3')];
  await slack.click(APPROVER, first, 'Approve');
  await slack.edited(first, /Scaled .* from 0 to 2 pods/, 30_000);
  await waitFor(() => workload.pods.size === 2);
  await slack.click(APPROVER, second, 'Approve');
  await slack.edited(second, /scaled from 0 to 2 since the plan/);

  await workload.autoscale(1, 4);
  expect((await ask('scale idle 3')).plain).toMatch(/The HorizontalPodAutoscaler idle would undo it.*between 1 and 4/);
  expect((await workload.read()).spec.replicas).toBe(2);
}, 180_000);

test.concurrent('a plan is refused for a workload that the role does not name, or that KEDA holds', async () => {
  const version = {
    name: 'v1alpha1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
  };
  await plane.api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: 'scaledobjects.keda.sh' },
    spec: {
      group: 'keda.sh',
      scope: 'Namespaced',
      names: { plural: 'scaledobjects', kind: 'ScaledObject' },
      versions: [version],
    },
  });
  for (const name of ['fenced', 'keda']) {
    await channel.assertQueue(name);
    await deploy(name, { replicas: 1, start: (pod) => pod.report({ is: 'running' }) });
  }
  await waitFor(() =>
    plane.api('POST', `/apis/keda.sh/v1alpha1/namespaces/${namespace}/scaledobjects`, {
      apiVersion: 'keda.sh/v1alpha1',
      kind: 'ScaledObject',
      metadata: { name: 'by-age', annotations: { 'autoscaling.keda.sh/paused-replicas': '1' } },
      spec: { scaleTargetRef: { name: 'keda' } },
    }),
  );
  await waitFor(
    async () => /The ScaledObject by-age would undo it: it is paused/.test((await ask('scale keda 2')).plain),
    { everyMs: 2000 },
  );
  expect((await ask('scale fenced 2')).plain).toContain("The bot's Kubernetes role may not scale deployments");
  expect((await ask('restart fenced')).plain).toContain("The bot's Kubernetes role may not patch deployments");
}, 180_000);

test.concurrent('one action runs on a workload at a time, and a StatefulSet is scaled down and restarted gracefully', async () => {
  await Promise.all([channel.assertQueue('pair'), broker.declareQueue(otherVhost, 'pair')]);
  const workload = await deploy('pair', {
    kind: 'statefulset',
    replicas: 2,
    start: async (pod) => {
      await consume(pod, { queue: 'pair' });
      await startConsumer(await pod.connect(broker.admin.amqpUrl(otherVhost)), { queue: 'pair' });
    },
  });
  await linked('pair', workload);
  await linked(`pair vhost=${otherVhost}`, workload);
  const [scale, restart] = [await ask('scale pair 1'), await ask(`restart pair vhost=${otherVhost}`)];
  await slack.click(APPROVER, scale, 'Approve');
  await slack.edited(scale, /Running/, 30_000);
  await (await slack.click(APPROVER, restart, 'Approve')).reply(`Another action is running on ${workload.key}`);
  await slack.edited(scale, /Scaled .* from 2 to 1 pod/, 60_000);
  await waitFor(() => workload.pods.size === 1);

  const again = await ask('restart pair');
  await slack.click(APPROVER, again, 'Approve');
  await slack.edited(again, /is restarting the pods/, 60_000);
  await waitFor(async () => /rollout of .*pair.*a restart/.test((await ask('changes pair', STRANGER)).plain), {
    everyMs: 3000,
  });
  expect(workload.graceGiven).toEqual([30, 30]);
}, 300_000);

test.concurrent('a hook is offered for its cause, and called once, signed, at its configured address', async () => {
  await channel.assertQueue('vm');
  await publishMany(connection, { to: 'vm', count: 20 });
  expect((await ask(`run ${hooks.url}/other vm`)).plain).toMatch(/no hook .* It has wake, broken and kill/);
  expect((await ask('run constructor vm')).plain).toMatch(/no hook/);

  const incident = await slack.message(channelOf('vm'), hasButton('Acknowledge'), LONG_MS);
  const { plan } = await approveOffer(incident, 'Run wake');
  await slack.edited(plan, /The hook wake answered 202/, 30_000);
  await startConsumer(connection, { queue: 'vm', workMs: 700 });
  const [call] = hookCalls;
  expect(call?.signature).toBe(
    `sha256=${createHmac('sha256', HOOK_SECRET)
      .update(call?.body ?? '')
      .digest('hex')}`,
  );
  expect(JSON.parse(call?.body ?? '')).toMatchObject({ hook: 'wake', vhost, queue: 'vm', approvedBy: [APPROVER] });
  await slack.message(incident, /The hook wake helped/, LONG_MS);

  const failing = await ask('run broken vm');
  await slack.click(APPROVER, failing, 'Approve');
  await slack.edited(failing, /The hook broken failed: .* answered 500/, 30_000);
  expect(hookCalls.map(({ path }) => path)).toEqual(['/wake', '/broken']);
}, 300_000);

test.concurrent("the chart's roles grant what the bot asks for and no more, and doctor says what is missing", async () => {
  const { items } = await plane.api<{ items: V1Role[] }>(
    'GET',
    `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/roles`,
  );
  const granted = (name: string): string[] =>
    (items.find(({ metadata }) => metadata?.name === name)?.rules ?? [])
      .flatMap(({ verbs, apiGroups, resources = [] }) =>
        verbs.flatMap((verb) => resources.map((resource) => `${verb} ${apiGroups} ${resource}`)),
      )
      .sort();
  const needed = (...purposes: (keyof typeof PERMISSIONS)[]): string[] =>
    purposes.flatMap((purpose) => PERMISSIONS[purpose].map((permission) => permission.join(' '))).sort();
  expect(items).toHaveLength(3);
  expect(granted(`${looking.namespace}-rmq-bot-look`)).toEqual(needed('look'));
  expect(granted(`${acting.namespace}-rmq-bot-look`)).toEqual(needed('look', 'logs'));
  expect(granted(`${acting.namespace}-rmq-bot-act`)).toEqual(needed('restart', 'scale'));

  const { checks } = await inTerminal(['doctor'], {
    kubernetes: { namespaces: [namespace, 'default'], kubeconfig: looking.kubeconfig },
    actions: { requesters: [REQUESTER], approvers: [APPROVER], enable: ['scale'] },
    slos: [{ queue: 'x', workload: `${namespace}/deployment/missing` }],
  });
  const lines = checks.map(({ state, summary }: Record<string, string>) => `${state}: ${summary}`).join('\n');
  expect(lines).toContain(`warning: To scale in ${namespace}, the bot's role lacks patch deployments/scale`);
  expect(lines).toContain("problem: To look in default, the bot's role lacks list pods");
  expect(lines).toContain(`problem: ${namespace}/deployment/missing does not exist.`);
  expect(lines).not.toContain(`To look in ${namespace}`);
});

test.concurrent("a Kubernetes that is forbidden, hung or misconfigured leaves the broker's verdict, and says why", async () => {
  await channel.assertQueue('stopped');
  await publishMany(connection, { to: 'stopped', count: 3 });
  await deploy('stopped', { replicas: 0, start: async () => {} });
  await waitFor(
    async () => (await broker.api<{ messages: number }>('GET', ['queues', vhost, 'stopped'])).messages === 3,
  );
  const diagnose = async (kubeconfig: string, where = namespace, timeout = '8s') => {
    const { verdict, steps, error } = await inTerminal(['diagnose', 'stopped', `vhost=${vhost}`, 'timeout=30s'], {
      kubernetes: { namespaces: [where], kubeconfig, timeout },
      slos: [{ queue: 'stopped', workload: `${where}/deployment/stopped` }],
    });
    return error?.message ?? `${verdict?.id} ${steps[2].note ?? steps[2].reason}`;
  };
  expect(await diagnose(looking.kubeconfig)).toMatch(/^consumers\/scaled-to-zero/);
  expect(await diagnose(looking.kubeconfig, 'default')).toMatch(/^queue\/no-consumers .*role may not get deployments/);
  expect(await diagnose(plane.writeKubeconfig('wrong'))).toMatch(
    /^queue\/no-consumers .*does not accept the bot's credentials/,
  );
  expect(await diagnose(plane.writeKubeconfig('any', hung.url.replace('http:', 'https:')), namespace, '1s')).toMatch(
    /^queue\/no-consumers .*did not answer within/,
  );
  expect(await diagnose('missing.yaml')).toMatch(/^queue\/no-consumers .*missing\.yaml cannot be read/);
});
