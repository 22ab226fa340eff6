#!/usr/bin/env node
import { commands } from '../commands';
import { runCli } from './cli/run';

// The bot's own parts are loaded only when it runs, which keeps a command in a terminal quick to start.
runCli(process.argv.slice(2), process.env, { commands, programs: {} }).then((exitCode) => {
  // Requests that nobody waits for any more would keep the process alive.
  process.stdout.write('', () => process.exit(exitCode));
});
