import { literalStart, patternMatcher } from '../../src/topology/patterns';

const NAMES = ['orders', 'Orders.dlq', 'é'];

test.each([
  ['ord', ['orders']],
  ['(?i)^ord', ['orders', 'Orders.dlq']],
  ['^(?!.*dlq)', ['orders', 'é']],
  ['^..$', ['é']],
  ['\\\\A', []],
])('%s matches as on the broker', (pattern, matched) => {
  expect(patternMatcher()(pattern, NAMES)).toEqual({ ok: true, matched });
});

test.each(['\\Aorders\\z', '[[:alpha:]]+', '(?>a)b', 'a++', '\\Qa.b\\E', '\\p{L}', '(?P<x>a)', '('])(
  '%s is not guessed at',
  (pattern) => {
    expect(patternMatcher()(pattern, NAMES)).toEqual({ ok: false, reason: 'JavaScript cannot read its pattern' });
  },
);

test('gives up on patterns that backtrack without end, and still matches plain ones', () => {
  const match = patternMatcher();
  const names = [`${'a'.repeat(200)}!`];
  const results = Array.from({ length: 1000 }, () => match('^(a+)+$', names));
  expect(new Set(results.map((result) => !result.ok && result.reason))).toEqual(
    new Set(['its pattern takes too long to match']),
  );
  expect(match('^a', names)).toEqual({ ok: true, matched: names });
});

test.each([
  ['^orders\\.eu$', 'orders.eu'],
  ['^orders?', 'order'],
  ['^a.b', 'a'],
  ['^a|b', ''],
  ['orders', ''],
])('every match of %s starts with "%s"', (pattern, start) => {
  expect(literalStart(pattern)).toBe(start);
});
