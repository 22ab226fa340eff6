import { effectiveSettings, type Settings } from '../../src/topology/settings';
import type { TopologyQueue } from '../../src/topology/topology';
import { deadLetters, QUORUM, type Sketch, topologyOf } from './build';

function settingsOf(args: object, policy: Record<string, unknown> = {}, more: Sketch = {}): Settings {
  const topology = topologyOf({ queues: { q: { ...args } }, policies: { p: ['q', policy] }, ...more });
  return effectiveSettings(topology.queues[0] as TopologyQueue, topology);
}

test('names what set each value, and what lost', () => {
  const settings = settingsOf(
    { 'x-message-ttl': 100, 'x-max-length': 50, ...deadLetters('') },
    { 'message-ttl': 200, 'max-length': 20, expires: 9000, 'dead-letter-exchange': 'dlx' },
    { operatorPolicies: { caps: ['.*', { 'max-length': 10, expires: 99_000 }] } },
  );
  expect(settings).toMatchObject({
    messageTtlMs: { value: 100, source: 'argument', overrides: { value: 200, policy: 'p' } },
    maxLength: { value: 10, source: 'operator policy', policy: 'caps' },
    expiresMs: { value: 9000, source: 'policy', policy: 'p' },
    deadLetterExchange: { value: '', source: 'argument' },
    overflow: { value: 'drop-head', source: 'broker default' },
  });
});

test.each([
  ['4.2', {}, {}, 20],
  ['3.13', {}, {}, undefined],
  ['4.2', { 'x-delivery-limit': 5 }, { 'delivery-limit': -1 }, 5],
  ['3.13', { 'x-delivery-limit': -1 }, { 'delivery-limit': 5 }, -1],
])('on %s, the delivery limit from %j and %j is %s', (version, args, policy, limit) => {
  expect(settingsOf({ ...QUORUM, ...args }, policy, { version }).deliveryLimit?.value).toBe(limit);
});

test('at-least-once dead-lettering is in force only with reject-publish', () => {
  const args = { ...QUORUM, ...deadLetters('dlx'), 'x-dead-letter-strategy': 'at-least-once' };
  expect(settingsOf(args).deadLetterStrategy?.value).toBe('at-most-once');
  expect(settingsOf(args, { overflow: 'reject-publish' }).deadLetterStrategy?.value).toBe('at-least-once');
});

test('a policy with one key that the queue type does not support gives it nothing', () => {
  expect(settingsOf({}, { 'max-length': 5, 'delivery-limit': 3 }).maxLength).toBeUndefined();
});
