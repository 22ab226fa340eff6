import { z } from 'zod';
import { BotError } from '../src/common/errors';
import { globSchema } from '../src/config/fields';
import { limitSchema } from '../src/config/slos';
import { defineCommand } from '../src/dispatch/command';
import { ruleList } from '../src/incidents/reports/rule-list';
import { setSlo, unsetSlo } from '../src/incidents/slo-editing';

export const sloCommand = defineCommand({
  name: 'slo',
  aliases: ['slos'],
  group: 'state',
  summary: 'Lists the SLO rules and the queues that have none, or sets a limit.',
  examples: ['slo', 'slo orders*', 'slo set orders 2m', 'slo unset orders'],
  args: z.object({
    action: z.string().optional().describe('`set` or `unset`. Any other word is a queue or glob whose rules to list.'),
    queue: globSchema.optional().describe('The queue or glob to set or unset.'),
    maxAge: limitSchema.optional().describe('The longest that a message may wait.'),
  }),
  positionals: ['action', 'queue', 'maxAge'],
  async run({ action, queue, maxAge }, context) {
    const verb = action?.toLowerCase() ?? 'list';
    if (verb === 'set' && queue !== undefined && maxAge !== undefined) return setSlo(context, queue, maxAge);
    if (verb === 'unset' && queue !== undefined && maxAge === undefined) return unsetSlo(context, queue);
    if (verb === 'list' && maxAge === undefined) return ruleList(context, queue);
    if (verb !== 'set' && verb !== 'unset' && queue === undefined) return ruleList(context, action);
    throw new BotError(
      'bad-input',
      'Write it as slo set <queue> <duration>, or slo unset <queue>.\nFor example: slo set orders 2m',
    );
  },
});
