import { z } from 'zod';
import { clusterReport } from '../src/diagnosis/cluster-report';
import { viewCluster } from '../src/diagnosis/cluster-view';
import { defineCommand } from '../src/dispatch/command';
import { onlyCluster } from '../src/dispatch/scope';

export const clusterCommand = defineCommand({
  name: 'cluster',
  group: 'looks',
  summary: 'Shows the nodes, their alarms and headroom, links, and what would stop if each node were lost.',
  examples: ['cluster', 'cluster cluster=prod'],
  args: z.object({}),
  run: async (_, context) => clusterReport(await viewCluster(context, onlyCluster(context))),
});
