import { steeringArguments, steerPlan } from '../src/actions/guard/clicks';
import { defineCommand } from '../src/dispatch/command';

export const resumeCommand = defineCommand({
  name: 'resume',
  group: 'guarded',
  hidden: true,
  summary: 'Resumes a paused action.',
  examples: ['resume', 'resume orders.dlq'],
  args: steeringArguments,
  positionals: ['plan'],
  run: ({ plan }, context) => steerPlan('resume', plan, context),
});
