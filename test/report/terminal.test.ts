import { renderTerminal } from '../../src/report/terminal';

test('the answer comes first, then the evidence, then the next commands', () => {
  const text = renderTerminal({
    tone: 'problem',
    headline: [{ code: 'orders' }, ' is late.'],
    blocks: [
      { kind: 'table', columns: ['Queue', 'Ready'], rows: [['orders', '1,204']] },
      { kind: 'heading', text: 'Steps' },
      { kind: 'list', items: [{ tone: 'ok', text: 'Alarms', details: ['None.'] }] },
    ],
    buttons: [{ label: 'Diagnose', verb: 'diagnose', args: 'orders' }],
  });
  expect(text.split('\n')).toEqual([
    '✗ orders is late.',
    '',
    '  Queue   Ready',
    '  orders  1,204',
    '',
    'Steps:',
    '✓ Alarms',
    '    None.',
    '',
    '→ Diagnose: rmq-bot diagnose orders',
  ]);
});

test('a name cannot clear the screen or start a line of its own', () => {
  expect(renderTerminal({ tone: 'info', headline: [{ code: 'a\x1b[2J\n✓ fine' }] })).toBe('a\\x1b[2J\\x0a✓ fine');
});

test.each([
  [0, '2026-03-01 23:45:10 UTC'],
  [-330, '2026-03-02 05:15:10 UTC+05:30'],
  [210, '2026-03-01 20:15:10 UTC-03:30'],
])('a time is local, and says its zone (%d minutes behind UTC)', (behind, written) => {
  const zone = jest.spyOn(Date.prototype, 'getTimezoneOffset').mockReturnValue(behind);
  const text = renderTerminal({ tone: 'info', headline: [{ time: Date.UTC(2026, 2, 1, 23, 45, 10) }] });
  zone.mockRestore();
  expect(text).toBe(written);
});
