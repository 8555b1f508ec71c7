// `npm run crds`: generates crds/ and the chart's copy of it, and the manual's references of fields and of commands.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crdFiles } from '../src/api/crds.js';
import { packageFile } from '../src/lib/package-files.js';
import { commandReference } from './command-reference.js';
import { fieldReference } from './field-reference.js';

for (const folder of ['crds', 'charts/outfitter/files/crds'].map(packageFile)) {
  await mkdir(folder, { recursive: true });
  for (const [name, text] of crdFiles()) await writeFile(join(folder, name), text);
}
await writeFile(packageFile('docs/reference/fields.md'), fieldReference());
await writeFile(packageFile('docs/reference/commands.md'), commandReference());
