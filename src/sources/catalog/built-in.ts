import { readdir, readFile } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import semver from 'semver';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import { packageFile } from '../../lib/package-files.js';
import { firstFew } from '../../lib/text.js';
import type { AddonVersion, Catalog } from '../../manifests/job.js';
import { readCatalog } from './format.js';

export const BUILT_IN_CATALOG = packageFile('addons');

const LISTED = 20;

/** Reads a catalog from disk. If it has the add-on `only`, no other is read. Throws an InputError that names the file. */
export async function loadCatalog(folder: string, only?: string): Promise<Catalog> {
  const start = only !== undefined && (await readdir(folder)).includes(only) ? join(folder, only) : folder;
  const entries = await readdir(start, { withFileTypes: true, recursive: true });
  const paths = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  const files = await Promise.all(
    paths.map(async (path) => [relative(folder, path).replaceAll(sep, '/'), await readFile(path)] as const),
  );
  return readCatalog(new Map(files), DEFAULT_LIMITS);
}

let builtIn: Promise<Catalog> | undefined;

/** Every version of a built-in add-on. The catalog is read once. */
export async function loadBuiltInAddon(name: string): Promise<AddonVersion[]> {
  builtIn ??= loadCatalog(BUILT_IN_CATALOG);
  return (await builtIn).get(name) ?? [];
}

/** The versions of an add-on that are in the range. The Problem for none says what the catalog has instead. */
export function versionsInRange(catalog: Catalog, name: string, range: string): AddonVersion[] | Problem {
  const list = (items: string[]): string => firstFew(items, LISTED).replaceAll(';', ',');
  const versions = catalog.get(name);
  if (!versions) {
    const addons = list([...catalog.keys()]) || 'no folder with an addon.yaml';
    return newProblem('SourceNotFound', `Addon ${name} is not in the catalog, which has ${addons}`);
  }
  const inRange = versions.filter(({ version }) => semver.satisfies(version, range));
  if (inRange.length > 0) return inRange;
  const cause =
    semver.validRange(range) === null ? `"${range}" is not a version or a range` : `no version is in "${range}"`;
  const message = `Addon ${name}: ${cause}; the catalog has ${list(versions.map(({ version }) => version))}`;
  return newProblem('NoMatchingVersion', message);
}
