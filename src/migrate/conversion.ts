// What every converter shares: the shape of a result, and the making of the manifests in it.
import { BINDING_KIND, SET_KIND } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import { setSpec, type SetSpec } from '../api/set.js';
import { exactJson, parseExactJson, type JsonObject } from '../lib/json.js';

/** The name of an object in a file, which may leave its namespace out. */
export interface WrittenName {
  name: string;
  namespace?: string;
}

export interface Remarks {
  /** What cannot be converted. Any of these makes the result a draft. */
  obstacles: string[];
  /** What is left out, or will behave differently. */
  notes: string[];
}

/** The result of converting one object of another tool. */
export interface Conversion extends Remarks {
  from: WrittenName & { kind: string };
  /** Absent if the object has nothing of its own to install. */
  set?: JsonObject;
  /** The objects that the set needs beside it, such as a binding or a source. */
  companions: JsonObject[];
  copies: Copy[];
}

/** A ConfigMap or a Secret that the steps bring to the set. With no `to` it is there already, and only needs its label. */
export interface Copy extends WrittenName {
  kind: 'ConfigMap' | 'Secret';
  /** The `namespace/name` of the Cluster that it is on. Absent for the cluster that was read. */
  home?: string;
  to?: WrittenName;
  /** Each key that the copy has, with the key that it comes from. Default: all, as they are. */
  keys?: Record<string, string>;
}

export interface Step {
  text: string;
  /** Lines for a shell. */
  commands?: string[];
  /** Lines that a script runs first, each of which must succeed. */
  guards?: string[];
}

/** Instructions for the user, in an order that uninstalls nothing. */
export interface Procedure {
  title: string;
  steps: Step[];
}

/** The labels by which a GitOps tool, Helm or clusterctl tracks the old object. The new set must not inherit them. */
const TRACKING =
  /^(kustomize|helm)\.toolkit\.fluxcd\.io\/|^argocd\.argoproj\.io\/|^app\.kubernetes\.io\/(instance|managed-by)$|^clusterctl\./;

export function newRemarks(...notes: string[]): Remarks {
  return { obstacles: [], notes };
}

/** A draft needs work by hand before it can be applied. */
export function isDraft({ obstacles }: Remarks): boolean {
  return obstacles.length > 0;
}

/** The set gets the old object's name and namespace, unless `overrides` gives others. */
export function newConversion(
  { kind, metadata }: KubeObject,
  spec: SetSpec | undefined,
  remarks: Remarks,
  overrides: Partial<WrittenName> & { companions?: JsonObject[]; copies?: Copy[] } = {},
): Conversion {
  const { name, namespace, companions = [], copies = [] } = { ...metadata, ...overrides };
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !TRACKING.test(key));
  const setMetadata = { name, namespace, labels: labels.length > 0 ? Object.fromEntries(labels) : undefined };
  // A draft is known to be incomplete, so only a finished spec is checked against the schema.
  const obstacles = spec && !isDraft(remarks) ? schemaErrors(spec) : remarks.obstacles;
  return {
    from: { kind, name: metadata.name, namespace: metadata.namespace },
    set: spec && buildManifest(SET_KIND, setMetadata, { spec }),
    companions,
    copies,
    obstacles: [...new Set(obstacles)],
    notes: [...new Set(remarks.notes)],
  };
}

/** Makes a manifest. The round trip through JSON drops the fields that are undefined. */
export function buildManifest(
  { apiVersion, kind }: { apiVersion: string; kind: string },
  metadata: WrittenName,
  content: object,
): JsonObject {
  return parseExactJson(exactJson({ apiVersion, kind, metadata, ...content })) as JsonObject;
}

export function buildBinding({ name, namespace }: WrittenName, clusterName: string): JsonObject {
  const bindingName = name.includes(clusterName) ? name : `${clusterName}-${name}`;
  return buildManifest(BINDING_KIND, { name: bindingName, namespace }, { spec: { clusterName, setName: name } });
}

/**
 * Returns an obstacle for each field that is not in the space-separated list `known`, such as one that a newer version
 * of the tool has added.
 */
export function unknownFields(fields: object | undefined, known: string, path = 'spec'): string[] {
  const names = known.split(' ');
  const unknown = Object.keys(fields ?? {}).filter((field) => !names.includes(field));
  return unknown.map((field) => `${path}.${field} is not known`);
}

/** Checks a spec against the set's schema. A clusterctl `${VARIABLE}` is assumed to have a valid value. */
function schemaErrors(spec: SetSpec): string[] {
  const filled: unknown = JSON.parse(exactJson(spec), (_key, value: unknown) =>
    typeof value === 'string' ? value.replace(/\$\{[^}]*\}/g, 'x') : value,
  );
  return (setSpec.safeParse(filled).error?.issues ?? []).map(
    ({ path, message }) => `spec.${path.join('.')}: ${message}`,
  );
}
