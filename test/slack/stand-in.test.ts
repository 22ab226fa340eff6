import type { KnownBlock } from '@slack/types';
import { blockFaults } from '../support/slack/block-rules';
import { read } from '../support/slack/reading';

// The renderer's tests are only as good as these rules, so each is shown to be able to fail.

const plain = (length: number): object => ({ type: 'plain_text', text: 'x'.repeat(length) });
const section = (length: number): object => ({ type: 'section', text: plain(length) });
const actions = (...changes: object[]): object => ({
  type: 'actions',
  elements: changes.map((change) => ({ type: 'button', text: plain(1), ...change })),
});
const table = (text: string, rows = 1): object => ({
  type: 'table',
  rows: Array(rows).fill([{ type: 'raw_text', text }]),
});
const chart = (labels: string[]): object => ({
  type: 'data_visualization',
  title: 'Age',
  chart: {
    type: 'line',
    series: [{ name: 'age', data: labels.map((label) => ({ label, value: 1 })) }],
    axis_config: { categories: ['a', 'b'] },
  },
});

test.each([
  ['blocks', Array(50).fill(section(1)), Array(51).fill(section(1))],
  ['section text', [section(3000)], [section(3001)]],
  ['empty text', [section(1)], [section(0)]],
  ['total size', Array(3).fill(section(3000)), Array(4).fill(section(3000))],
  ['button label', [actions({ text: plain(75) })], [actions({ text: plain(76) })]],
  ['button value', [actions({ value: 'x'.repeat(2000) })], [actions({ value: 'x'.repeat(2001) })]],
  ['action ids', [actions({ action_id: 'a' }, { action_id: 'b' })], [actions({ action_id: 'a' }, { action_id: 'a' })]],
  ['tables', [table('x')], [table('x'), table('x')]],
  ['table rows', [table('x', 100)], [table('x', 101)]],
  ['empty cells', [table('x')], [table('')]],
  ['chart gaps', [chart(['a', 'b'])], [chart(['a'])]],
  ['charts', Array(2).fill(chart(['a', 'b'])), Array(3).fill(chart(['a', 'b']))],
])('the rule on %s', (_, within, past) => {
  expect(blockFaults(within)).toEqual([]);
  expect(blockFaults(past)).not.toEqual([]);
});

test('markup pings, and so does a bare @here unless the text is verbatim', () => {
  const mrkdwn = (verbatim: boolean): KnownBlock[] => [
    { type: 'section', text: { type: 'mrkdwn', text: '@here', verbatim } },
  ];
  expect(read('<!channel> <@U0ANA> @everyone', mrkdwn(false)).pings).toEqual(['channel', 'U0ANA', 'everyone', 'here']);
  expect(read('&lt;!channel&gt;', mrkdwn(true)).pings).toEqual([]);
});
