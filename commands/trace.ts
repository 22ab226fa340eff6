import { z } from 'zod';
import { BotError } from '../src/common/errors';
import { formatList } from '../src/common/format';
import { nearestHint, nearestNames } from '../src/common/names';
import { defineCommand } from '../src/dispatch/command';
import { findQueue, queueButton, queuePageButton } from '../src/dispatch/find-queue';
import { writeArgs } from '../src/dispatch/words';
import type { LintScene } from '../src/lint/lint';
import { scenesInFile } from '../src/lint/scenes';
import { readNeighbourhood } from '../src/rabbitmq/topology-neighbourhood';
import type { Report } from '../src/report/report';
import { traceReport } from '../src/topology/reports/trace';
import { queueNamed } from '../src/topology/topology';

export const traceCommand = defineCommand({
  name: 'trace',
  group: 'looks',
  summary: 'Draws what feeds a queue and where its failed messages go, with each setting and what set it.',
  examples: ['trace orders', 'trace orders file=definitions.json'],
  args: z.object({
    queue: z.string().describe("The queue's name."),
    file: z
      .string()
      .min(1)
      .optional()
      .describe('A definitions file to read in place of the broker. Only in a terminal.'),
  }),
  positionals: ['queue'],
  isOffline: ({ file }) => file !== undefined,
  async run({ queue: name, file }, context) {
    if (file !== undefined) return traceInFile(scenesInFile(file, context), name, file);
    const { cluster, ref } = await findQueue(context, name);
    const topology = await readNeighbourhood(cluster, ref);
    const queue = queueNamed(topology, ref.name);
    if (!queue) throw new BotError('not-found', `The queue "${ref.name}" has just been deleted.`);
    const lint = {
      label: 'Lint the vhost',
      verb: 'lint',
      args: writeArgs([], { cluster: ref.cluster, vhost: ref.vhost }),
    };
    const buttons = [
      queueButton('Diagnose', 'diagnose', ref),
      queueButton('What changed', 'changes', ref),
      lint,
      queuePageButton(cluster, ref),
    ];
    return { ...traceReport(topology, queue), buttons, asOf: context.now() };
  },
});

function traceInFile(scenes: LintScene[], name: string, file: string): Report {
  const found = scenes.flatMap(({ topology }) =>
    topology.queues.filter((queue) => queue.name === name).map((queue) => ({ topology, queue })),
  );
  const [first, second] = found;
  if (first && !second) return traceReport(first.topology, first.queue);
  const vhosts = formatList(found.map(({ topology }) => topology.vhost));
  if (first) throw new BotError('ambiguous', `${file} has a queue "${name}" in the vhosts ${vhosts}. Add vhost=.`);
  const nearest = nearestNames(
    name,
    scenes.flatMap(({ topology }) => topology.queues.map((queue) => queue.name)),
  );
  throw new BotError('not-found', `${file} has no queue "${name}".${nearestHint(nearest)}`);
}
