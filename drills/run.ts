import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { messageOf } from '../src/common/errors';
import { diagnose } from '../src/diagnosis/diagnose';
import type { Observation } from '../src/diagnosis/observation';
import { observe } from '../src/diagnosis/observe';
import type { BrokerAccess } from '../test/support/broker-access';
import { clusterAt, configFor } from '../test/support/context';
import { type Drill, type QueueType, WORK } from './drill';
import { openStage } from './stage';

const DEFAULT_SECONDS = 45;
const PATIENCE_MS = 15_000;
/** Making a vhost is heavy work, and a crowd of them would disturb the drills that already run. */
const OPENING_AT_ONCE = 6;

export type Expectation = Pick<Drill, 'name' | 'verdict' | 'alsoFinds' | 'loses'>;

export interface Result {
  expected: Expectation;
  type: QueueType;
  observation: Observation;
}

/** As someone would from a terminal: a new client, no config, no stored history, and the right only to look. */
export async function lookAt(broker: BrokerAccess, vhost: string, name = WORK): Promise<Observation> {
  const cluster = clusterAt(broker.monitor.url);
  const context = { config: configFor(broker.monitor.url), now: Date.now };
  const hurried = { ...cluster, api: cluster.api.within(PATIENCE_MS) };
  return (await observe(context, hurried, { cluster: cluster.name, vhost, name })).observation;
}

export function castOf(drills: Drill[], version: string): { drill: Drill; type: QueueType }[] {
  return drills
    .filter(({ since = 0 }) => Number.parseInt(version, 10) >= since)
    .flatMap((drill) => (drill.types ?? ['classic', 'quorum']).map((type) => ({ drill, type })));
}

/** Stages them all at once, and looks at each when its time is up. One that cannot be staged spoils no other. */
export async function runSideBySide(
  broker: BrokerAccess,
  cast: ReturnType<typeof castOf>,
  seed: number,
): Promise<{ results: Result[]; failures: string[] }> {
  const opening = pLimit(OPENING_AT_ONCE);
  const opened = await Promise.all(
    cast.map(({ drill, type }) =>
      opening(async () => ({ drill, stage: await openStage(broker, drill.name, type, seed) })),
    ),
  );
  const results: Result[] = [];
  const failures: string[] = [];
  await Promise.all(
    opened.map(async ({ drill, stage }, index) => {
      const { name, verdict, alsoFinds, loses, seconds = DEFAULT_SECONDS } = drill;
      try {
        await opening(() => drill.stage(stage));
        await sleep(seconds * 1000);
        const observation = await lookAt(broker, stage.vhost, drill.queue);
        results[index] = { expected: { name, verdict, alsoFinds, loses }, type: stage.type, observation };
      } catch (error) {
        failures.push(`${name} (${stage.type}) could not be staged: ${messageOf(error)}`);
      }
      await stage.strike();
    }),
  );
  return { results: results.filter(Boolean), failures };
}

export interface Score {
  verdict: string | null;
  headline: string;
  /** Empty when the diagnosis is right. */
  mistakes: string[];
}

export function score({ expected, observation }: Result): Score {
  const { verdict, headline, steps } = diagnose(observation);
  const found: string[] = steps.flatMap(({ findings }) => findings.map(({ id }) => id));
  const mistakes = [
    ...((verdict?.id ?? null) === expected.verdict ? [] : ['wrong verdict']),
    ...(expected.alsoFinds ?? []).filter((id) => !found.includes(id)).map((id) => `missed ${id}`),
    ...(expected.loses && !/\blost\b/.test(headline) ? ['the headline hides the loss'] : []),
  ];
  return { verdict: verdict?.id ?? null, headline, mistakes };
}
