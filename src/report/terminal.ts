import { MINUTE_MS } from '../common/duration';
import { buttonsIn } from './buttons';
import { sparklines } from './chart';
import type { Block, Button, ListItem, Report, Text, Tone } from './report';
import { plainText, printable, printableLine, utcTime } from './text';

const MARKS: Record<Tone, string> = { ok: '✓ ', info: '', warning: '! ', problem: '✗ ', unknown: '? ' };

/** The whole report as plain text, with nothing cut. `program` is what goes before the commands that buttons run. */
export function renderTerminal(report: Report, program = 'rmq-bot'): string {
  const blocks = report.blocks ?? [];
  const body = blocks.map((block, index) => {
    const followsHeading = blocks[index - 1]?.kind === 'heading';
    return `${followsHeading ? '' : '\n'}${linesOf(block, program).join('\n')}`;
  });
  const footer = [
    ...(report.buttons ?? []).map((button) => buttonLine(button, program)),
    ...(report.asOf === undefined ? [] : [words(['As of ', { time: report.asOf }])]),
  ];
  const headline = hanging(MARKS[report.tone], report.headline);
  return [headline, ...body, ...(footer.length > 0 ? ['', ...footer] : [])].join('\n');
}

function linesOf(block: Block, program: string): string[] {
  switch (block.kind) {
    case 'text':
      return [
        hanging(MARKS[block.tone ?? 'info'], block.text),
        ...buttonsIn(block).map((button) => `  ${buttonLine(button, program)}`),
      ];
    case 'heading':
      return [`${printableLine(block.text)}:`];
    case 'facts':
      return aligned(block.facts.map(({ label, value }) => [label, words(value).replaceAll('\n', '; ')]));
    case 'list':
      return block.items.flatMap(itemLines);
    case 'table':
      return aligned([block.columns, ...block.rows]);
    case 'preformatted':
      return [`  ${printable(block.text).replaceAll('\n', '\n  ')}`];
    case 'chart':
      return sparklines(block).map((line, index) => (index === 0 ? line : `  ${line}`));
    case 'note':
      return [words(block.text)];
  }
}

function itemLines({ text, tone = 'info', details = [] }: ListItem): string[] {
  return [hanging(MARKS[tone] || '- ', text), ...details.map((detail) => hanging('    ', detail))];
}

function buttonLine(button: Button, program: string): string {
  const target = 'url' in button ? button.url : `${program} ${button.verb} ${button.args}`.trim();
  const input = 'input' in button && button.input ? ` ${button.input.option}=…` : '';
  return printableLine(`→ ${button.label}: ${target}${input}`);
}

function aligned(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(printableLine));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  return cells.map((row) => `  ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ')}`.trimEnd());
}

function hanging(prefix: string, text: Text): string {
  return prefix + words(text).replaceAll('\n', `\n${' '.repeat(prefix.length)}`);
}

function words(text: Text): string {
  return plainText(text, localTime);
}

/** Such as `2026-03-01 14:05:00 UTC+05:30`. Not `toLocaleString`, whose first call is slow. */
function localTime(at: number): string {
  const aheadMs = -new Date(at).getTimezoneOffset() * MINUTE_MS;
  const offset = `${aheadMs < 0 ? '-' : '+'}${new Date(Math.abs(aheadMs)).toISOString().slice(11, 16)}`;
  return utcTime(at + aheadMs) + (aheadMs === 0 ? '' : offset);
}
