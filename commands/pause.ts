import { steeringArguments, steerPlan } from '../src/actions/guard/clicks';
import { defineCommand } from '../src/dispatch/command';

export const pauseCommand = defineCommand({
  name: 'pause',
  group: 'guarded',
  hidden: true,
  summary: 'Pauses a running action.',
  examples: ['pause', 'pause orders.dlq'],
  args: steeringArguments,
  positionals: ['plan'],
  run: ({ plan }, context) => steerPlan('pause', plan, context),
});
