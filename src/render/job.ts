import type { ChartRef, HookPolicy } from '../api/chart.js';
import type { Patch } from '../api/fields.js';
import type { JsonObject } from '../api/json.js';
import type { Problem } from '../api/reasons.js';
import type { Hook } from '../api/inventory.js';
import type { EntryId, IgnoreRule } from '../api/set.js';
import type { ClusterInputs, LateInput } from './template/context.js';

// What goes into a render and what comes out. It is all plain data, since it crosses between threads.

export interface SourceFile {
  /** As messages name it: `ConfigMap cni, key flannel.yaml`. */
  place: string;
  text: string;
  /** Of the text. It keys the caches. */
  digest: string;
  template: boolean;
}

export interface ChartSource {
  ref: ChartRef;
  release: string;
  namespace: string;
  hooks?: HookPolicy;
  values?: SourceFile;
  /** Of the archive, if it has been fetched. */
  digest?: string;
}

/** What a render needs Helm for. */
export interface ChartRequest extends Pick<ChartSource, 'ref' | 'release' | 'namespace'> {
  /** As messages name it: `HelmChart cilium`. It is also the key of the answer. */
  place: string;
  /** JSON. */
  values: string;
  /** Present if the values may hold secret ones. Then Helm's errors may show only the chart's text and these names. */
  tainted?: { names: string[] };
}

export interface ChartOutput {
  /** A digest of the chart, the release and the values. */
  input: string;
  /** One for each document. */
  files: SourceFile[];
  /** The same from another run, if runs differ. It only shows where, and is never applied. */
  again?: SourceFile[];
}

export interface AddonVersion {
  version: string;
  /** The range of Kubernetes versions that it is for. Absent: all. */
  kubernetes?: string;
  values: JsonObject;
  valuesSchema?: JsonObject;
  files: SourceFile[];
  chart?: ChartSource;
  ignoreFields?: IgnoreRule[];
}

/** Every version of every add-on, by name. */
export type Catalog = ReadonlyMap<string, AddonVersion[]>;

/** An entry of a set's `resources`, read. An add-on brings every version in the set's range. */
export type Source = { entry: EntryId } & ({ files: SourceFile[]; chart?: ChartSource } | { versions: AddonVersion[] });

export interface RenderJob {
  sources: Source[];
  /** Absent when no source is a template or an add-on, so that the result serves every cluster. */
  inputs?: ClusterInputs;
  /** The layers over an add-on's defaults, lowest first. */
  values: JsonObject[];
  /** Whether any of the values came from a Secret. */
  secretValues: boolean;
  /** The indexes of the layers that did. Absent: it may be any. */
  secretLayers?: number[];
  setPatches: Patch[];
  bindingPatches: Patch[];
  targetNamespace: string;
  /** The answers to the chart requests so far, by their `place`. */
  charts?: Record<string, ChartOutput>;
}

export interface RenderedObject {
  apiVersion: string;
  kind: string;
  name: string;
  /** As written. Whether the kind has namespaces is known only to the cluster. */
  namespace?: string;
  /** The JSON to send, without the namespace, which goes in the URL. It opens with `{"metadata":{`. */
  body: string;
  hash: string;
  entry: EntryId;
  /** Its source, key and line. */
  place: string;
  /** It may hold secret values, which an API server's refusal could repeat. */
  sensitive: boolean;
  /** For a CRD, the kind that it defines. */
  defines?: { group: string; kind: string; plural: string; namespaced: boolean; versions: string[] };
  /** It is a Secret that holds a ServiceAccount's token. */
  accountToken?: true;
  /** It is a Job that Kubernetes removes once it has finished. */
  expires?: true;
  /** Pointers to what others are known to fill in, by its kind or by its add-on. They keep their live values. */
  ignored?: string[];
  /** It may be deleted and made anew when an immutable field changes. */
  recreate?: true;
  /** Its annotations that allow or forbid its deletion. They count before they are in the cluster. */
  policy?: Record<string, string>;
  /** The name of the release that it is part of, if it comes from a chart. */
  release?: string;
  /** Pointers to what its chart generates anew in each run. The hash does not cover those values. */
  generated?: string[];
}

export interface RenderedRelease {
  entry: EntryId;
  name: string;
  namespace: string;
  version: string;
  input: string;
  /** In the order to run them. */
  hooks: (Hook & { hash: string })[];
}

export interface Rendered {
  entries: (EntryId & { version?: string })[];
  objects: RenderedObject[];
  releases: RenderedRelease[];
}

export type RenderResult = Rendered | Problem | { needs: LateInput | ChartRequest };

export function variesByCluster(sources: readonly Source[]): boolean {
  return sources.some((source) => 'versions' in source || source.chart || source.files.some((file) => file.template));
}

/** Every file that the source may read, in any version. */
export function filesOf(source: Source): SourceFile[] {
  return ('versions' in source ? source.versions : [source]).flatMap(({ files, chart }) =>
    chart?.values ? [...files, chart.values] : files,
  );
}
