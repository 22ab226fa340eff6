import { readBroker } from '../../src/incidents/sweep/read-broker';
import { clusterAt } from '../support/context';
import { serveHttp } from '../support/http-server';

/** A real broker takes about ten seconds over this answer, and the wait is how a frozen node is told from a stopped one. */
const ROLL_CALL_MS = 4200;

it('names a frozen node without waiting for the list of queues that it hangs', async () => {
  const server = await serveHttp(({ url = '' }, response) => {
    const answer = (body: unknown): void => {
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    };
    if (url === '/api/whoami') answer({ name: 'monitor' });
    const nodes = [
      { name: 'rabbit@a', running: true },
      { name: 'rabbit@b', running: false },
    ];
    if (url.startsWith('/api/nodes?disable_stats')) setTimeout(answer, ROLL_CALL_MS, nodes);
  });
  const reading = await readBroker(clusterAt(server.url, { timeout: '10m' })).finally(server.stop);
  expect(reading).toMatchObject({
    listing: { ok: false, reason: expect.stringContaining('frozen node') },
    nodes: { ok: true, value: [{ state: 'running' }, { name: 'rabbit@b', state: 'unresponsive' }] },
  });
});
