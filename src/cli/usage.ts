import { BotError } from '../common/errors';
import { nearestNames } from '../common/names';
import type { Command } from '../dispatch/command';
import type { Report } from '../report/report';

const SETTINGS = 'Settings come from the environment, .env and rmq-bot.yaml. RMQ_BOT_CONFIG names another config file.';

const PROGRAMS = {
  serve: {
    usage: 'rmq-bot serve',
    summary: `Runs the bot. It needs SLACK_BOT_TOKEN, and SLACK_APP_TOKEN or SLACK_SIGNING_SECRET. ${SETTINGS}`,
  },
  init: {
    usage: 'rmq-bot init [file] [--channel C0123ABCD] [--force]',
    summary:
      'Looks at the broker at RABBITMQ_URL, and writes rmq-bot.yaml with suggested SLOs in shadow mode. ' +
      '--channel is where incidents go, and --force overwrites a file.',
  },
  doctor: {
    usage: 'rmq-bot doctor [--page [destination]] [--json]',
    summary: `Checks the config, the brokers, the store, Slack and each destination of notify, and names the fix for each failure. Only --page pages anyone: it sends a test to each destination, or to those named. ${SETTINGS}`,
  },
};

export type ProgramName = keyof typeof PROGRAMS;

export function programNamed(word: string | undefined): ProgramName | undefined {
  return (Object.keys(PROGRAMS) as ProgramName[]).find((name) => name === word?.toLowerCase());
}

/** What only a terminal runs and a mistyped word may have meant, unless a command is nearer. */
export function nearestProgram(word: string, commands: readonly Command[]): string | undefined {
  const programs = [...Object.keys(PROGRAMS), '--version'];
  const verbs = commands.flatMap(({ name, aliases = [] }) => [name, ...aliases]);
  return nearestNames(word, [...programs, ...verbs], 1).find((name) => programs.includes(name));
}

export function usageLine(name: ProgramName): string {
  return `Usage: ${PROGRAMS[name].usage}`;
}

export function programHelp(name: ProgramName): Report {
  const { usage, summary } = PROGRAMS[name];
  return {
    tone: 'info',
    headline: usageLine(name),
    blocks: [{ kind: 'text', text: summary }],
    data: { commands: [{ name, usage, summary }] },
  };
}

/** Refuses any argument: if ignored, `serve --config staging.yaml` would quietly start on another config. */
export function refuseArguments(name: ProgramName, argv: string[], allowed = '--json'): void {
  if (argv.length > 0) throw new BotError('bad-input', `${name} takes no arguments but ${allowed}. ${SETTINGS}`);
}
