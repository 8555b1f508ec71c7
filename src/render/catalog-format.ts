import type { z } from 'zod';
import { addonChart, addonFile } from '../api/addon.js';
import { sha256 } from '../api/json.js';
import { overLimit, type Limits } from '../api/limits.js';
import { firstFew } from '../api/reasons.js';
import { mergeValues } from './template/context.js';
import { InputError, within } from './errors.js';
import type { AddonVersion, Catalog, ChartSource, SourceFile } from './job.js';
import { decodeText } from './text.js';
import { lineOfPath, readYaml, readYamlValue, type Path } from './yaml/reader.js';

/** The files of the add-ons' folders, by their paths from the catalog's folder. */
export type CatalogFiles = ReadonlyMap<string, Uint8Array>;

const MANIFEST = /\.(ya?ml|json)(\.hbs)?$/;
const ASIDE = /(^|\/)\.|\.(md|txt)$/;
const VALUES_FILE = 'values.yaml.hbs';

/** The folders that are add-ons. */
export function addonFolders(paths: Iterable<string>): string[] {
  return [...paths].flatMap((path) => /^([^/]+)\/addon\.yaml$/.exec(path)?.[1] ?? []).sort();
}

/** Throws an InputError that names the file. */
export function readCatalog(files: CatalogFiles, limits: Limits): Catalog {
  const names = addonFolders(files.keys());
  if (names.length === 0) throw new InputError('no folder in it has an addon.yaml');
  let bytes = 0;
  // Each version has its own copy of its files.
  const read = (path: string): Uint8Array => {
    const content = files.get(path) ?? new Uint8Array();
    if ((bytes += content.length) > limits.maxSourceBytes) throw new InputError(overLimit('maxSourceBytes', limits));
    return content;
  };
  const pathsIn = (name: string): string[] => [...files.keys()].filter((path) => path.startsWith(`${name}/`)).sort();
  return new Map(names.map((name) => [name, readAddon(name, pathsIn(name), read, limits)]));
}

function readAddon(
  name: string,
  all: string[],
  contentOf: (path: string) => Uint8Array,
  limits: Limits,
): AddonVersion[] {
  const place = `${name}/addon.yaml`;
  const addon = within(place, () => {
    const text = decodeText(contentOf(place));
    const lineOf = (path: Path): number => lineOfPath(text, readYaml(text, limits)[0]?.line ?? 1, path);
    const read = parsed(addonFile, readYamlValue(text, limits), lineOf);
    if (read.name !== name) throw new InputError('name must be the name of its folder', lineOf(['name']));
    const twice = read.versions.find(({ version }, index, all) => all.findIndex((v) => v.version === version) < index);
    if (twice)
      throw new InputError(
        `version ${twice.version} is listed twice`,
        lineOf(['versions', read.versions.indexOf(twice)]),
      );
    return read;
  });
  return addon.versions.map(({ version, kubernetes, values, templates, chart: ownChart }) => {
    const file = (path: string): SourceFile =>
      sourceFile(`Addon ${name} ${version}, file ${path}`, path, contentOf(`${name}/${path}`));
    const folder = `${name}/${templates ?? 'templates'}/`;
    const paths = all.filter((path) => path.startsWith(folder) && !ASIDE.test(path));
    const given = (addon.chart ?? ownChart) && { version, ...addon.chart, ...ownChart };
    // A file that is passed over in silence would have its objects pruned.
    const stray = paths.find((path) => !MANIFEST.test(path));
    if (stray)
      throw new InputError(`${stray}: a template's name must end in .yaml, .yml or .json, with or without .hbs`);
    if (paths.length === 0 && (templates || !given))
      throw new InputError(`${place}: version ${version} has no files in ${folder}`);
    const chart = given && within(`${place}, the chart of version ${version}`, () => parsed(addonChart, given));
    const valuesFile = all.includes(`${name}/${VALUES_FILE}`) ? file(VALUES_FILE) : undefined;
    return {
      version,
      kubernetes,
      values: mergeValues([addon.values, values]),
      valuesSchema: addon.valuesSchema,
      ignoreFields: addon.ignoreFields,
      files: paths.map((path) => file(path.slice(name.length + 1))),
      chart: chart && chartSource(name, version, chart, valuesFile),
    };
  });
}

function chartSource(
  addon: string,
  addonVersion: string,
  { releaseName = addon, namespace, hooks, valuesTemplate, version = addonVersion, ...ref }: z.infer<typeof addonChart>,
  valuesFile: SourceFile | undefined,
): ChartSource {
  const values =
    valuesTemplate === undefined ? valuesFile : valuesTemplateOf(`Addon ${addon} ${addonVersion}`, valuesTemplate);
  return { ref: { ...ref, version }, release: releaseName, namespace, hooks, values };
}

export function valuesTemplateOf(owner: string, text: string): SourceFile {
  return { place: `${owner}, valuesTemplate`, text, digest: sha256(text), template: true };
}

function sourceFile(place: string, path: string, bytes: Uint8Array): SourceFile {
  const text = within(place, () => decodeText(bytes));
  return { place, text, digest: sha256(text), template: path.endsWith('.hbs') };
}

function parsed<T>(schema: z.ZodType<T>, value: unknown, lineOf?: (path: Path) => number): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [first] = error.issues;
  const unknown = first?.code === 'unrecognized_keys' ? first.keys.slice(0, 1) : [];
  throw new InputError(
    firstFew(error.issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message))),
    lineOf?.([...((first?.path ?? []) as Path), ...unknown]),
  );
}
