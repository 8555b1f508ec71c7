// A revision has what every layer asks for, and every value file. One cluster gets the part of it that its labels choose.
import type { Cluster } from '../api/cluster.js';
import { describeValueFile, type LayerSelection, type ValueFile } from '../api/layers.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { describeEntry, entriesOf, sameEntry, type ResourceRef } from '../api/set.js';
import { chooseVariant, matchingLayers } from '../api/variants.js';
import { digestOf, isJsonObject, setKey, valueAt, type JsonObject } from '../lib/json.js';
import { InputError, inputProblem, within } from '../manifests/errors.js';
import type { PlacedValues, Source } from '../manifests/job.js';
import { renderPath } from '../manifests/template/name-template.js';
import { reachableVersions } from '../sources/catalog/versions.js';
import { normalizePath, type FoundValueFiles } from '../sources/directory/value-files.js';
import { hashedPart, placeOfFile, revisedFields } from './digests.js';
import { asReleased } from './released-addons.js';
import { selectSources, type Revision } from './revision.js';

/** One cluster's part of a revision: `spec.layers` has only the layers that match, and `sources` one variant of each entry. */
export interface ClusterRevision extends Revision {
  /** One for each item of `valueFiles`. */
  pickedFiles: (PickedFile | Problem)[];
}

/** What an item of `valueFiles` gives one cluster. An optional file that is missing has no `path` and no values. */
export interface PickedFile {
  path?: string;
  /** The file's content, under the item's `into`. */
  values: JsonObject;
  /** Those of its values that were decrypted. */
  secrets?: string[];
}

/** Marks a map that replaces a value of another type, and so is not merged with an add-on's or a chart's default. */
const REPLACES = '\0replaces';

const effects = new WeakMap<
  Revision,
  { byCluster: WeakMap<Cluster, string | undefined>; byChoice: Map<string, string> }
>();

export function forCluster(revision: Revision, cluster: Cluster): ClusterRevision {
  const { spec, sources, marks, valueFiles } = revision;
  const pickedFiles = (spec.valueFiles ?? []).map((file, index) => pickFile(file, index, valueFiles[index], cluster));
  if (!spec.layers) return { ...revision, pickedFiles };
  const layers = matchingLayers(spec, cluster.metadata.labels);
  const chosen = entriesOf(spec).map((entry) => chooseVariant(entry, layers));
  const variants = new Map(chosen.map(({ entry, variant }) => [describeEntry(entry), variant]));
  return {
    ...revision,
    spec: { ...spec, layers },
    sources: chosen.flatMap(({ entry, variant }) =>
      sources.filter((source) => source.variant === variant && sameEntry(source.entry, entry)),
    ),
    marks: marks?.filter(({ entry, variant }) => variants.get(entry) === variant),
    pickedFiles,
  };
}

/** Undefined if the cluster gets no layer and no value file. */
export function describeSelection({ spec, pickedFiles }: ClusterRevision): LayerSelection | undefined {
  const layers = (spec.layers ?? []).map(({ name }) => name);
  const valueFiles = pickedFiles.flatMap((file) => (isProblem(file) ? [] : (file.path ?? [])));
  if (layers.length + valueFiles.length === 0) return undefined;
  return { ...(layers.length > 0 && { layers }), ...(valueFiles.length > 0 && { valueFiles }) };
}

/** The set's `values`, its value files and its layers, lowest first. */
export function listSetValues({ spec, pickedFiles }: ClusterRevision): PlacedValues[] {
  const placed: PlacedValues[] = [{ place: "the set's values", values: spec.values ?? {} }];
  for (const file of pickedFiles)
    if (!isProblem(file) && file.path)
      placed.push({ place: describeValueFile({ path: file.path }), values: file.values, secrets: file.secrets });
  for (const { name, values } of spec.layers ?? []) if (values) placed.push({ place: `layer ${name}`, values });
  return placed;
}

/** A file's content under its item's `into`. */
export function placeValues({ into }: ValueFile, content: JsonObject): JsonObject {
  return (into?.split('.') ?? []).reduceRight((inner, key) => ({ [key]: inner }), content);
}

/** Whether the two revisions give the cluster the same inputs, however those are spread over values, files and layers. */
export function hasSameEffect(a: Revision, b: Revision, cluster: Cluster): boolean {
  const effect = digestEffect(a, cluster);
  return effect !== undefined && effect === digestEffect(b, cluster);
}

/** Undefined if the cluster cannot get the revision. A rollout asks for each cluster in each round, so the answers are cached. */
function digestEffect(revision: Revision, cluster: Cluster): string | undefined {
  const known = effects.get(revision) ?? { byCluster: new WeakMap(), byChoice: new Map<string, string>() };
  effects.set(revision, known);
  if (known.byCluster.has(cluster)) return known.byCluster.get(cluster) as string | undefined;
  const own = forCluster(revision, cluster);
  const sources = selectSources(own);
  let effect: string | undefined;
  if (!isProblem(sources) && !own.pickedFiles.some(isProblem)) {
    const choice = digestOf([
      own.spec.layers?.map(({ name }) => name),
      own.pickedFiles.map((file) => valueAt(file, 'path')),
    ]);
    effect = known.byChoice.get(choice) ?? digestOf(listEffect(own, sources));
    known.byChoice.set(choice, effect);
  }
  known.byCluster.set(cluster, effect);
  return effect;
}

/** All that a sync takes from the revision. What an entry has asked for does not count, but only what it has got. */
function listEffect(own: ClusterRevision, sources: Source[]): unknown[] {
  const { spec, valuesFrom, mirrors = [] } = own;
  const { layers = [] } = spec;
  const settings = {
    ...spec,
    resources: spec.resources.map(withoutChoice),
    patches: [spec, ...layers].flatMap(({ patches = [] }) => patches),
    values: listSetValues(own).reduce((merged, { values }) => overlay(merged, values), {}),
    valueFiles: undefined,
    layers: undefined,
  };
  const contents = sources.map((source) => {
    const offered = 'versions' in source ? { ...source, versions: reachableVersions(source.versions) } : source;
    return hashedPart(asReleased(offered, spec), placeOfFile);
  });
  const redirects = [mirrors, ...layers.map((layer) => layer.mirrors ?? [])]
    .filter((list) => list.length > 0)
    .map((list) => list.map(({ from, to }) => [from, to]));
  return [revisedFields(settings), contents, valuesFrom, redirects];
}

function withoutChoice({ version: _version, extraVersions: _extra, path: _path, ...entry }: ResourceRef): ResourceRef {
  return { ...entry, chart: entry.chart && { ...entry.chart, version: '', path: undefined } };
}

/** One map that does to any defaults what `lower` and then `upper` do. */
function overlay(lower: JsonObject, upper: JsonObject): JsonObject {
  const merged = { ...lower };
  for (const [key, value] of Object.entries(upper)) {
    const earlier = valueAt(lower, key);
    if (!isJsonObject(value) || earlier === undefined) setKey(merged, key, value);
    else setKey(merged, key, overlay(isJsonObject(earlier) ? earlier : { [REPLACES]: true }, value));
  }
  return merged;
}

function pickFile(
  file: ValueFile,
  index: number,
  found: FoundValueFiles | Problem | undefined,
  cluster: Cluster,
): PickedFile | Problem {
  if (found && isProblem(found)) return found;
  const label = {
    place: describeValueFile(file),
    origin: { field: { of: 'set', name: 'valueFiles', index } },
  } as const;
  let path: string;
  try {
    path = normalizePath(within(label, () => renderPath(file.path, cluster)));
  } catch (error) {
    // A cluster that lacks the label has no such file.
    const lacksLabel =
      error instanceof InputError &&
      /^cluster\.(labels|annotations|variables)\b|^\(lookup /.test(error.facts.missing ?? '');
    return file.optional && lacksLabel ? { values: {} } : inputProblem(error);
  }
  const content = found?.byPath.get(path);
  if (content) return { path, values: placeValues(file, content), secrets: found?.secrets.get(path) };
  if (file.optional) return { values: {} };
  const message = `${label.place}: ${path} does not exist in ${describeEntry(file.sourceRef)}. If that may be so, add optional: true`;
  return { ...newProblem('SourceNotFound', message), origin: label.origin };
}
