// The input and the output of a render. All of it is plain data, since it is sent between threads.
import type { AddonRules } from '../api/addon.js';
import { pickChartOptions, type ChartOptions, type ChartRef } from '../api/chart.js';
import type { Patch } from '../api/fields.js';
import type { CustomCheck } from '../api/health-checks.js';
import type { Hook, StoredRender } from '../api/inventory.js';
import type { Problem } from '../api/reasons.js';
import { describeEntry, type EntryId, type IgnoreRule } from '../api/set.js';
import { canonicalJson, digestOf, sha256, type JsonObject } from '../lib/json.js';
import type { Labelled } from './errors.js';
import type { MirrorLists } from './mirrors.js';
import type { ClusterInputs, LateInput } from './template/context.js';

/** A file of manifests, or a template for them. The files of a stored revision have no `origin`. */
export interface SourceFile extends Labelled {
  text: string;
  /** The SHA-256 of the text, used as a cache key. */
  digest: string;
  template: boolean;
  /** It was decrypted, so nothing of its objects may be shown but their names. */
  isSecret?: true;
}

export interface ChartSource extends ChartOptions {
  ref: ChartRef;
  release: string;
  namespace: string;
  values?: SourceFile;
  /** The archive's digest, if it has been fetched. */
  digest?: string;
}

/** A render's request for a chart's output, which may be stored already or may take runs of Helm. */
export interface ChartRequest extends Omit<ChartSource, 'values'> {
  entry: EntryId;
  /** The entry's name in messages, such as `HelmChart cilium`, and the key of the output in `RenderJob.charts`. */
  place: string;
  /** The chart's values, as JSON. */
  values: string;
  /** Present if the values may contain secrets. Helm's errors may then show only the chart's text and these names. */
  tainted?: { names: string[] };
  /** The APIs that the set's other entries define. They are written first, so the chart may count on them. */
  provided?: string[];
}

/** One document of Helm's output. */
export interface ChartFile extends SourceFile {
  /**
   * Present if the document depends on what `lookup` found. Has the `toLookupMark` of each word that may have come from
   * there.
   */
  lookedUp?: string[];
}

export interface ChartOutput {
  /** A digest of the chart, the release and the values. */
  input: string;
  /** One file for each document. */
  files: ChartFile[];
  /**
   * The output of a second run, if it differs from the first. It shows which values are generated, and is never
   * applied.
   */
  again?: ChartFile[];
  /** Random names are replaced, as they were in a release from before renders were stored. */
  stableNames?: true;
}

/** What is rendered: manifests, a chart, or both. */
export interface Content {
  files: SourceFile[];
  chart?: ChartSource;
  ignoreFields?: IgnoreRule[];
  /** Templates for the `${name}` variables in the plain `files`. If this is absent, `${name}` is ordinary text. */
  substitute?: Record<string, string>;
}

export interface AddonVersion extends Content, AddonRules {
  version: string;
  /** The range of Kubernetes versions that this version of the add-on supports. Default: all. */
  kubernetes?: string;
  values: JsonObject;
  valuesSchema?: JsonObject;
  healthChecks?: CustomCheck[];
  /** The add-on's roles, which are the same in every version and no part of a revision. */
  provides?: string[];
}

/** Every version of every add-on, by name. */
export type Catalog = ReadonlyMap<string, AddonVersion[]>;

/** What a source kind fetches: one content for all clusters, or versions of which each cluster gets one. */
export type Artifact = Content | AddonArtifact;

export interface AddonArtifact {
  versions: AddonVersion[];
  /** The entry's own template, whose result is merged over each version's defaults. */
  valuesTemplate?: SourceFile;
}

/** An entry of a set's `resources`, fetched. `variant` is present if a layer has changed it; see `EntryVariant`. */
export type Source = Artifact & { entry: EntryId; variant?: string };

/** Values, and the name in messages of what has set them. */
export interface PlacedValues {
  place: string;
  values: JsonObject;
  /** Those among the values that came from a Secret, or were decrypted. */
  secrets?: string[];
}

export interface RenderJob {
  sources: Source[];
  /** Absent when no source is a template or an add-on or has variables, so that the result serves every cluster. */
  inputs?: ClusterInputs;
  /** The values over an add-on's defaults, lowest first. */
  values: JsonObject[];
  /** Whether any of the values came from a Secret. */
  secretValues: boolean;
  /** The indexes in `values` of what came from a Secret. If this is absent, any of them may have. */
  secretIndexes?: number[];
  setPatches: Patch[];
  /** The patches of the layers that match, with those layers' names. */
  layerPatches?: { layer: string; patches: Patch[] }[];
  bindingPatches: Patch[];
  mirrors?: MirrorLists;
  targetNamespace: string;
  /** Present if workloads get a `configDigest`. The digest leaves out what the set's `ignoreFields` cover. */
  restartOnChange?: { ignoreFields?: IgnoreRule[] };
  /** The sources are only some of the set's, so a patch may match nothing. */
  partial?: boolean;
  /** Helm's output for the chart requests so far, by their `place`. */
  charts?: Record<string, ChartOutput>;
}

export interface RenderedObject {
  apiVersion: string;
  kind: string;
  name: string;
  /** The namespace as it is written. Only the cluster knows whether the kind has namespaces. */
  namespace?: string;
  /** The JSON to send, without the namespace, which goes in the URL. It opens with `{"metadata":{`. */
  body: string;
  hash: string;
  entry: EntryId;
  /** The object's source, key and line, as messages name them. */
  place: string;
  /** The object may contain secret values, which an API server's refusal could repeat. */
  sensitive: boolean;
  /** The object is from a decrypted file. */
  decrypted?: true;
  /** For a CRD, the kind that it defines. */
  defines?: { group: string; kind: string; plural: string; namespaced: boolean; versions: string[] };
  /** Set for a Secret that contains a ServiceAccount's token. */
  accountToken?: true;
  /** Set for a Job that Kubernetes removes once it has finished. */
  expires?: true;
  /**
   * Pointers to fields that others fill in, known from the object's kind or its add-on. Their live values are
   * preserved.
   */
  ignored?: string[];
  /** Fields whose live values are preserved once a controller has set them. `field` is the path in `managedFields`. */
  placeholders?: { pointer: string; field: string[] }[];
  /** The object may be deleted and recreated when an immutable field changes. */
  recreate?: true;
  /** The annotations that allow or forbid the object's deletion. They take effect even before they are applied. */
  policy?: Record<string, string>;
  /** The name of the object's release, if the object comes from a chart. */
  release?: string;
  /** Pointers to values that the chart generates anew in each run. The hash does not cover them. */
  generated?: string[];
  /** For a Secret or a ConfigMap: pointers to the values that its chart looked up. The hash covers them. */
  lookedUpValues?: string[];
  /** The chart generates the object's name anew in each run. */
  randomName?: true;
  /** The object depends on what its chart looked up. */
  lookedUp?: true;
  /** The object's name depends on what its chart looked up, too. */
  anonymous?: true;
  /** Set for a CRD that waits for its chart's first hooks, as one in `templates` does under Helm. */
  afterHooks?: true;
  /** The hooks of the object's chart that have its kind and name. */
  namesakes?: RenderedObject[];
  /** A digest of the data that a workload uses. The digest could give a secret away, so it is never sent as it is. */
  configDigest?: string;
}

export interface RenderedRelease {
  entry: EntryId;
  name: string;
  namespace: string;
  version: string;
  input: string;
  /** The chart's hooks, in the order in which they run. */
  hooks: (Hook & { hash: string })[];
  /** Absent if the chart was rendered with no cluster. */
  render?: StoredRender;
}

export interface Rendered {
  entries: (EntryId & { version?: string })[];
  objects: RenderedObject[];
  releases: RenderedRelease[];
  /** The entries that have no objects because patches deleted them all. */
  patchedAway?: EntryId[];
  /** What the `valuesTemplate` of each Addon entry has given, by the entry's name. */
  templatedValues?: Record<string, JsonObject>;
  /** What users should know of the add-ons on this cluster, each as a sentence that names its entry. */
  notes?: string[];
  /** The messages of the add-ons' `prerequisites` that are false for this cluster. Each names its entry. */
  unmetPrerequisites?: string[];
}

/** With `needs`, the caller must fetch that input or run Helm, and then render again. */
export type RenderResult = Rendered | Problem | { needs: LateInput | ChartRequest[] };

export function variesByCluster(sources: readonly Source[]): boolean {
  return sources.some(
    (source) => 'versions' in source || source.chart || source.substitute || source.files.some((file) => file.template),
  );
}

/** Every content that some cluster may get from the artifact. */
export function contentsOf(artifact: Artifact): Content[] {
  return 'versions' in artifact ? artifact.versions : [artifact];
}

/** Every file that the source may read, in any version. */
export function filesOf(source: Source): SourceFile[] {
  const files = contentsOf(source).flatMap(({ files, chart }) => (chart?.values ? [...files, chart.values] : files));
  return 'versions' in source && source.valuesTemplate ? [...files, source.valuesTemplate] : files;
}

export function labelEntry(entry: EntryId): Labelled {
  return { place: describeEntry(entry), origin: { entry } };
}

/** Makes a file of one document of Helm's output. `owner` is the entry's name in messages. */
export function chartFile(owner: string, text: string): ChartFile {
  return { place: `${owner}, ${readTemplatePath(text) ?? 'its output'}`, text, digest: sha256(text), template: false };
}

/** How a looked-up word is noted: as itself, or as its digest if it is too long for a name, as a certificate is. */
export function toLookupMark(word: string): string {
  return word.length <= 253 ? word : sha256(word);
}

/** The path of the chart's template that made a document. Helm opens each document with a comment that names it. */
export function readTemplatePath(document: string): string | undefined {
  return /^---\n# Source: (.*)/.exec(document)?.[1];
}

/** Each `group/version` and `group/version/Kind` that the CRDs among the objects define. */
export function apisDefinedBy(objects: readonly Pick<RenderedObject, 'defines'>[]): string[] {
  const apis = new Set<string>();
  for (const { defines } of objects) {
    if (!defines) continue;
    for (const version of defines.versions) {
      apis.add(`${defines.group}/${version}`);
      apis.add(`${defines.group}/${version}/${defines.kind}`);
    }
  }
  return [...apis];
}

/**
 * A digest of what a render is made from. It is part of stored hashes, so it must not change for an existing request.
 * The option `hooks` only filters the output. Any other option counts, so that a change of it gives a new render.
 */
export function chartInputDigest(chartDigest: string, request: ChartRequest): string {
  const { release, namespace, values } = request;
  const options = Object.entries(pickChartOptions(request)).filter(([name]) => name !== 'hooks');
  return digestOf([chartDigest, release, namespace, values, ...options]);
}

/** A job with no values and no patches. */
export const BARE_JOB: Omit<RenderJob, 'sources'> = {
  values: [],
  secretValues: false,
  setPatches: [],
  bindingPatches: [],
  targetNamespace: 'default',
};

/** The text of a `RenderedObject`'s body. */
export function serializeBody(metadata: JsonObject, rest: JsonObject): string {
  return `{"metadata":${canonicalJson(metadata)},${canonicalJson(rest).slice(1)}`;
}
