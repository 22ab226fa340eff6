import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, referenceFiles } from './reference';

for (const [path, text] of Object.entries(referenceFiles())) {
  writeFileSync(join(ROOT, path), text);
  console.log(`Wrote ${path}`);
}
