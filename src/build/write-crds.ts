// `npm run crds`: generates crds/, the chart's copy of it and docs/fields.md from the schemas in src/api.
import { mkdir, writeFile } from 'node:fs/promises';
import { crdFiles } from '../api/crds.js';
import { fieldReference } from './field-reference.js';

for (const path of ['../../crds/', '../../charts/outfitter/files/crds/']) {
  const folder = new URL(path, import.meta.url);
  await mkdir(folder, { recursive: true });
  for (const [name, text] of crdFiles()) await writeFile(new URL(name, folder), text);
}
await writeFile(new URL('../../docs/fields.md', import.meta.url), fieldReference());
