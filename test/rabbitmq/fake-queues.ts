import { serveHttp, type TestServer } from '../support/http-server';

/** A queue as the management API lists it. */
export function rawQueue(name: string, fields: Record<string, unknown> = {}): Record<string, unknown> {
  const numbers = { messages: 0, messages_ready: 0, messages_unacknowledged: 0, message_bytes: 0, consumers: 1 };
  return { vhost: 'shop', name, type: 'classic', state: 'running', arguments: {}, ...numbers, ...fields };
}

export function backlog(messages: number): Record<string, unknown> {
  return { messages, messages_ready: messages, message_stats: { publish: messages } };
}

/** The last ten minutes of a queue that got all its messages `age` seconds ago, by a clock that is `aheadMs` fast. */
export function rawHistory(messages: number, age: number, aheadMs = 0): Record<string, unknown> {
  const now = Date.now() + aheadMs;
  const series = (value: number, newest: number): object => ({
    samples: Array.from({ length: 121 }, (_, back) => newest - back * 5000).map((timestamp) => ({
      timestamp,
      sample: timestamp >= now - age * 1000 ? value : 0,
    })),
  });
  const depth = series(messages, Math.ceil(now / 5000) * 5000);
  return {
    messages_details: depth,
    messages_ready_details: depth,
    messages_unacknowledged_details: series(0, Math.ceil(now / 5000) * 5000),
    message_stats: { publish: messages, publish_details: series(messages, Math.floor(now / 5000) * 5000) },
  };
}

export const RUNNING_NODE = { name: 'rabbit@a', running: true, mem_alarm: false, disk_free_alarm: false, uptime: 1e9 };

/** A number is a failure with that status, and undefined is a 404. */
export type Routes = (path: string[], query: URLSearchParams) => unknown;

export function serveApi(routes: Routes): Promise<TestServer> {
  return serveHttp((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://broker');
    const answer = routes(pathname.split('/').slice(2).map(decodeURIComponent), searchParams) ?? 404;
    response.writeHead(typeof answer === 'number' ? answer : 200, {
      'content-type': 'application/json',
      connection: 'close',
    });
    response.end(JSON.stringify(typeof answer === 'number' ? { error: 'refused' } : answer));
  });
}

/** A healthy broker with these queues in the vhost `shop`. `ages` gives the queues that have a history. */
export function brokerWith(queues: Record<string, unknown>[], ages: Record<string, number> = {}): Routes {
  return ([resource, , name], query) => {
    if (resource === 'vhosts') return [{ name: 'shop' }];
    if (resource === 'nodes') return [RUNNING_NODE];
    if (resource === 'overview') return { rates_mode: 'basic' };
    if (name === undefined) return queues;
    const queue = queues.find((one) => one.name === name);
    const age = ages[name];
    return query.has('lengths_age') && age !== undefined ? rawHistory(Number(queue?.messages), age) : queue;
  };
}
