import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import semver from 'semver';
import { addonFile } from '../api/addon.js';
import { sha256 } from '../api/json.js';
import { DEFAULT_LIMITS } from '../api/limits.js';
import type { Problem } from '../api/reasons.js';
import { mergeValues } from '../render/context.js';
import { InputError, within } from '../render/errors.js';
import type { AddonVersion, SourceFile } from '../render/job.js';
import { decodeText } from '../render/text.js';
import { readYamlValue } from '../render/yaml-reader.js';

/** Every version of every add-on, by name. */
export type Catalog = ReadonlyMap<string, AddonVersion[]>;

export const BUILT_IN_CATALOG = fileURLToPath(new URL('../../addons', import.meta.url));

/** Throws an InputError that names the file. */
export async function loadCatalog(folder: string): Promise<Catalog> {
  const entries = await readdir(folder, { withFileTypes: true });
  const names = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  return new Map(await Promise.all(names.sort().map(async (name) => [name, await loadAddon(folder, name)] as const)));
}

export function versionsInRange(catalog: Catalog, name: string, range: string): AddonVersion[] | Problem {
  const versions = catalog.get(name);
  if (!versions) {
    const message = `Addon ${name} is not in the catalog, which has ${[...catalog.keys()].join(', ')}`;
    return { reason: 'SourceNotFound', message };
  }
  const inRange = versions.filter(({ version }) => semver.satisfies(version, range));
  if (inRange.length > 0) return inRange;
  const cause =
    semver.validRange(range) === null ? `"${range}" is not a version or a range` : `no version is in "${range}"`;
  const message = `Addon ${name}: ${cause}; the catalog has ${versions.map(({ version }) => version).join(', ')}`;
  return { reason: 'NoMatchingVersion', message };
}

async function loadAddon(catalog: string, name: string): Promise<AddonVersion[]> {
  const bytes = await readFile(join(catalog, name, 'addon.yaml'));
  const addon = within(`${name}/addon.yaml`, () => {
    const { data, error } = addonFile.safeParse(readYamlValue(decodeText(bytes), DEFAULT_LIMITS));
    if (error)
      throw new InputError(error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; '));
    if (data.name !== name) throw new InputError('name must be the name of its folder');
    return data;
  });
  return Promise.all(
    addon.versions.map(async ({ version, kubernetes, values, templates = 'templates' }) => ({
      version,
      kubernetes,
      values: mergeValues([addon.values, values]),
      valuesSchema: addon.valuesSchema,
      files: await loadFiles(join(catalog, name, templates), `Addon ${name} ${version}, file ${templates}`),
    })),
  );
}

async function loadFiles(folder: string, folderPlace: string): Promise<SourceFile[]> {
  const names = (await readdir(folder)).filter((name) => /\.ya?ml(\.hbs)?$/.test(name));
  return Promise.all(
    names.sort().map(async (name) => {
      const place = `${folderPlace}/${name}`;
      const bytes = await readFile(join(folder, name));
      const text = within(place, () => decodeText(bytes));
      return { place, text, digest: sha256(text), template: name.endsWith('.hbs') };
    }),
  );
}
