// `npm run addons:check`: lists the versions that the makers of the built-in add-ons have published since. It exits with 1
// if there are any, and with 2 if a repository could not be asked.
import { parseArgs } from 'node:util';
import { DEFAULT_LIMITS } from '../src/api/limits.js';
import { ChartVersions } from '../src/charts/fetch/versions.js';
import { certificates, mirror } from '../src/commands/shared/flag-values.js';
import { Programs } from '../src/runtime/program.js';
import { BUILT_IN_CATALOG, loadCatalog } from '../src/sources/catalog/built-in.js';
import { DataObjects } from '../src/sources/data/data-objects.js';
import { findNewerAddons, type AddonCheck } from './newer-addons.js';

const { values: flags } = parseArgs({
  options: {
    catalog: { type: 'string', default: BUILT_IN_CATALOG },
    'registry-mirror': { type: 'string', multiple: true, default: [] },
    'ca-file': { type: 'string' },
  },
});

function describeCheck(check: AddonCheck): string {
  if (check.state === 'failed') return `${check.addon}: not checked: ${check.message}`;
  if (check.newer.length === 0) return `${check.addon}: up to date`;
  return `${check.addon}: its maker has ${check.isChart ? 'the chart ' : ''}${check.newer.join(', ')}`;
}

function exitCodeOf(check: AddonCheck): number {
  if (check.state === 'failed') return 2;
  return check.newer.length > 0 ? 1 : 0;
}

// There is no cluster to read a login from.
const nothing = { get: (): Promise<undefined> => Promise.resolve(undefined) };
const lister = new ChartVersions({
  objects: new DataObjects({ ConfigMap: nothing, Secret: nothing }),
  programs: new Programs(process.env, DEFAULT_LIMITS, new AbortController().signal),
  limits: DEFAULT_LIMITS,
  mirrors: flags['registry-mirror'].map(mirror),
  authority: flags['ca-file'] && certificates(flags['ca-file']),
});
const checks = await findNewerAddons(await loadCatalog(flags.catalog), lister);
process.stdout.write(checks.map((check) => `${describeCheck(check)}\n`).join(''));
process.exitCode = Math.max(...checks.map(exitCodeOf));
