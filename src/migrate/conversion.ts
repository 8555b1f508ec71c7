import type { JsonObject } from '../api/json.js';
import { SET_KIND } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { SetSpec } from '../api/set.js';

/** The result of converting one core ClusterResourceSet or HelmChartProxy. */
export interface Conversion {
  from: { kind: string; name: string; namespace?: string };
  /** Absent if anything is in `obstacles`. */
  set?: JsonObject;
  /** What cannot be converted. */
  obstacles: string[];
  /** What is left out, or will behave differently. */
  notes: string[];
}

/** The labels by which a GitOps tool, Helm or clusterctl tracks the old object. The new set must not inherit them. */
const TRACKING =
  /^(kustomize|helm)\.toolkit\.fluxcd\.io\/|^argocd\.argoproj\.io\/|^app\.kubernetes\.io\/(instance|managed-by)$|^clusterctl\./;

export function conversionOf(
  { kind, metadata }: KubeObject,
  spec: SetSpec,
  obstacles: string[],
  notes: string[],
): Conversion {
  const { name, namespace } = metadata;
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !TRACKING.test(key));
  const own = { name, namespace, labels: labels.length > 0 ? Object.fromEntries(labels) : undefined };
  const manifest = { apiVersion: SET_KIND.apiVersion, kind: SET_KIND.kind, metadata: own, spec };
  // The round trip drops the fields that are undefined.
  const set = JSON.parse(JSON.stringify(manifest)) as JsonObject;
  return { from: { kind, name, namespace }, set: obstacles.length > 0 ? undefined : set, obstacles, notes };
}
