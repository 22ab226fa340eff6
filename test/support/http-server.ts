import { once } from 'node:events';
import { createServer, type RequestListener, type Server, request as send } from 'node:http';
import type { AddressInfo } from 'node:net';
import { LOOPBACK } from './ports';

export interface TestServer {
  url: string;
  port: number;
  /** The path and query of each request so far. */
  requests: string[];
  stop(): Promise<void>;
}

/** For the answers that a real broker cannot be made to give, and for counting requests. */
export async function serveHttp(listener: RequestListener, server: Server = createServer()): Promise<TestServer> {
  const requests: string[] = [];
  server.on('request', (request, response) => {
    requests.push(request.url ?? '');
    listener(request, response);
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const { port } = server.address() as AddressInfo;
  return {
    url: `http://${LOOPBACK}:${port}`,
    port,
    requests,
    async stop(): Promise<void> {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
}

/** Passes each request on to `target` after a delay. Its URL keeps the target's credentials. */
export async function serveSlowly(target: string, delayMs: number): Promise<TestServer> {
  const url = new URL(target);
  const { hostname, port } = url;
  const server = await serveHttp((request, response) => {
    const { method, url: path, headers } = request;
    setTimeout(() => {
      const onward = send({ hostname, port, method, path, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      request.pipe(onward.on('error', () => response.destroy()));
    }, delayMs);
  });
  url.port = String(server.port);
  return { ...server, url: url.href };
}
