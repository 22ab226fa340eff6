import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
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
