import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { Gauge, type Registry } from 'prom-client';
import type { Clock } from '../common/clock';
import { SECOND_MS } from '../common/duration';
import { BotError, messageOf } from '../common/errors';
import { addEnvFile } from '../config/env-file';
import type { Environment } from '../config/environment';
import { configPath, loadConfig } from '../config/load';
import type { Config } from '../config/schema';
import { readTextFile } from '../config/text-file';
import type { ConfigProvider } from './config-provider';
import { repeat, type Service } from './repeat';

/** The text is compared, since file events miss a ConfigMap's swap of links and do not cross every kind of mount. */
const READ_EVERY_MS = SECOND_MS;
/** What a refused file lacks, such as a certificate or a line in .env, can come without a change to it. */
const RETRY_REFUSED_MS = 10 * SECOND_MS;

interface ConfigSource {
  environment: Environment;
  /** Fill each `${NAME}` in the file. */
  variables: NodeJS.ProcessEnv;
}

export interface ConfigWatcher extends Service {
  /** Loads the file at the next look, whether or not it has changed. */
  reload(): void;
}

/** Given why the file is refused, or nothing once it is in force, whenever that changes. After a rejection it is called again. */
type ReloadListener = (refusal: string | undefined) => Promise<void>;

/** Puts the config file in force whenever it, or a TLS file that it names, changes. A file with any fault changes nothing. */
export function watchConfig(
  { configProvider, log, metrics, now }: { configProvider: ConfigProvider; log: Logger; metrics: Registry; now: Clock },
  { environment, variables }: ConfigSource,
  listener: ReloadListener,
): ConfigWatcher {
  const succeeded = new Gauge({
    name: 'rmq_bot_config_last_reload_successful',
    help: 'Whether the config file as it is now is in force.',
    registers: [metrics],
  });
  succeeded.set(1);
  let path = configPath(environment);
  let lastRead: string | undefined;
  let tried: { text: string; at: number; refusal?: string } | undefined;
  let told: { refusal?: string } | undefined;
  let isAskedFor = false;

  async function apply(fileText: string, hasNewTlsFiles: boolean): Promise<void> {
    // With RABBITMQ_URL set an empty file is valid, and a failed copy would end all alerting without a word.
    if (path !== undefined && readTextFile(path).trim() === '' && configProvider.config.slos.length > 0)
      throw new BotError('bad-config', `${path} is empty.`);
    const withNewVariables = { ...variables };
    addEnvFile(withNewVariables);
    const config = loadConfig({ ...environment, RMQ_BOT_CONFIG: path }, withNewVariables);
    if (textAt(path) !== fileText) return;
    const changed = changedSections(configProvider.config, config);
    // The first look mostly finds what the bot started with. Later, the same settings can name files that have changed.
    if (!tried && changed.length === 0 && !hasNewTlsFiles) return;
    await configProvider.replace(config);
    log.info({ path, changed }, 'The config was reloaded');
  }

  async function reloadIfDue(): Promise<void> {
    path = configPath(environment) ?? path;
    const fileText = textAt(path);
    const text = fileText + configProvider.newTlsDigest();
    // Half of a file that is still being written can be valid, so the same text must be read twice.
    const isSettled = text === lastRead;
    lastRead = text;
    const isRetryDue = tried?.refusal !== undefined && now() - tried.at >= RETRY_REFUSED_MS;
    if (!isAskedFor && !(isSettled && (text !== tried?.text || isRetryDue))) return;
    isAskedFor = false;
    const refusal = await apply(fileText, text !== fileText).then(() => undefined, messageOf);
    if (refusal !== undefined && refusal !== tried?.refusal)
      log.error({ reason: refusal }, 'The config was refused, and the one before it stays in force');
    // TLS files that were taken up are no longer new.
    tried = { text: refusal === undefined ? fileText : text, at: now(), refusal };
    succeeded.set(refusal === undefined ? 1 : 0);
  }

  const watching = repeat('Watching the config', READ_EVERY_MS, log, reloadIfDue);
  // Apart from the reloading, which must not wait for a store that hangs.
  const telling = repeat('Reporting on the config', READ_EVERY_MS, log, async () => {
    const outcome = tried;
    if (!outcome || (told && told.refusal === outcome.refusal)) return;
    await listener(outcome.refusal);
    told = outcome;
  });
  return {
    reload(): void {
      isAskedFor = true;
    },
    stop: async () => void (await Promise.all([watching.stop(), telling.stop()])),
  };
}

/** The file's text, or why it cannot be read. */
function textAt(path: string | undefined): string {
  try {
    return path === undefined ? '' : readTextFile(path);
  } catch (error) {
    return messageOf(error);
  }
}

function changedSections(before: Config, after: Config): string[] {
  const keys = Object.keys({ ...before, ...after }) as (keyof Config)[];
  return keys.filter((key) => key !== 'channelNames' && !isDeepStrictEqual(before[key], after[key]));
}
