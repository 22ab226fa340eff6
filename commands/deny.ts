import { decisionArguments, denyPlan } from '../src/actions/guard/clicks';
import { defineCommand } from '../src/dispatch/command';

export const denyCommand = defineCommand({
  name: 'deny',
  group: 'guarded',
  hidden: true,
  summary: "Denies a plan, or withdraws one's own.",
  examples: ['deny 3f9a1c07be52 reason="the fix is not deployed"'],
  args: decisionArguments,
  positionals: ['plan'],
  run: denyPlan,
});
