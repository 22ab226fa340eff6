import { steeringArguments, steerPlan } from '../src/actions/guard/clicks';
import { defineCommand } from '../src/dispatch/command';

export const stopCommand = defineCommand({
  name: 'stop',
  group: 'guarded',
  summary: 'Stops a running action at once.',
  examples: ['stop', 'stop orders.dlq'],
  args: steeringArguments,
  positionals: ['plan'],
  run: ({ plan }, context) => steerPlan('stop', plan, context),
});
