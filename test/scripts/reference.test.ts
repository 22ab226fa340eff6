import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { commands } from '../../commands';
import { ROOT, referenceFiles } from '../../scripts/reference';
import { configSchema } from '../../src/config/schema';

const files = referenceFiles();

test.each(Object.keys(files))('%s is current (if not: npm run docs)', (path) => {
  expect(readFileSync(join(ROOT, path), 'utf8')).toBe(files[path]);
});

test('the reference has every command and every top-level key', () => {
  for (const { name } of commands.filter(({ hidden }) => !hidden)) {
    expect(files['docs/commands.md']).toContain(`### ${name}\n`);
  }
  for (const key of Object.keys(configSchema.shape)) expect(files['docs/configuration.md']).toContain(`| \`${key}\` |`);
});
