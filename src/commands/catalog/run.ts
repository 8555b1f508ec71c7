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
import type { ServerFlags } from '../shared/flags.js';
import { namedCatalogs } from '../shared/inputs.js';
import { fittedTable, harmless, print, styleOf, table, warn, wrap, type Style } from '../shared/terminal.js';

export interface Flags extends ServerFlags {
  filename?: string;
  catalog?: string;
  output?: string;
}

interface Addon {
  name: string;
  description: string;
  /** Newest first. */
  versions: { version: string; kubernetes?: string; chart?: string; values: JsonObject }[];
  valuesSchema?: JsonObject;
}

/** The user may read the AddonCatalog, but not the Secret that holds its files. */
class FilesForbidden extends Error {
  constructor(readonly catalog: AddonCatalog) {
    super(
      `the files of AddonCatalog ${catalog.metadata.name} are in a Secret, which you may not read. Give its folder with -f`,
    );
  }
}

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

export async function list(flags: Flags): Promise<void> {
  const addons = await filesOf(flags).then(
    (files) => [...readCatalog(files, DEFAULT_LIMITS).keys()].map((name) => addonOf(files, name)),
    addonsInStatus,
  );
  if (flags.output) return printData({ addons }, flags.output);
  const oneLine = (text: string): string => harmless(text).replace(/\s+/g, ' ');
  const rows = addons.map(({ name, versions, description }) => [
    name,
    versions[0]?.version ?? '',
    oneLine(description),
  ]);
  print(fittedTable([['NAME', 'NEWEST', 'DESCRIPTION'], ...rows], styleOf()));
}

export async function show(name: string, flags: Flags): Promise<void> {
  const addon = addonOf(await filesOf(flags), name);
  if (flags.output) return printData(addon, flags.output);
  const style = styleOf();
  const rows = addon.versions.map(({ version, kubernetes = 'any', chart = '-' }) => [version, kubernetes, chart]);
  const entry = `{kind: Addon, name: ${name}, version: "${addon.versions[0]?.version}"${flags.catalog ? `, catalog: ${flags.catalog}` : ''}}`;
  // An add-on with a version for each Kubernetes minor needs a range, so that each cluster gets its own.
  const perMinor = addon.versions.filter(({ kubernetes }) => kubernetes).length > 1;
  const paragraphs = [
    [style.paint('bold', name), ...wrap(addon.description, style, 2)].join('\n'),
    table([['VERSION', 'KUBERNETES', 'CHART'], ...rows]),
    valuesText(addon, style),
    `In a set's resources:\n  - ${perMinor ? entry.replace(/"(\d+)\..*?"/, '"$1.x"') : entry}`,
  ];
  print(paragraphs.join('\n\n'));
}

async function filesOf(flags: Flags): Promise<CatalogFiles> {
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

function addonOf(files: CatalogFiles, name: string): Addon {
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
function valuesText({ versions, valuesSchema }: Addon, style: Style): string {
  const defaults = versions[0]?.values ?? {};
  const properties = valueAt(valuesSchema, 'properties');
  const required = [valueAt(valuesSchema, 'required')].flat();
  const lines = Object.keys({ ...(isJsonObject(properties) && properties), ...defaults }).flatMap((key) => {
    const choices = valueAt(properties, key, 'enum');
    const requiredNote = required.includes(key) ? ' (required)' : '';
    const given = Object.hasOwn(defaults, key) ? `: ${canonicalJson(defaults[key])}` : requiredNote;
    const about = [stringAt(properties, key, 'description'), choices && `One of ${canonicalJson(choices)}.`]
      .filter(Boolean)
      .join(' ');
    return [...wrap(key + given, style, 2, 'cyan'), ...wrap(about, style, 4)];
  });
  return lines.length > 0 ? ['Values:', ...lines].join('\n') : 'It has no values.';
}
