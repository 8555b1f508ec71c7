import type { Patch } from '../api/fields.js';
import type { JsonObject } from '../api/json.js';
import type { Problem } from '../api/reasons.js';
import type { EntryId } from '../api/set.js';
import type { ClusterInputs, LateInput } from './context.js';

// What goes into a render and what comes out. It is all plain data, since it crosses between threads.

export interface SourceFile {
  /** As messages name it: `ConfigMap cni, key flannel.yaml`. */
  place: string;
  text: string;
  /** Of the text. It keys the caches. */
  digest: string;
  template: boolean;
}

export interface AddonVersion {
  version: string;
  /** The range of Kubernetes versions that it is for. Absent: all. */
  kubernetes?: string;
  values: JsonObject;
  valuesSchema?: JsonObject;
  files: SourceFile[];
}

/** An entry of a set's `resources`, read. An add-on brings every version in the set's range. */
export type Source = { entry: EntryId } & ({ files: SourceFile[] } | { versions: AddonVersion[] });

export interface RenderJob {
  sources: Source[];
  /** Absent when no source is a template or an add-on, so that the result serves every cluster. */
  inputs?: ClusterInputs;
  /** The layers over an add-on's defaults, lowest first. */
  values: JsonObject[];
  /** Whether any of the values came from a Secret. */
  secretValues: boolean;
  setPatches: Patch[];
  bindingPatches: Patch[];
  targetNamespace: string;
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
  /** It is a ClusterRole whose rules Kubernetes fills in. */
  aggregated?: true;
  /** It may be deleted and made anew when an immutable field changes. */
  recreate?: true;
}

export interface Rendered {
  entries: (EntryId & { version?: string })[];
  objects: RenderedObject[];
}

export type RenderResult = Rendered | Problem | { needs: LateInput };

export function variesByCluster(sources: readonly Source[]): boolean {
  return sources.some((source) => 'versions' in source || source.files.some((file) => file.template));
}
