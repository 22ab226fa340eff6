import { deliveryLimitOf, howToLiftLimit, limitAtTail, roomIn } from '../../../src/actions/mover/limits';
import type { Topology, TopologyQueue } from '../../../src/topology/topology';
import { QUORUM, type Sketch, topologyOf } from '../../topology/build';

function only(queue: object, sketch: Sketch = {}): [Topology, TopologyQueue] {
  const topology = topologyOf({ version: '4.2.5', ...sketch, queues: { q: { ...queue } } });
  return [topology, topology.queues[0] as TopologyQueue];
}

const LIFTED: Sketch = { policies: { safe: ['q', { 'delivery-limit': -1 }] } };
const OLD: Sketch = { version: '3.13.7' };

test.each<[string, object, Sketch, RegExp | undefined]>([
  ['a classic queue', {}, {}, undefined],
  ['a default quorum queue', QUORUM, {}, /a policy with delivery-limit -1/],
  [
    'one under another policy',
    QUORUM,
    { policies: { ttl: ['q', { 'message-ttl': 1 }] } },
    /its policy, ttl.*displaces/,
  ],
  ['one with a policy of -1', QUORUM, LIFTED, undefined],
  ['an argument against that policy', { ...QUORUM, 'x-delivery-limit': 5 }, LIFTED, /cannot lift an argument/],
  ['a quorum queue on 3.13', QUORUM, OLD, undefined],
  [
    'an argument of -1 on 3.13',
    { ...QUORUM, 'x-delivery-limit': -1 },
    OLD,
    /without x-delivery-limit.*Do not set it to -1/,
  ],
])('the delivery limit of %s, and its fix', (_, args, sketch, fix) => {
  const [topology, queue] = only(args, sketch);
  const limit = deliveryLimitOf(topology, queue);
  expect(limit && howToLiftLimit(topology, queue, limit)).toEqual(fix && expect.stringMatching(fix));
});

test('the room is the least that any limit leaves, less a margin', () => {
  const both = only({ 'x-max-length': 1000, 'x-max-length-bytes': 10_000 });
  expect([1, 50, null].map((size) => roomIn(...both, 100, size)?.messages)).toEqual([800, 80, 0]);
  expect(roomIn(...only({}), 100, 1)).toBeUndefined();
});

test.each<[object, number, boolean]>([
  [{ 'x-max-length': 100 }, 100, true],
  [{ 'x-max-length': 100 }, 101, false],
  [{ 'x-max-length': 100, 'x-overflow': 'reject-publish' }, 100, false],
  [{ 'x-max-length': 100, 'x-overflow': 'reject-publish' }, 50, true],
])('the tail of %j holding %d is safe: %s', (args, ready, isSafe) => {
  expect(limitAtTail(...only({ ...QUORUM, ...args }), ready) === undefined).toBe(isSafe);
});
