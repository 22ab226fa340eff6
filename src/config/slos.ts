import { z } from 'zod';
import { durationSchema } from '../common/duration';
import { checkTuningSchema } from './check-tuning';
import { channelSchema, globSchema, scheduleSchema, timezoneSchema } from './fields';

export const sloRuleSchema = z.strictObject({
  queue: globSchema.describe('The queues that this rule covers, as a glob.'),
  vhost: globSchema.optional().describe('Limits the rule to these vhosts.'),
  cluster: globSchema.optional().describe('Limits the rule to these clusters.'),
  maxAge: durationSchema.optional().describe('The longest that a message may wait.'),
  count: z.enum(['all', 'ready']).default('all').describe('`ready` leaves out messages that consumers hold.'),
  for: durationSchema.prefault('30s').describe('Late this long before an incident opens.'),
  resolveAfter: durationSchema.prefault('1m').describe('Well this long before the incident is resolved.'),
  channel: channelSchema.optional().describe("Where incidents go. Default: the cluster's channel."),
  runbook: z.url().optional().describe('A link shown with incidents and diagnoses.'),
  logs: z.url().optional().describe('A link shown with incidents and diagnoses.'),
  dashboard: z.url().optional().describe('A link shown with incidents and diagnoses.'),
  checks: checkTuningSchema.optional().describe('Switches checks off, or tunes them, for these queues.'),
});

export type SloRule = z.output<typeof sloRuleSchema>;

export const scheduledReportSchema = z.strictObject({
  schedule: scheduleSchema.describe('When to post, as a cron expression.'),
  timezone: timezoneSchema.optional().describe('The time zone of the schedule.'),
  channel: channelSchema.describe('Where to post.'),
});
