import semver from 'semver';
import type { z } from 'zod';
import { addonChart, addonFile } from '../../api/addon.js';
import { isInRange, upgradeSteps } from '../../api/kubernetes-versions.js';
import { overLimit, type Limits } from '../../api/limits.js';
import type { Origin } from '../../api/reasons.js';
import { describeEntry, type EntryId } from '../../api/set.js';
import { sha256 } from '../../lib/json.js';
import { firstFew } from '../../lib/text.js';
import { InputError, within, type Labelled } from '../../manifests/errors.js';
import type { AddonVersion, Catalog, ChartSource, SourceFile } from '../../manifests/job.js';
import { lateInput, mergeValues, type ClusterInputs } from '../../manifests/template/context.js';
import { decodeText } from '../../manifests/text.js';
import { lineOfPath, readYaml, readYamlValue, type Path } from '../../manifests/yaml/reader.js';

/** The files of the add-ons' folders, by their paths from the catalog's folder. */
export type CatalogFiles = ReadonlyMap<string, Uint8Array>;

const MANIFEST = /\.(ya?ml|json)(\.hbs)?$/;
const IGNORED = /(^|\/)\.|\.(md|txt)$/;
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
  const entry = { kind: 'Addon', name };
  const labelOf = (file: string): Labelled => ({ place: file, origin: { file } });
  const fail = (file: string, message: string): never =>
    within(labelOf(file), () => {
      throw new InputError(message);
    });
  const addonPath = `${name}/addon.yaml`;
  const addon = within(labelOf(addonPath), () => parseAddon(name, decodeText(contentOf(addonPath)), limits));
  return addon.versions.map(({ version, kubernetes, values, templates, chart: ownChart }) => {
    const file = (path: string): SourceFile => {
      const place = `Addon ${name} ${version}, file ${path.slice(name.length + 1)}`;
      const label = { place, origin: { entry, file: path } };
      const bytes = contentOf(path);
      const text = within(label, () => decodeText(bytes));
      return { ...label, text, digest: sha256(text), template: path.endsWith('.hbs') };
    };
    const folder = `${name}/${templates ?? 'templates'}/`;
    const paths = all.filter((path) => path.startsWith(folder) && !IGNORED.test(path));
    const given = (addon.chart ?? ownChart) && { version, ...addon.chart, ...ownChart };
    // A file that is silently skipped would have its objects pruned.
    const stray = paths.find((path) => !MANIFEST.test(path));
    if (stray) fail(stray, "a template's name must end in .yaml, .yml or .json, with or without .hbs");
    if (paths.length === 0 && (templates || !given)) fail(addonPath, `version ${version} has no files in ${folder}`);
    const chart =
      given &&
      within(labelOf(addonPath), () => within(`the chart of version ${version}`, () => parsed(addonChart, given)));
    const valuesFile = all.includes(`${name}/${VALUES_FILE}`) ? file(`${name}/${VALUES_FILE}`) : undefined;
    return {
      version,
      kubernetes,
      values: mergeValues([addon.values, values]),
      valuesSchema: addon.valuesSchema,
      ignoreFields: addon.ignoreFields,
      substitute: addon.substitute,
      healthChecks: addon.healthChecks,
      provides: addon.provides,
      files: paths.map(file),
      chart: chart && chartSource(entry, version, chart, valuesFile),
    };
  });
}

/** The line of a field in the text of an addon.yaml. */
export function lineInAddon(text: string, path: Path, limits: Limits): number {
  return lineOfPath(text, readYaml(text, limits)[0]?.line ?? 1, path);
}

function parseAddon(name: string, text: string, limits: Limits): z.infer<typeof addonFile> {
  const lineOf = (path: Path): number => lineInAddon(text, path, limits);
  const addon = parsed(addonFile, readYamlValue(text, limits), lineOf);
  if (addon.name !== name) throw new InputError('name must be the name of its folder', lineOf(['name']));
  const versions = addon.versions.map(({ version }) => version);
  const repeat = versions.findIndex((version, index) => versions.indexOf(version) < index);
  if (repeat !== -1) throw new InputError(`version ${versions[repeat]} is listed twice`, lineOf(['versions', repeat]));
  return addon;
}

function chartSource(
  entry: EntryId,
  addonVersion: string,
  { releaseName, namespace, hooks, valuesTemplate, version = addonVersion, ...ref }: z.infer<typeof addonChart>,
  valuesFile: SourceFile | undefined,
): ChartSource {
  const values = valuesTemplateOf(entry, valuesTemplate, `${describeEntry(entry)} ${addonVersion}`) ?? valuesFile;
  return { ref: { ...ref, version }, release: releaseName ?? entry.name, namespace, hooks, values };
}

/** A `valuesTemplate` field as a file. `owner` is the entry's name in messages. */
export function valuesTemplateOf(entry: EntryId, text: string | undefined, owner: string): SourceFile | undefined {
  if (text === undefined) return undefined;
  const origin: Origin = { entry, field: { of: 'entry', name: 'valuesTemplate' } };
  return { place: `${owner}, valuesTemplate`, origin, text, digest: sha256(text), template: true };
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

/** The highest version that supports the cluster's Kubernetes version and, before a held upgrade, the next one too. */
export function chooseVersion(versions: readonly AddonVersion[], inputs: ClusterInputs): AddonVersion {
  const running = (): string => lateInput(inputs, 'kubernetesVersion');
  const fits = ({ kubernetes }: AddonVersion): boolean => kubernetes === undefined || isInRange(running(), kubernetes);
  const lasts = ({ kubernetes }: AddonVersion): boolean => {
    if (!inputs.holdsUpgrade || kubernetes === undefined) return true;
    const [next] = upgradeSteps(running(), lateInput(inputs, 'targetKubernetesVersion'));
    return next === undefined || isInRange(next, kubernetes);
  };
  const sorted = versions.toSorted((a, b) => semver.rcompare(a.version, b.version));
  const chosen = sorted.find((one) => fits(one) && lasts(one)) ?? sorted.find(fits);
  if (chosen) return chosen;
  throw new InputError(noVersionFor(running(), versions), undefined, { reason: 'NoMatchingVersion' });
}

export function noVersionFor(
  kubernetesVersion: string,
  versions: readonly Pick<AddonVersion, 'version' | 'kubernetes'>[],
): string {
  const offer = versions.map(({ version, kubernetes }) => `${version} is for ${kubernetes}`).join(', ');
  return `no version in range is for Kubernetes ${kubernetesVersion} (${offer})`;
}

/** The versions that some cluster can get. A version is left out if a higher one covers its whole Kubernetes range. */
export function reachableVersions(versions: readonly AddonVersion[]): AddonVersion[] {
  const shadows = (higher: AddonVersion, { version, kubernetes = '*' }: AddonVersion): boolean =>
    semver.gt(higher.version, version) && semver.subset(kubernetes, higher.kubernetes ?? '*');
  return versions.filter((one) => !versions.some((other) => shadows(other, one)));
}
