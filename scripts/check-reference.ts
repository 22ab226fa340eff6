import { type Check, STEPS } from '../src/diagnosis/check';
import { checks } from '../src/diagnosis/checks/list';

/** The entries of docs/checks.md. */
export function checkReference(): string {
  const steps = STEPS.flatMap((step, index) => [
    `### ${index + 1}. ${step.charAt(0).toUpperCase()}${step.slice(1)}`,
    ...checks.filter(({ id }) => id.startsWith(`${step}/`)).map(entryOf),
  ]);
  return steps.join('\n\n');
}

function entryOf({ id, when, reads, limits, outranks = [], tunedBy = [] }: Check): string {
  const listed = (label: string, names: string[]): string[] =>
    names.length > 0 ? [`- ${label}: ${names.map((name) => `\`${name}\``).join(', ')}`] : [];
  const facts = [
    `- Reads: ${reads}`,
    `- Limits: ${limits}`,
    ...listed('Outranks', outranks),
    ...listed('Tuned by', tunedBy),
  ];
  return [`#### \`${id}\``, when, facts.join('\n')].join('\n\n');
}
