import { deadLetters, type Sketch } from '../topology/build';

/** A vhost of this many queues and twice as many bindings, with shared exchanges, a policy for every tenth queue, and faults. */
export function largeSketch(size: number): Sketch {
  const names = Array.from({ length: size / 2 }, (_, at) => `service${at}.jobs`);
  const queues = names.flatMap((name, at) => [
    [name, deadLetters(at % 50 === 0 ? 'gone' : 'dlx')],
    [`${name}.retry`, { 'x-message-ttl': 5000, ...deadLetters('', at % 7 === 0 ? `${name}s` : name) }],
  ]);
  const policies = names
    .filter((_, at) => at % 5 === 0)
    .map((name) => [name, [`^${name.replace('.', '\\.')}$`, { 'max-length': 1000 }, 1]]);
  return {
    queues: Object.fromEntries(queues),
    exchanges: { events: 'topic', commands: 'direct', dlx: 'topic' },
    bindings: names.flatMap((name): [string, string, string][] => [
      ['events', `${name}.*`, name],
      ['events', `${name}.priority.#`, name],
      ['commands', name, name],
      ['dlx', `${name}.#`, `${name}.retry`],
    ]),
    policies: { ...Object.fromEntries(policies), all: ['.*', { 'max-length-bytes': 2 ** 30 }] },
  };
}
