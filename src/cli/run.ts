import { version } from '../../package.json';
import { systemClock } from '../common/clock';
import { BotError, messageOf } from '../common/errors';
import { addEnvFile } from '../config/env-file';
import { readEnvironment } from '../config/environment';
import { loadConfig } from '../config/load';
import { defaultConfig } from '../config/precomputed';
import type { Command } from '../dispatch/command';
import { type DispatchSetup, dispatch, failureReport } from '../dispatch/dispatch';
import { checkLength } from '../dispatch/words';
import { connectClusters } from '../rabbitmq/cluster';
import type { Report } from '../report/report';
import { exitCodeOf, toJson, toText } from './output';
import { nearestProgram, type ProgramName, programHelp, programNamed } from './usage';

/** Something that only a terminal runs, such as `serve`. One that has nothing to say resolves with nothing. */
export type Program = (argv: string[], variables: NodeJS.ProcessEnv) => Promise<Report | undefined>;

interface Menu {
  commands: readonly Command[];
  programs: Record<ProgramName, Program>;
}

const HELP_WORDS = ['help', '--help', '-h'];
const VERSION_FLAGS = ['--version', '-v'];
const JSON_FLAG = /^(--|[—–])json$/i;

/** Prints the answer, and resolves with the exit code. */
export async function runCli(argv: string[], variables: NodeJS.ProcessEnv, menu: Menu): Promise<number> {
  const report = await answerInTerminal(
    argv.filter((word) => !JSON_FLAG.test(word)),
    variables,
    menu,
  );
  if (!report) return 0;
  if (argv.some((word) => JSON_FLAG.test(word))) process.stdout.write(`${JSON.stringify(toJson(report), null, 2)}\n`);
  else (report.data?.error ? process.stderr : process.stdout).write(`${toText(report, menu.commands)}\n`);
  return exitCodeOf(report);
}

async function answerInTerminal(
  argv: string[],
  variables: NodeJS.ProcessEnv,
  { commands, programs }: Menu,
): Promise<Report | undefined> {
  const [verb = '', ...rest] = argv;
  try {
    checkLength(argv.join(' '));
    if (VERSION_FLAGS.includes(verb)) return { tone: 'info', headline: version, data: { version } };
    addEnvFile(variables);
    const program = programNamed(verb);
    const asksForHelp = (word: string): boolean => HELP_WORDS.includes(word.toLowerCase());
    if (program) return rest.some(asksForHelp) ? programHelp(program) : await programs[program](rest, variables);
    const topic = asksForHelp(verb) && programNamed(rest[0]);
    if (topic) return programHelp(topic);
    const words = argv.map((text) => ({ text }));
    const report = await dispatch(words, { commands, now: systemClock, connect: connectFrom(variables) });
    return withProgramHint(report, verb, commands);
  } catch (error) {
    if (error instanceof BotError) return failureReport(error);
    const details = error instanceof Error ? error.stack : messageOf(error);
    return failureReport(new BotError('internal', `rmq-bot hit a bug.\n${details}`));
  }
}

/** The dispatcher suggests only commands and queues: it does not know of `serve`, `init` or `doctor`. */
function withProgramHint(report: Report, verb: string, commands: readonly Command[]): Report {
  const { code, message } = (report.data?.error ?? {}) as Partial<BotError>;
  if (code === undefined || code === 'ambiguous' || code === 'not-found') return report;
  const meant = nearestProgram(verb, commands);
  if (!meant) return report;
  return {
    ...failureReport(new BotError(code, `${message}\nDid you mean rmq-bot ${meant}?`)),
    buttons: report.buttons,
  };
}

function connectFrom(variables: NodeJS.ProcessEnv): DispatchSetup['connect'] {
  return (isOffline) => {
    if (isOffline) return { config: defaultConfig(), clusters: [] };
    const config = loadConfig(readEnvironment(variables), variables);
    return { config, clusters: connectClusters(config) };
  };
}
