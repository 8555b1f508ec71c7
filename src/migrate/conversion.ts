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
  /** What the set needs next to it, such as a binding or a source. */
  companions: JsonObject[];
}

/** Instructions for the user, in an order that uninstalls nothing. */
export interface Procedure {
  title: string;
  steps: string[];
}

/** The labels by which a GitOps tool, Helm or clusterctl tracks the old object. The new set must not inherit them. */
const TRACKING =
  /^(kustomize|helm)\.toolkit\.fluxcd\.io\/|^argocd\.argoproj\.io\/|^app\.kubernetes\.io\/(instance|managed-by)$|^clusterctl\./;

export function remarksOf(...notes: string[]): Remarks {
  return { obstacles: [], notes };
}

export function isDraft({ obstacles }: Remarks): boolean {
  return obstacles.length > 0;
}

/** The set has the old object's name and namespace, unless `as` gives others. */
export function conversionOf(
  { kind, metadata }: KubeObject,
  spec: SetSpec | undefined,
  { obstacles, notes }: Remarks,
  as: Partial<WrittenName> & { companions?: JsonObject[] } = {},
): Conversion {
  const { name, namespace, companions = [] } = { ...metadata, ...as };
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !TRACKING.test(key));
  const own = { name, namespace, labels: labels.length > 0 ? Object.fromEntries(labels) : undefined };
  return {
    from: { kind, name: metadata.name, namespace: metadata.namespace },
    set: spec && manifestOf(SET_KIND, own, { spec }),
    companions,
    obstacles: [...new Set(obstacles.length > 0 || !spec ? obstacles : schemaErrors(spec))],
    notes: [...new Set(notes)],
  };
}

/** The round trip drops the fields that are undefined. */
export function manifestOf(
  { apiVersion, kind }: { apiVersion: string; kind: string },
  metadata: WrittenName,
  content: object,
): JsonObject {
  return parseExactJson(exactJson({ apiVersion, kind, metadata, ...content })) as JsonObject;
}

export function bindingOf({ name, namespace }: WrittenName, clusterName: string): JsonObject {
  const own = name.includes(clusterName) ? name : `${clusterName}-${name}`;
  return manifestOf(BINDING_KIND, { name: own, namespace }, { spec: { clusterName, setName: name } });
}

/** An obstacle for each field that is not among the space-separated `known`, as a newer version's may be. */
export function unknownFields(fields: object | undefined, known: string, path = 'spec'): string[] {
  const names = known.split(' ');
  return Object.keys(fields ?? {}).flatMap((field) => (names.includes(field) ? [] : `${path}.${field} is not known`));
}

/** One indented line for each object. */
export function kubectlLines<T extends WrittenName>(objects: T[], command: (object: T) => string): string {
  const lines = objects.map((one) => `\n  kubectl${one.namespace ? ` -n ${one.namespace}` : ''} ${command(one)}`);
  return [...new Set(lines)].join('');
}

/** A clusterctl `${VARIABLE}` is assumed to have a valid value. */
function schemaErrors(spec: SetSpec): string[] {
  const filled: unknown = JSON.parse(exactJson(spec), (_key, value: unknown) =>
    typeof value === 'string' ? value.replace(/\$\{[^}]*\}/g, 'x') : value,
  );
  return (setSpec.safeParse(filled).error?.issues ?? []).map(
    ({ path, message }) => `spec.${path.join('.')}: ${message}`,
  );
}
