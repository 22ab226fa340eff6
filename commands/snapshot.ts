import { z } from 'zod';
import { attempt, BotError } from '../src/common/errors';
import { flagSchema } from '../src/dispatch/arguments';
import { defineCommand, type SlackContext } from '../src/dispatch/command';
import { findQueue } from '../src/dispatch/find-queue';
import { channelMaySee, isInScope, onlyCluster } from '../src/dispatch/scope';
import { writeArgs } from '../src/dispatch/words';
import { savedSnapshotsReport, snapshotReport } from '../src/snapshots/snapshot-report';
import {
  listSnapshots,
  loadSnapshot,
  makeSnapshot,
  type SnapshotSummary,
  saveSnapshot,
} from '../src/snapshots/snapshots';

export const snapshotCommand = defineCommand({
  name: 'snapshot',
  group: 'state',
  summary: 'Saves the live state before anyone restarts anything, and attaches it as JSON.',
  examples: ['snapshot orders', 'snapshot vhost=shop', 'snapshot --saved'],
  args: z.object({
    queue: z.string().optional().describe('Only this queue, with what feeds it and its dead-letter path.'),
    saved: flagSchema.describe('Lists the saved snapshots, and takes none.'),
    id: z
      .string()
      .regex(/^[a-z\d]{1,20}$/, 'is not the id of a snapshot')
      .optional()
      .describe('Attaches a saved snapshot again.'),
  }),
  positionals: ['queue'],
  async run({ queue, saved, id }, context) {
    const { store } = context.bot;
    if (id !== undefined) {
      const snapshot = await loadSnapshot(store, id);
      if (snapshot && maySee(context, snapshot)) return snapshotReport(snapshot);
      throw new BotError(
        'not-found',
        `No snapshot ${id} can be seen here. It may have been dropped for its age, or to make room.`,
      );
    }
    if (saved) {
      const isWanted = (each: SnapshotSummary): boolean =>
        maySee(context, each) && isInScope(context, each) && (queue ?? each.queue) === each.queue;
      return savedSnapshotsReport((await listSnapshots(store)).filter(isWanted));
    }
    const found = queue === undefined ? undefined : await findQueue(context, queue);
    const subject = { vhost: found?.ref.vhost ?? context.vhost, queue: found?.ref.name };
    const snapshot = await makeSnapshot(found?.cluster ?? onlyCluster(context), subject, context.now());
    const saving = await attempt(saveSnapshot(store, snapshot));
    const args = writeArgs([], { ...subject, cluster: snapshot.cluster, timeout: '30s' });
    const buttons =
      Object.keys(snapshot.notRead).length > 0 ? [{ label: 'Try again, waiting longer', verb: 'snapshot', args }] : [];
    return { ...snapshotReport(snapshot, saving.ok ? undefined : saving.reason), buttons };
  },
});

function maySee({ config, caller }: SlackContext, { cluster, vhosts }: SnapshotSummary): boolean {
  return [undefined, ...vhosts].every((vhost) => channelMaySee(config, caller.channelId, { cluster, vhost }));
}
