import { z } from 'zod';
import { attempt, BotError } from '../src/common/errors';
import { consumersReport } from '../src/diagnosis/consumers-report';
import { FOR_A_LIST, readClients } from '../src/diagnosis/read-clients';
import { defineCommand } from '../src/dispatch/command';
import { findQueue } from '../src/dispatch/find-queue';
import { readQueue } from '../src/rabbitmq/queues';

export const consumersCommand = defineCommand({
  name: 'consumers',
  group: 'looks',
  summary: "Lists a queue's consumers, with what each holds and how fast it acknowledges.",
  examples: ['consumers orders'],
  args: z.object({ queue: z.string().describe('The queue whose consumers to list.') }),
  positionals: ['queue'],
  async run({ queue: name }, context) {
    const { cluster, ref } = await findQueue(context, name);
    const queue = await readQueue(cluster, ref);
    if (!queue) throw new BotError('not-found', `The queue "${name}" has just been deleted.`);
    const clients = await attempt(readClients(cluster, ref.vhost, Promise.resolve(queue), FOR_A_LIST));
    return consumersReport(cluster, queue, clients);
  },
});
