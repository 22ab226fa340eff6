import { join } from 'node:path';
import { freePort, isListening, LOOPBACK } from './ports';
import { installRedis } from './servers/install';
import { launch, type ServerProcess, temporaryFolder } from './servers/process';

export interface RedisServer {
  url: string;
  pid(): number;
  /** A crash: the data stays, for `restart`. */
  kill(): Promise<void>;
  /** The server keeps its sockets open and answers nothing. */
  freeze(): void;
  thaw(): void;
  /** Starts it again on the same port and data, ending it first if it runs. */
  restart(): Promise<void>;
  /** Ends the server and removes its data. */
  stop(): Promise<void>;
}

/** `args` are further arguments for redis-server. */
export async function startRedis(args: string[] = []): Promise<RedisServer> {
  const { command, env } = await installRedis();
  const folder = temporaryFolder('redis');
  const port = await freePort();
  const start = (): Promise<ServerProcess> =>
    launch({
      command,
      args: ['--bind', LOOPBACK, '--port', String(port), '--dir', folder.path, '--appendonly', 'yes', ...args],
      env,
      logFile: join(folder.path, 'redis.log'),
      isReady: () => isListening(port),
    });
  let server = await start();
  return {
    url: `redis://${LOOPBACK}:${port}`,
    pid: () => server.pid,
    kill: () => server.kill(),
    freeze: () => server.signal('SIGSTOP'),
    thaw: () => server.signal('SIGCONT'),
    restart: async () => {
      await server.kill();
      server = await start();
    },
    stop: async () => {
      await server.kill();
      await folder.remove();
    },
  };
}
