import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { z } from 'zod';
import { BotError } from '../common/errors';
import type { Environment } from './environment';
import { type Config, configSchema } from './schema';

export function loadConfig(environment: Environment, variables: NodeJS.ProcessEnv): Config {
  const path = environment.RMQ_BOT_CONFIG ?? 'rmq-bot.yaml';
  const text = environment.RMQ_BOT_CONFIG || existsSync(path) ? readFileSync(path, 'utf8') : '';
  const written = parse(text, (_key, value) =>
    typeof value === 'string' ? value.replace(/\$\{(\w+)\}/g, (_match, name) => variables[name] ?? '') : value,
  );
  const clusters = { default: { url: environment.RABBITMQ_URL, amqpUrl: environment.RABBITMQ_AMQP_URL } };
  const parsed = configSchema.safeParse({ clusters, ...written });
  if (parsed.success) return parsed.data;
  throw new BotError('bad-config', z.prettifyError(parsed.error));
}
