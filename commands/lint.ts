import { z } from 'zod';
import { attempt } from '../src/common/errors';
import { flagSchema } from '../src/dispatch/arguments';
import { type Context, defineCommand } from '../src/dispatch/command';
import { queueButton } from '../src/dispatch/find-queue';
import { writeArgs } from '../src/dispatch/words';
import { type Lint, lint } from '../src/lint/lint';
import { isAbridged, lintReport } from '../src/lint/report';
import { scenesInFile, scenesOnBroker } from '../src/lint/scenes';
import type { Button } from '../src/report/report';

export const lintCommand = defineCommand({
  name: 'lint',
  group: 'looks',
  summary: 'Runs every topology check on a vhost, a cluster or a definitions file, worst first.',
  examples: [
    'lint vhost=shop',
    'lint file=definitions.json',
    'lint file=definitions.json fail-on=error ignore=mirrored-queue',
  ],
  args: z.object({
    file: z.string().min(1).optional().describe('A definitions file to check with no broker. Only in a terminal.'),
    version: z
      .string()
      .regex(/^[34](\.\d+)*$/, 'needs a RabbitMQ version, such as 3.13 or 4.2')
      .optional()
      .describe("The RabbitMQ version that the file is for. Default: the file's own, else 4."),
    'fail-on': z
      .enum(['error', 'warning', 'note'], 'can be error, warning or note')
      .default('warning')
      .describe('The mildest finding that makes the exit code 1.'),
    ignore: z.string().optional().describe('Checks to leave out, as ids or globs with commas between.'),
    all: flagSchema.describe('Spells out every finding, not the first three of each kind.'),
  }),
  isOffline: ({ file }) => file !== undefined,
  async run({ file, version, 'fail-on': failOn, ignore, all }, context) {
    const ignored = ignore?.split(',').map((id) => id.trim());
    const { vhost } = context;
    const result =
      file === undefined ? await lintBrokers(context, ignored) : lint(scenesInFile(file, context, version), ignored);
    const clusters = context.clusters.map(({ name }) => name);
    const subject = file ?? (vhost === undefined ? clusters.join(', ') : `the vhost ${vhost}`);
    const cluster = file === undefined && clusters.length === 1 ? clusters[0] : undefined;
    const args = writeArgs([], { file, version, ignore, cluster, vhost, all: 'yes' });
    const showAll: Button[] = !all && isAbridged(result) ? [{ label: 'List every finding', verb: 'lint', args }] : [];
    return {
      ...lintReport(result, { subject, failOn, all }),
      buttons: [...traceWorst(result), ...showAll],
      asOf: context.now(),
    };
  },
});

/** One cluster that cannot be read leaves a gap, and does not hide the others. */
async function lintBrokers({ clusters, vhost, now }: Context, ignored?: string[]): Promise<Lint> {
  const reads = clusters.map((cluster) => scenesOnBroker(cluster, vhost, now()));
  const results = await Promise.all(reads.map(attempt));
  if (!results.some(({ ok }) => ok)) await Promise.all(reads);
  const result = lint(
    results.flatMap((each) => (each.ok ? each.value.scenes : [])),
    ignored,
  );
  return {
    ...result,
    gaps: [...results.flatMap((each) => (each.ok ? each.value.gaps : [each.reason])), ...result.gaps],
  };
}

function traceWorst({ groups }: Lint): Button[] {
  const { scene, queues: [name] = [] } = groups[0]?.[0] ?? {};
  if (!scene?.cluster || name === undefined) return [];
  return [queueButton(`Trace ${name}`, 'trace', { cluster: scene.cluster, vhost: scene.topology.vhost, name })];
}
