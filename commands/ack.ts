import { defineCommand } from '../src/dispatch/command';
import { acknowledgeIncident, incidentArguments } from '../src/incidents/clicks';

export const ackCommand = defineCommand({
  name: 'ack',
  group: 'state',
  hidden: true,
  summary: 'Takes an incident, which stops its reminders.',
  examples: ['ack 3f9a1c07be'],
  args: incidentArguments,
  positionals: ['incident'],
  run: ({ incident }, context) => acknowledgeIncident(context, incident),
});
