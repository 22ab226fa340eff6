import { z } from 'zod';
import { periodSchema } from '../src/config/slos';
import { defineCommand } from '../src/dispatch/command';
import { readHealth } from '../src/incidents/reports/health';
import { healthReport } from '../src/incidents/reports/health-report';

export const healthCommand = defineCommand({
  name: 'health',
  aliases: ['report'],
  group: 'looks',
  summary: 'Reports SLO attainment, incidents, the worst queues, dead letters and headroom.',
  examples: ['health', 'health 7d'],
  args: z.object({ period: periodSchema.prefault('24h').describe('How far back to look.') }),
  positionals: ['period'],
  async run({ period }, context) {
    return healthReport(await readHealth(context, period), context);
  },
});
