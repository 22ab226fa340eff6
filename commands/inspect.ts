import { z } from 'zod';
import { inspect } from '../src/actions/dead-letters/triage';
import { flagSchema } from '../src/dispatch/arguments';
import { defineCommand } from '../src/dispatch/command';

export const inspectCommand = defineCommand({
  name: 'inspect',
  group: 'guarded',
  hidden: true,
  summary: 'Samples a dead-letter queue that has a delivery limit, republishing what it reads to the tail.',
  examples: ['inspect orders.dlq'],
  args: z.object({
    queue: z.string().describe('The dead-letter queue.'),
    payloads: flagSchema.describe('Show you one redacted payload for each group, where the config allows it.'),
  }),
  positionals: ['queue'],
  run: inspect,
});
