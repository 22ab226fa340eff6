import { z } from 'zod';
import { BotError } from '../common/errors';

export const environmentSchema = z.object({
  RABBITMQ_URL: z.string().optional().describe('Management URL of one cluster, for use without a config file.'),
  RABBITMQ_AMQP_URL: z.string().optional().describe('Its AMQP URL. Only for actions.'),
  SLACK_BOT_TOKEN: z.string().optional().describe('The bot token, `xoxb-…`.'),
  SLACK_APP_TOKEN: z.string().optional().describe('The app-level token, `xapp-…`. Set: Socket Mode.'),
  SLACK_SIGNING_SECRET: z.string().optional().describe('For HTTP mode.'),
  SLACK_API_URL: z.url().optional().describe("Another address for Slack's Web API."),
  PORT: z.coerce.number().int().min(0).max(65_535).default(3000).describe('For health, metrics and HTTP mode.'),
  RMQ_BOT_HOST: z.string().default('127.0.0.1').describe('The address to listen on. The image sets `0.0.0.0`.'),
  REDIS_URL: z.string().optional().describe('Unset: the embedded store.'),
  RMQ_BOT_DATA_DIR: z.string().default('data').describe('Folder of the embedded store.'),
  RMQ_BOT_CONFIG: z.string().optional().describe('The config file. Default: `rmq-bot.yaml`, if it exists.'),
  LOG_LEVEL: z.enum(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent']).default('info'),
});

export type Environment = z.output<typeof environmentSchema>;

export function readEnvironment(variables: NodeJS.ProcessEnv): Environment {
  const parsed = environmentSchema.safeParse(
    Object.fromEntries(Object.entries(variables).filter(([, value]) => value)),
  );
  if (parsed.success) return parsed.data;
  throw new BotError(
    'bad-config',
    parsed.error.issues.map((issue) => `${issue.path[0]?.toString()}: ${issue.message}`).join('\n'),
  );
}
