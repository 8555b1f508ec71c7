// `npm run crds`: writes crds/, and the chart's copy of it, from the schemas in src/api.
import { mkdir, writeFile } from 'node:fs/promises';
import { crdFiles } from '../api/crds.js';

for (const path of ['../../crds/', '../../charts/outfitter/files/crds/']) {
  const folder = new URL(path, import.meta.url);
  await mkdir(folder, { recursive: true });
  for (const [name, text] of crdFiles()) await writeFile(new URL(name, folder), text);
}
