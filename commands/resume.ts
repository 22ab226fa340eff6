import { planArguments, steerPlan } from '../src/actions/guard/clicks';
import { defineCommand } from '../src/dispatch/command';

export const resumeCommand = defineCommand({
  name: 'resume',
  group: 'guarded',
  hidden: true,
  summary: 'Resumes a paused action.',
  examples: ['resume 3f9a1c07be52'],
  args: planArguments,
  positionals: ['plan'],
  run: ({ plan }, context) => steerPlan('resume', plan, context),
});
