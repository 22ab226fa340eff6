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
