import semver from 'semver';
import type { AddonCatalog } from '../../api/catalog.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { CATALOG_KIND } from '../../api/names.js';
import { isProblem } from '../../api/reasons.js';
import { hasCode } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { canonicalJson, isJsonObject, stringAt, valueAt, type JsonObject } from '../../lib/json.js';
import { decodeText } from '../../manifests/text.js';
import { readYamlValue } from '../../manifests/yaml/reader.js';
import { BUILT_IN_CATALOG, versionsInRange } from '../../sources/catalog/built-in.js';
import { readCatalog, type CatalogFiles } from '../../sources/catalog/format.js';
import { printData } from '../shared/data-output.js';
import { namedCatalogs } from '../shared/inputs.js';
import { detectStyle, fittedTable, harmless, print, table, warn, wrap, type Style } from '../shared/terminal.js';
import type { CatalogFlags } from './flags.js';

interface AddonDetails {
  name: string;
  description: string;
  /** Newest first. */
  versions: { version: string; kubernetes?: string; chart?: string; values: JsonObject }[];
  valuesSchema?: JsonObject;
}

/** The user may read the AddonCatalog, but not the Secret that contains its files. */
class FilesForbidden extends Error {
  constructor(readonly catalog: AddonCatalog) {
    super(
      `the files of AddonCatalog ${catalog.metadata.name} are in a Secret, which you may not read. Give its folder with -f`,
    );
  }
}

/** Falls back on the AddonCatalog's status if its files are forbidden. Any other error is thrown again. */
function addonsInStatus(error: unknown): { name: string; description: string; versions: { version: string }[] }[] {
  if (!(error instanceof FilesForbidden)) throw error;
  const { addons } = error.catalog.status ?? {};
  if (!addons) throw notFetched(error.catalog);
  warn("Only names and versions are shown: the rest is in the catalog's Secret, which you may not read");
  return addons.map(({ name, versions }) => ({
    name,
    description: '',
    versions: versions.toSorted(semver.rcompare).map((version) => ({ version })),
  }));
}

function notFetched({ metadata, status }: AddonCatalog): Error {
  const why = status?.conditions?.[0]?.message ?? 'it has not been fetched';
  return new Error(`AddonCatalog ${metadata.name} has no good commit yet: ${why}`);
}

export async function listAddons(flags: CatalogFlags): Promise<void> {
  const addons = await readCatalogFiles(flags).then(
    (files) => [...readCatalog(files, DEFAULT_LIMITS).keys()].map((name) => readAddon(files, name)),
    addonsInStatus,
  );
  if (flags.output) return printData({ addons }, flags.output);
  const oneLine = (text: string): string => harmless(text).replace(/\s+/g, ' ');
  const rows = addons.map(({ name, versions, description }) => [
    name,
    versions[0]?.version ?? '',
    oneLine(description),
  ]);
  print(fittedTable([['NAME', 'NEWEST', 'DESCRIPTION'], ...rows], detectStyle()));
}

export async function showAddon(name: string, flags: CatalogFlags): Promise<void> {
  const addon = readAddon(await readCatalogFiles(flags), name);
  if (flags.output) return printData(addon, flags.output);
  const style = detectStyle();
  const rows = addon.versions.map(({ version, kubernetes = 'any', chart = '-' }) => [version, kubernetes, chart]);
  const paragraphs = [
    [style.paint('bold', name), ...wrap(addon.description, style, 2)].join('\n'),
    table([['VERSION', 'KUBERNETES', 'CHART'], ...rows]),
    valuesText(addon, style),
    `In a set's resources:\n  - ${exampleEntry(addon, flags.catalog)}`,
  ];
  print(paragraphs.join('\n\n'));
}

function exampleEntry({ name, versions }: AddonDetails, catalog: string | undefined): string {
  const catalogField = catalog ? `, catalog: ${catalog}` : '';
  const entry = `{kind: Addon, name: ${name}, version: "${versions[0]?.version}"${catalogField}}`;
  // An add-on with a version for each Kubernetes minor needs a range, so that each cluster gets its own.
  const isPerMinor = versions.filter(({ kubernetes }) => kubernetes).length > 1;
  return isPerMinor ? entry.replace(/"(\d+)\..*?"/, '"$1.x"') : entry;
}

async function readCatalogFiles(flags: CatalogFlags): Promise<CatalogFiles> {
  const { filename = BUILT_IN_CATALOG, catalog: name } = flags;
  if (name === undefined) return (await namedCatalogs([['', filename]])).get('')?.files ?? new Map();
  const [{ withManagement }, { CatalogSnapshots }] = await Promise.all([
    import('../shared/server.js'),
    import('../../sources/catalog/snapshot.js'),
  ]);
  return withManagement(flags, async ({ client, namespace }) => {
    const catalog = await client.get<AddonCatalog>(pathOf(CATALOG_KIND, { namespace, name }));
    if (!catalog) throw new Error(`there is no AddonCatalog ${name} in namespace ${namespace}`);
    const snapshot = await new CatalogSnapshots(client).load(catalog).catch((error: unknown) => {
      throw hasCode(error, 403) ? new FilesForbidden(catalog) : error;
    });
    if (snapshot) return snapshot.files;
    throw notFetched(catalog);
  });
}

function readAddon(files: CatalogFiles, name: string): AddonDetails {
  const own = new Map([...files].filter(([path]) => path.startsWith(`${name}/`)));
  const catalog = readCatalog(own.size > 0 ? own : files, DEFAULT_LIMITS);
  const versions = catalog.get(name) ?? versionsInRange(catalog, name, '*');
  if (isProblem(versions)) throw new Error(versions.message);
  const manifest = readYamlValue(decodeText(own.get(`${name}/addon.yaml`) ?? new Uint8Array()), DEFAULT_LIMITS);
  return {
    name,
    description: stringAt(manifest, 'description') ?? '',
    versions: versions
      .toSorted((a, b) => semver.rcompare(a.version, b.version))
      .map(({ version, kubernetes, values, chart }) => ({
        version,
        kubernetes,
        values,
        chart: chart && `${chart.ref.repository} ${chart.ref.name} ${chart.ref.version}`,
      })),
    valuesSchema: versions[0]?.valuesSchema,
  };
}

/** Documents the add-on's values, with the defaults of its newest version. */
function valuesText({ versions, valuesSchema }: AddonDetails, style: Style): string {
  const defaults = versions[0]?.values ?? {};
  const properties = valueAt(valuesSchema, 'properties');
  const required = [valueAt(valuesSchema, 'required')].flat();
  const lines = Object.keys({ ...(isJsonObject(properties) && properties), ...defaults }).flatMap((key) => {
    const choices = valueAt(properties, key, 'enum');
    const requiredNote = required.includes(key) ? ' (required)' : '';
    const suffix = Object.hasOwn(defaults, key) ? `: ${canonicalJson(defaults[key])}` : requiredNote;
    const about = [stringAt(properties, key, 'description'), choices && `One of ${canonicalJson(choices)}.`]
      .filter(Boolean)
      .join(' ');
    return [...wrap(key + suffix, style, 2, 'cyan'), ...wrap(about, style, 4)];
  });
  return lines.length > 0 ? ['Values:', ...lines].join('\n') : 'It has no values.';
}
