import { planArguments, steerPlan } from '../src/actions/guard/clicks';
import { defineCommand } from '../src/dispatch/command';

export const stopCommand = defineCommand({
  name: 'stop',
  group: 'guarded',
  hidden: true,
  summary: 'Stops a running action at once.',
  examples: ['stop 3f9a1c07be52'],
  args: planArguments,
  positionals: ['plan'],
  run: ({ plan }, context) => steerPlan('stop', plan, context),
});
