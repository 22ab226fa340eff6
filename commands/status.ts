import { z } from 'zod';
import { isGlob } from '../src/common/names';
import { defineCommand } from '../src/dispatch/command';
import { statusOfEverything, statusOfGlob, statusOfQueue } from '../src/status/status';

export const statusCommand = defineCommand({
  name: 'status',
  group: 'looks',
  summary: 'Shows whether work is late: in one queue, in the queues that match a glob, or anywhere.',
  examples: ['status orders', 'status orders*', 'status'],
  args: z.object({
    queue: z.string().min(1).optional().describe('A queue or a glob. Default: every queue, with alarms and nodes.'),
  }),
  positionals: ['queue'],
  run({ queue }, context) {
    if (queue === undefined) return statusOfEverything(context);
    return isGlob(queue) ? statusOfGlob(context, queue) : statusOfQueue(context, queue);
  },
});
