import { defineCommand } from '../src/dispatch/command';
import { dismissGoneQueues, incidentArguments } from '../src/incidents/clicks';

export const dismissCommand = defineCommand({
  name: 'dismiss',
  group: 'state',
  hidden: true,
  summary: "Marks an incident's missing queues as removed on purpose.",
  examples: ['dismiss 3f9a1c07be'],
  args: incidentArguments,
  positionals: ['incident'],
  run: ({ incident }, context) => dismissGoneQueues(context, incident),
});
