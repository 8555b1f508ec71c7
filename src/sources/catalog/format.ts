// Reads a catalog's files as add-ons and their versions, and chooses the version that a cluster gets.
import type { z } from 'zod';
import { addonChart, addonFile } from '../../api/addon.js';
import { pickChartOptions } from '../../api/chart.js';
import { overLimit, type Limits } from '../../api/limits.js';
import type { Origin } from '../../api/reasons.js';
import { describeEntry, type EntryId } from '../../api/set.js';
import { sha256 } from '../../lib/json.js';
import { firstFew } from '../../lib/text.js';
import { InputError, within } from '../../manifests/errors.js';
import type { AddonVersion, Catalog, ChartSource, SourceFile } from '../../manifests/job.js';
import { mergeValues } from '../../manifests/template/context.js';
import { decodeText } from '../../manifests/text.js';
import { lineOfPath, readYaml, readYamlValue, type Path } from '../../manifests/yaml/reader.js';

/** The files of the add-ons' folders, by their paths from the catalog's folder. */
export type CatalogFiles = ReadonlyMap<string, Uint8Array>;

const MANIFEST = /\.(ya?ml|json)(\.hbs)?$/;
const IGNORED = /(^|\/)\.|\.(md|txt)$/;
const VALUES_FILE = 'values.yaml.hbs';

/** The folders that are add-ons. */
export function addonFolders(paths: Iterable<string>): string[] {
  const folders = [...paths].map((path) => /^([^/]+)\/addon\.yaml$/.exec(path)?.[1]);
  return folders.filter((folder) => folder !== undefined).sort();
}

/** Throws an InputError that names the file. */
export function readCatalog(files: CatalogFiles, limits: Limits): Catalog {
  const names = addonFolders(files.keys());
  if (names.length === 0) throw new InputError('no folder in it has an addon.yaml');
  let bytes = 0;
  // A file counts towards the limit each time that it is read, since each version has its own copy.
  const read = (path: string): Uint8Array => {
    const content = files.get(path) ?? new Uint8Array();
    bytes += content.length;
    if (bytes > limits.maxSourceBytes) throw new InputError(overLimit('maxSourceBytes', limits));
    return content;
  };
  const pathsIn = (name: string): string[] => [...files.keys()].filter((path) => path.startsWith(`${name}/`)).sort();
  return new Map(names.map((name) => [name, readAddon({ name, paths: pathsIn(name), read }, limits)]));
}

/** One add-on's folder. Its paths start at the catalog's folder. */
interface AddonFolder {
  name: string;
  paths: string[];
  read(path: string): Uint8Array;
}

type AddonFile = z.infer<typeof addonFile>;

function readAddon(folder: AddonFolder, limits: Limits): AddonVersion[] {
  const path = addonPathOf(folder);
  const addon = inFile(path, () => parseAddon(folder.name, decodeText(folder.read(path)), limits));
  return addon.versions.map((listed) => readVersion(folder, addon, listed));
}

function readVersion(folder: AddonFolder, addon: AddonFile, listed: AddonFile['versions'][number]): AddonVersion {
  const { version, kubernetes, values, templates } = listed;
  const hasChart = Boolean(addon.chart ?? listed.chart);
  const manifestFolder = `${folder.name}/${templates ?? 'templates'}/`;
  const manifests = listManifests(folder, manifestFolder);
  // A version with a chart needs no manifests, unless it names a folder of them.
  if (manifests.length === 0 && (templates || !hasChart))
    failIn(addonPathOf(folder), `version ${version} has no files in ${manifestFolder}`);
  const chart = hasChart ? parseChart(folder, version, { version, ...addon.chart, ...listed.chart }) : undefined;
  const valuesPath = `${folder.name}/${VALUES_FILE}`;
  const valuesFile = folder.paths.includes(valuesPath) ? readSourceFile(folder, version, valuesPath) : undefined;
  return {
    version,
    kubernetes,
    values: mergeValues([addon.values, values]),
    valuesSchema: addon.valuesSchema,
    ignoreFields: addon.ignoreFields,
    substitute: addon.substitute,
    healthChecks: addon.healthChecks,
    provides: addon.provides,
    allowNextMinor: addon.allowNextMinor,
    unsupported: addon.unsupported,
    prerequisites: addon.prerequisites,
    readsConfig: addon.readsConfig,
    files: manifests.map((path) => readSourceFile(folder, version, path)),
    chart: chart && chartSource(entryOf(folder), version, chart, valuesFile),
  };
}

/** A file with an unknown ending is an error. If it were skipped silently, its objects would be pruned. */
function listManifests(folder: AddonFolder, manifestFolder: string): string[] {
  const paths = folder.paths.filter((path) => path.startsWith(manifestFolder) && !IGNORED.test(path));
  const stray = paths.find((path) => !MANIFEST.test(path));
  if (stray) failIn(stray, "a template's name must end in .yaml, .yml or .json, with or without .hbs");
  return paths;
}

function parseChart(folder: AddonFolder, version: string, fields: object): z.infer<typeof addonChart> {
  return inFile(addonPathOf(folder), () =>
    within(`the chart of version ${version}`, () => parseWith(addonChart, fields)),
  );
}

function readSourceFile(folder: AddonFolder, version: string, path: string): SourceFile {
  const place = `Addon ${folder.name} ${version}, file ${path.slice(folder.name.length + 1)}`;
  const label = { place, origin: { entry: entryOf(folder), file: path } };
  const bytes = folder.read(path);
  const text = within(label, () => decodeText(bytes));
  return { ...label, text, digest: sha256(text), template: path.endsWith('.hbs') };
}

function entryOf({ name }: AddonFolder): EntryId {
  return { kind: 'Addon', name };
}

function addonPathOf({ name }: AddonFolder): string {
  return `${name}/addon.yaml`;
}

/** Runs `work`, and names the file in any InputError from it. */
function inFile<T>(file: string, work: () => T): T {
  return within({ place: file, origin: { file } }, work);
}

function failIn(file: string, message: string): never {
  return inFile(file, () => {
    throw new InputError(message);
  });
}

/** The line of a field in the text of an addon.yaml. */
export function lineInAddon(text: string, path: Path, limits: Limits): number {
  return lineOfPath(text, readYaml(text, limits)[0]?.line ?? 1, path);
}

function parseAddon(name: string, text: string, limits: Limits): AddonFile {
  const lineOf = (path: Path): number => lineInAddon(text, path, limits);
  const addon = parseWith(addonFile, readYamlValue(text, limits), lineOf);
  if (addon.name !== name) throw new InputError('name must be the name of its folder', lineOf(['name']));
  const versions = addon.versions.map(({ version }) => version);
  const repeat = versions.findIndex((version, index) => versions.indexOf(version) < index);
  if (repeat !== -1) throw new InputError(`version ${versions[repeat]} is listed twice`, lineOf(['versions', repeat]));
  return addon;
}

function chartSource(
  entry: EntryId,
  addonVersion: string,
  chart: z.infer<typeof addonChart>,
  valuesFile: SourceFile | undefined,
): ChartSource {
  const { releaseName = entry.name, namespace, valuesTemplate, version = addonVersion, ...rest } = chart;
  const options = pickChartOptions(chart);
  const ref = Object.fromEntries(Object.entries(rest).filter(([field]) => !(field in options))) as typeof rest;
  const values = valuesTemplateFile(entry, valuesTemplate, `${describeEntry(entry)} ${addonVersion}`) ?? valuesFile;
  return { ref: { ...ref, version }, release: releaseName, namespace, ...options, values };
}

/** A `valuesTemplate` field as a file. `owner` is the entry's name in messages. */
export function valuesTemplateFile(entry: EntryId, text: string | undefined, owner: string): SourceFile | undefined {
  if (text === undefined) return undefined;
  const origin: Origin = { entry, field: { of: 'entry', name: 'valuesTemplate' } };
  return { place: `${owner}, valuesTemplate`, origin, text, digest: sha256(text), template: true };
}

/** Throws an InputError with the first few issues, at the line of the first. */
function parseWith<T>(schema: z.ZodType<T>, value: unknown, lineOf?: (path: Path) => number): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [first] = error.issues;
  const unknown = first?.code === 'unrecognized_keys' ? first.keys.slice(0, 1) : [];
  throw new InputError(
    firstFew(error.issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message))),
    lineOf?.([...((first?.path ?? []) as Path), ...unknown]),
  );
}
