import { z } from 'zod';
import { hasCode } from '../src/common/errors';
import { type Context, defineCommand } from '../src/dispatch/command';
import { chooseExchange, type Place, searchExchange } from '../src/dispatch/find-exchange';
import { findQueue } from '../src/dispatch/find-queue';
import { onlyCluster } from '../src/dispatch/scope';
import { readGrants } from '../src/rabbitmq/permissions';
import { readNeighbourhood } from '../src/rabbitmq/topology-neighbourhood';
import type { Resource } from '../src/topology/access';
import { accessReport, needsAdministratorReport } from '../src/topology/reports/access';

export const accessCommand = defineCommand({
  name: 'access',
  group: 'looks',
  summary: 'Says whether a user may configure, write and read a queue or exchange, and which pattern decides.',
  examples: ['access billing orders', 'access billing events key=order.created'],
  args: z.object({
    user: z.string().describe("The broker's user."),
    name: z.string().describe('A queue or an exchange. With `vhost=` it need not exist yet.'),
    key: z.string().optional().describe('A routing key to try against topic permissions.'),
    kind: z
      .enum(['queue', 'exchange'])
      .optional()
      .describe('Which is meant where both have the name. Default: the queue.'),
  }),
  positionals: ['user', 'name'],
  async run({ user, name, key, kind }, context) {
    const { cluster, vhost, ...resource } = await locate(context, name, kind);
    const [grants, topology] = await Promise.all([
      readGrants(cluster, vhost, user),
      readNeighbourhood(cluster, { cluster: cluster.name, vhost, name: resource.name }),
    ]);
    const report = grants
      ? accessReport(topology, grants, resource, key)
      : needsAdministratorReport(cluster.name, vhost, user);
    return { ...report, asOf: context.now() };
  },
});

async function locate(context: Context, name: string, kind?: Resource['kind']): Promise<Place & Resource> {
  let noQueue: unknown;
  if (kind !== 'exchange') {
    try {
      const { cluster, ref } = await findQueue(context, name, 'name');
      return { cluster, vhost: ref.vhost, kind: 'queue', name: ref.name };
    } catch (error) {
      if (!hasCode(error, 'not-found')) throw error;
      noQueue = error;
    }
  }
  const search = await searchExchange(context, name);
  if (kind === 'exchange' || (!kind && search.inScope.length > 0)) {
    return { ...(await chooseExchange(context, search, '', 'name')), kind: 'exchange', name: search.name };
  }
  // A refused declaration leaves nothing behind, and is the commonest reason to ask.
  if (context.vhost === undefined) throw noQueue;
  return { cluster: onlyCluster(context), vhost: context.vhost, kind: 'queue', name };
}
