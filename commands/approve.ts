import { approvePlan, decisionArguments } from '../src/actions/guard/clicks';
import { actions } from '../src/actions/list';
import { defineCommand } from '../src/dispatch/command';

export const approveCommand = defineCommand({
  name: 'approve',
  group: 'guarded',
  hidden: true,
  summary: 'Approves a plan. The last approval checks its guards again and starts it.',
  examples: ['approve 3f9a1c07be52'],
  args: decisionArguments,
  positionals: ['plan'],
  run: (args, context) => approvePlan(actions, args, context),
});
