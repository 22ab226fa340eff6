import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { lastOf } from '../src/common/collections';
import { messageOf } from '../src/common/errors';
import { checkTuningSchema } from '../src/config/check-tuning';
import { emptyObservation } from '../src/diagnosis/observation';
import { type Broker, startBroker, startCluster } from '../test/support/broker';
import type { BrokerAccess } from '../test/support/broker-access';
import { whyNoNetworkNamespace } from '../test/support/servers/network';
import { sharedBroker } from '../test/support/shared';
import { runAlarmDrills, runClusterDrills, runFlowControlDrills } from './broken-brokers';
import { type Drill, QUEUE_TYPES } from './drill';
import { drills, drillsMatching } from './list';
import { runPartitionDrills } from './partition';
import { type DrillResult, describeDiagnosis, runSideBySide, score, variantsOf } from './run';
import { runStatisticsDrills } from './statistics';

const USAGE = `npm run drill -- [name or glob]... [options]
  name or glob     just the drills with this name or verdict, as in 'slow workers' 'prefetch/*'
  --only pattern   just those whose name or verdict matches a regular expression
  --list           print the drills that can be chosen, and stage nothing
  --type quorum    just on classic or on quorum queues (default both)
  --parts a,b      of queues, frameworks, reports, alarms, flood, cluster, statistics and partition (default all)
  --version 3.13   the broker to stage them on (default 4.2)
  --apart          stage queues, frameworks and reports on two nodes: queues on one, clients on the other
  --seeds 1,2,3    one run for each seed (default 1)
  --record folder  keep what was observed
  --replay folder  judge what was kept, with no broker
  --verbose        print each headline
With RMQ_BOT_TEST_BROKER set and no version asked for, the parts "queues", "frameworks" and "reports" use that broker.`;

const { values: options, positionals: globs } = parseArgs({
  allowPositionals: true,
  options: {
    version: { type: 'string' },
    seeds: { type: 'string', default: '1' },
    parts: { type: 'string' },
    only: { type: 'string' },
    apart: { type: 'boolean' },
    list: { type: 'boolean' },
    type: { type: 'string' },
    record: { type: 'string' },
    replay: { type: 'string' },
    verbose: { type: 'boolean' },
    help: { type: 'boolean' },
  },
});

const isNarrowed = globs.length > 0 || options.only !== undefined;
const unstaged: string[] = [];
const interrupted = new AbortController();

const PARTS: Record<string, (seed: number) => Promise<DrillResult[]>> = {
  queues: (seed) => onAnyBroker((broker) => stageChosen(broker, seed, 'queues')),
  frameworks: (seed) => onAnyBroker((broker) => stageChosen(broker, seed, 'frameworks')),
  reports: (seed) => onAnyBroker((broker) => stageChosen(broker, seed, 'reports')),
  alarms: (seed) => onItsOwnBroker((broker) => runAlarmDrills(broker, seed)),
  flood: (seed) =>
    onItsOwnBroker(async (broker) => [
      ...(await stageChosen(broker, seed, 'flood')),
      ...(isNarrowed ? [] : await runFlowControlDrills(broker, seed)),
    ]),
  cluster: (seed) => runClusterDrills(seed, options.version),
  statistics: (seed) => runStatisticsDrills(seed),
  partition: async (seed) => {
    const obstacle = whyNoNetworkNamespace();
    if (!obstacle) return runPartitionDrills(seed, options.version);
    console.log(`Skipped the partition: ${obstacle}.`);
    return [];
  },
};

function chosenDrills(): Drill[] {
  const only = new RegExp(options.only ?? '');
  return (globs.length > 0 ? drillsMatching(globs) : drills)
    .filter(({ name, verdict }) => only.test(`${name} ${verdict}`))
    .map((drill) => ({
      ...drill,
      types: (drill.types ?? QUEUE_TYPES).filter((type) => type === (options.type ?? type)),
    }))
    .filter(({ types }) => types.length > 0);
}

function partOf({ heavy, hasFramework, source }: Drill): string {
  if (source) return 'reports';
  if (hasFramework) return 'frameworks';
  return heavy ? 'flood' : 'queues';
}

async function stageChosen(broker: BrokerAccess, seed: number, part: string): Promise<DrillResult[]> {
  const variants = variantsOf(
    chosenDrills().filter((drill) => partOf(drill) === part),
    broker,
  );
  const { results, failures } = await runSideBySide(broker, variants, seed, interrupted.signal);
  unstaged.push(...failures);
  return results;
}

function onAnyBroker(run: (broker: BrokerAccess) => Promise<DrillResult[]>): Promise<DrillResult[]> {
  if (options.apart) return onTwoNodes(run);
  const isShared = process.env.RMQ_BOT_TEST_BROKER && !options.version && !process.env.RABBITMQ_VERSION;
  return (isShared ? onTheSharedBroker : onItsOwnBroker)(run);
}

async function onItsOwnBroker(run: (broker: Broker) => Promise<DrillResult[]>): Promise<DrillResult[]> {
  const broker = await startBroker({ version: options.version, listeningPlugins: true });
  try {
    return await run(broker);
  } finally {
    await broker.stop();
  }
}

/** As behind a load balancer. A queue that is declared through the API lives on the node that is asked. */
async function onTwoNodes(run: (broker: BrokerAccess) => Promise<DrillResult[]>): Promise<DrillResult[]> {
  const { nodes, stop } = await startCluster(2, { version: options.version, listeningPlugins: true });
  const [home, { connect, admin, amqpPort, pluginPorts }] = [nodes[0], lastOf(nodes)];
  try {
    return await run({ ...home, connect, amqpPort, pluginPorts, admin: { ...home.admin, amqpUrl: admin.amqpUrl } });
  } finally {
    await stop();
  }
}

/** The broker outlives the run, so the run's vhosts are removed, also when it is interrupted. */
async function onTheSharedBroker(run: (broker: BrokerAccess) => Promise<DrillResult[]>): Promise<DrillResult[]> {
  const broker = sharedBroker();
  const vhosts: string[] = [];
  const createVhost: BrokerAccess['createVhost'] = async (...args) => {
    const vhost = await broker.createVhost(...args);
    vhosts.push(vhost);
    return vhost;
  };
  const interrupt = (): void => interrupted.abort();
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  try {
    return await run({ ...broker, createVhost });
  } finally {
    const remove = (vhost: string): Promise<void> =>
      broker.deleteVhost(vhost).catch((error) => console.error(`Could not remove ${vhost}: ${messageOf(error)}`));
    await Promise.all(vhosts.map(remove));
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}

async function stageAll(): Promise<DrillResult[]> {
  const chosen = chosenDrills();
  if (chosen.length === 0) throw new Error('No drill is chosen. --list prints their names.');
  const parts = options.parts?.split(',') ?? (isNarrowed ? [...new Set(chosen.map(partOf))] : Object.keys(PARTS));
  const seeds = options.seeds.split(',').map(Number);
  if (!parts.every((part) => part in PARTS) || !seeds.every(Number.isInteger)) throw new Error(USAGE);
  const all: DrillResult[] = [];
  for (const seed of seeds) {
    for (const part of parts) {
      if (interrupted.signal.aborted) return all;
      console.log(`\nStaging ${part}, seed ${seed}. It takes one to seven minutes.`);
      const results = (await PARTS[part]?.(seed)) ?? [];
      if (options.record) {
        mkdirSync(options.record, { recursive: true });
        writeFileSync(
          join(options.record, `${options.version ?? 'default'}-${part}-${seed}.json`),
          JSON.stringify(results),
        );
      }
      results.forEach(print);
      all.push(...results);
    }
  }
  return all;
}

function replay(folder: string): DrillResult[] {
  const names = new Set(chosenDrills().map(({ name }) => name));
  return readdirSync(folder).flatMap((file) => {
    const kept: DrillResult[] = JSON.parse(readFileSync(join(folder, file), 'utf8'));
    const results = kept.filter(
      ({ expected, type }) => (!isNarrowed || names.has(expected.name)) && type === (options.type ?? type),
    );
    console.log(`\n${file}`);
    for (const result of results) {
      result.expected = drills.find(({ name }) => name === result.expected.name) ?? result.expected;
      // What was recorded before a source was added lacks that source.
      const blank = emptyObservation(result.observation.queue, result.observation.at, checkTuningSchema.parse({}));
      result.observation = { ...blank, ...result.observation, tuning: blank.tuning };
      print(result);
    }
    return results;
  });
}

function print(result: DrillResult): void {
  const { expected, type } = result;
  const { verdict, headline, mistakes } = score(result);
  const verdicts = `expected ${(expected.verdict ?? 'none').padEnd(30)} got ${verdict ?? 'none'}`;
  console.log(`${mistakes.length > 0 ? '✗' : '✓'} ${expected.name.padEnd(52)} ${type.padEnd(8)} ${verdicts}`);
  const details = mistakes.length > 0 ? [mistakes.join('; '), ...describeDiagnosis(result.observation)] : [];
  for (const line of details.length === 0 && options.verbose ? [headline] : details) console.log(`    ${line}`);
}

async function main(): Promise<number> {
  if (options.help) {
    console.log(USAGE);
    return 0;
  }
  if (options.type !== undefined && !QUEUE_TYPES.some((type) => type === options.type)) throw new Error(USAGE);
  if (options.list) {
    for (const drill of chosenDrills())
      console.log(`${drill.name.padEnd(60)} ${partOf(drill).padEnd(10)} ${drill.verdict ?? 'none'}`);
    return 0;
  }
  const results = options.replay ? replay(options.replay) : await stageAll();
  const isRight = (result: DrillResult): boolean => score(result).mistakes.length === 0;
  const groups = {
    faults: results.filter(({ expected }) => expected.verdict !== null),
    'healthy cases': results.filter(({ expected }) => expected.verdict === null && !expected.alsoFinds),
    'risks with no verdict': results.filter(({ expected }) => expected.verdict === null && expected.alsoFinds),
  };
  console.log();
  for (const [label, group] of Object.entries(groups))
    console.log(`Right on ${group.filter(isRight).length} of ${group.length} ${label}.`);
  for (const failure of unstaged) console.log(`✗ ${failure}`);
  const isComplete = results.length > 0 && unstaged.length === 0 && !interrupted.signal.aborted;
  return isComplete && results.every(isRight) ? 0 : 1;
}

main().then(process.exit, (error) => {
  console.error(messageOf(error));
  process.exit(2);
});
