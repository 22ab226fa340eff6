import { durationSchema } from '../../src/common/duration';

test.each([
  ['90s', 90],
  ['2 min', 120],
  ['2M', 120],
  ['1h30m', 5400],
  ['1 hour 30 minutes', 5400],
  ['1.5h', 5400],
  ['500ms', 0.5],
  [' 2d ', 172_800],
  ['0s', 0],
  [0, 0],
])('%j is %d seconds', (written, seconds) => {
  expect(durationSchema.parse(written)).toBe(seconds);
});

test.each([120, '120', '', 'soon', '-5m', '2 months', '1,5h', '5m ago'])('%j is refused, not guessed', (written) => {
  expect(durationSchema.safeParse(written).error?.issues[0]?.message).toMatch(/with its unit/);
});
