import {
  formatBytes,
  formatCount,
  formatDuration,
  formatList,
  formatRate,
  plural,
  truncate,
} from '../../src/common/format';

test.each([
  [0, '0 s'],
  [0.248, '250 ms'],
  [0.999, '1 s'],
  [59.6, '1 min'],
  [252, '4 min 12 s'],
  [599.7, '10 min'],
  [3599, '1 h'],
  [5400, '1 h 30 min'],
  [86_399, '1 d'],
  [93_600, '1 d 2 h'],
])('%d seconds reads %s', (seconds, text) => {
  expect(formatDuration(seconds)).toBe(text);
});

test.each([
  [0, '0/s'],
  [0.05, '3/min'],
  [0.25, '0.25/s'],
  [12.4, '12/s'],
  [1234.5, '1,235/s'],
])('a rate of %d reads %s', (rate, text) => {
  expect(formatRate(rate)).toBe(text);
});

test('a number that is not known never reads as zero', () => {
  expect([formatCount, formatRate, formatDuration, formatBytes].map((format) => format(null))).toEqual(
    Array(4).fill('unknown'),
  );
});

test('sizes, plurals and lists', () => {
  expect([0, 1536, 300 * 2 ** 20].map(formatBytes)).toEqual(['0 B', '1.5 KiB', '300 MiB']);
  expect([plural(1, 'queue'), plural(1200, 'queue')]).toEqual(['1 queue', '1,200 queues']);
  expect(formatList(['a', 'b', 'c', 'd'], 2)).toBe('a, b and 2 more');
});

test('cutting text never splits an emoji', () => {
  expect(truncate('ab🐇cd', 4)).toBe('ab…');
});
