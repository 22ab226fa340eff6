import { globMatcher, nearestNames } from '../../src/common/names';

test.each([
  ['orders*', 'orders.dlq', true],
  ['orders*', 'orders', true],
  ['orders*', 'my-orders', false],
  ['*', 'a/b.c\nd', true],
  ['*', '.hidden', true],
  ['shard-?', 'shard-7', true],
  ['shard-?', 'shard-12', false],
  ['a.(b)+[c]*', 'a.(b)+[c]!', true],
  ['a.*', 'axb', false],
])('%j on %j is %s', (glob, name, matches) => {
  expect(globMatcher(glob)(name)).toBe(matches);
});

test('a glob that could backtrack for long is refused', () => {
  expect(() => globMatcher('*a*a*a*a*a*b')).toThrow(/at most \d stars/);
});

test('the nearest names are misspellings first, then longer names that hold the word', () => {
  const names = ['orders.dlq', 'invoices', 'orders', 'Order'];
  expect(nearestNames('order', names)).toEqual(['Order', 'orders', 'orders.dlq']);
  expect(nearestNames('payments', names)).toEqual([]);
});
