import { planArguments, steerPlan } from '../src/actions/guard/clicks';
import { defineCommand } from '../src/dispatch/command';

export const pauseCommand = defineCommand({
  name: 'pause',
  group: 'guarded',
  hidden: true,
  summary: 'Pauses a running action.',
  examples: ['pause 3f9a1c07be52'],
  args: planArguments,
  positionals: ['plan'],
  run: ({ plan }, context) => steerPlan('pause', plan, context),
});
