import { type DestinationStream, type Logger, pino } from 'pino';
import { messageOf } from '../common/errors';

const HIDDEN = '[hidden]';
const SECRET_SHAPES = /(?<=:\/\/)[^\s/"@]*:[^\s"]*(?=@)|\bx(?:ox[a-z]|app)-[\w-]+|(?<=hooks\.slack\.com\/)[\w/-]+/g;
/** Hiding a password such as `bot` everywhere would garble the log, and give it away by the gaps. */
const SHORTEST_HIDDEN = 6;

/** JSON lines in which no token, URL credential or listed secret survives, whichever library wrote it. */
export function createLog(level: string, secrets: (string | undefined)[], destination?: DestinationStream): Logger {
  const known = secrets
    .filter((secret): secret is string => secret !== undefined && secret.length >= SHORTEST_HIDDEN)
    .flatMap((secret) => [JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)]);
  const scrub = (line: string): string =>
    known.reduce((text, secret) => text.replaceAll(secret, HIDDEN), line).replace(SECRET_SHAPES, HIDDEN);
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: describeError },
      hooks: { streamWrite: scrub },
    },
    destination,
  );
}

/** Clients hang whole requests on their errors, credentials included, so only these fields are kept. */
function describeError(error: unknown): Record<string, unknown> {
  if (!(error instanceof Error)) return { message: messageOf(error) };
  return 'code' in error
    ? { code: error.code, message: error.message }
    : { message: error.message, stack: error.stack };
}
