import { z } from 'zod';
import { attempt, BotError, hasCode } from '../common/errors';
import { nearestHint, nearestNames } from '../common/names';
import type { Grants } from '../topology/access';
import type { Cluster } from './cluster';
import { listOf } from './lenient';

const nameSchema = z.object({ name: z.string() });
const patternsSchema = z.object({ configure: z.string(), write: z.string(), read: z.string() });
const topicsSchema = listOf(z.object({ exchange: z.string(), write: z.string(), read: z.string() }));
// Keeps password hashes out of the reply.
const query = { columns: 'name' };

/** Undefined when the bot's user is not an administrator, since nobody else may read permissions. */
export async function readGrants(cluster: Cluster, vhost: string, user: string): Promise<Grants | undefined> {
  const { api } = cluster;
  try {
    const [known, patterns, topics] = await Promise.all([
      api.find(['users', user], nameSchema, { query }),
      api.find(['permissions', vhost, user], patternsSchema),
      api.find(['topic-permissions', vhost, user], topicsSchema),
    ]);
    if (!known) throw await unknownUser(cluster, user);
    return { user, patterns: patterns?.value ?? null, topics: topics?.value ?? [] };
  } catch (error) {
    if (hasCode(error, 'broker-forbidden')) return undefined;
    throw error;
  }
}

async function unknownUser({ api, name }: Cluster, user: string): Promise<BotError> {
  const users = await attempt(api.get(['users'], listOf(nameSchema), { query }));
  const nearest = nearestNames(user, users.ok ? users.value.value.map((each) => each.name) : []);
  return new BotError(
    'not-found',
    `There is no user "${user}" on ${name}.${nearestHint(nearest)}\nUsers from LDAP or OAuth 2 get their rights there, where the bot cannot look.`,
    nearest.map((near) => ({ label: near, change: { user: near } })),
  );
}
