import type { Config } from '../config/schema';
import { configSchema } from '../config/schema';
import type { Command } from '../dispatch/command';
import { dispatch } from '../dispatch/dispatch';
import { connectClusters } from '../rabbitmq/cluster';
import type { Report } from '../report/report';

/** Runs a command that only looks. The shell has already split the words. */
export function look(argv: string[], commands: readonly Command[], loadConfig: () => Config): Promise<Report> {
  return dispatch(
    argv.map((text) => ({ text })),
    {
      commands,
      now: Date.now,
      connect(isOffline) {
        const config = isOffline ? configSchema.parse({}) : loadConfig();
        return { config, clusters: connectClusters(config) };
      },
    },
  );
}
