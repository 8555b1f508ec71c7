import type { Cluster, ProviderRole } from '../../api/cluster.js';
import { holdKindOf } from '../../api/lifecycle.js';
import { isJsonObject, setKey, valueAt, type Json, type JsonObject } from '../../lib/json.js';

/** Inputs that cost a read and a watch, so they are fetched only when a render uses them. */
export type LateInput = ProviderRole | 'kubernetesVersion' | 'targetKubernetesVersion';

/** One cluster's inputs. A late input is absent until fetched; a provider object is null if the Cluster has none. */
export interface ClusterInputs {
  cluster: Cluster;
  kubernetesVersion?: string;
  targetKubernetesVersion?: string;
  /** The set holds upgrades, so an add-on's version that also fits the next Kubernetes version is preferred. */
  holdsUpgrade?: boolean;
  infrastructure?: JsonObject | null;
  controlPlane?: JsonObject | null;
}

/** Aborts a render that uses a late input which is absent. The caller fetches it and renders again. */
export class NeedsInput extends Error {
  constructor(readonly input: LateInput) {
    super(`needs ${input}`);
  }
}

export function lateInput<K extends LateInput>(inputs: ClusterInputs, name: K): Exclude<ClusterInputs[K], undefined> {
  const value = inputs[name];
  if (value === undefined) throw new NeedsInput(name);
  return value as Exclude<ClusterInputs[K], undefined>;
}

/** What a template sees. It is the same for every Cluster API version. */
export function templateContext(inputs: ClusterInputs, values: JsonObject, addon?: JsonObject): object {
  return {
    cluster: clusterContext(inputs),
    get infrastructure(): Json {
      return lateInput(inputs, 'infrastructure');
    },
    get controlPlane(): Json {
      return lateInput(inputs, 'controlPlane');
    },
    values,
    addon,
  };
}

export function clusterContext(inputs: ClusterInputs): object {
  const { metadata, spec } = inputs.cluster;
  const podCIDRs = spec?.clusterNetwork?.pods?.cidrBlocks ?? [];
  const serviceCIDRs = spec?.clusterNetwork?.services?.cidrBlocks ?? [];
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    labels: metadata.labels ?? {},
    // A hold waits for the set, so it must not change what the set renders.
    annotations: Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => !holdKindOf(key))),
    infrastructureKind: spec?.infrastructureRef?.kind,
    controlPlaneKind: spec?.controlPlaneRef?.kind,
    podCIDR: podCIDRs[0],
    podCIDRs,
    podCIDRv4: podCIDRs.find((cidr) => !cidr.includes(':')),
    podCIDRv6: podCIDRs.find((cidr) => cidr.includes(':')),
    serviceCIDR: serviceCIDRs[0],
    serviceCIDRs,
    serviceDomain: spec?.clusterNetwork?.serviceDomain || 'cluster.local',
    // v1beta1 writes an endpoint that is not known yet as "" and 0.
    endpoint: {
      host: spec?.controlPlaneEndpoint?.host || undefined,
      port: spec?.controlPlaneEndpoint?.port || undefined,
    },
    get kubernetesVersion(): string {
      return lateInput(inputs, 'kubernetesVersion');
    },
    get targetKubernetesVersion(): string {
      return lateInput(inputs, 'targetKubernetesVersion');
    },
    get kubernetesMinor(): string | undefined {
      return /\d+\.\d+/.exec(lateInput(inputs, 'kubernetesVersion'))?.[0];
    },
    variables: Object.fromEntries((spec?.topology?.variables ?? []).map(({ name, value }) => [name, value])),
  };
}

/** Later layers win. Maps merge key by key, a list replaces a list, and null removes a key. */
export function mergeValues(layers: readonly (JsonObject | undefined)[]): JsonObject {
  const merged: JsonObject = {};
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    const earlier = Object.hasOwn(merged, key) ? merged[key] : undefined;
    if (value === null) delete merged[key];
    else setKey(merged, key, isJsonObject(value) ? mergeValues([isJsonObject(earlier) ? earlier : {}, value]) : value);
  }
  return merged;
}

/** Unlike `mergeValues` it keeps a null, with which Helm removes one of the chart's defaults. */
export function mergeChartValues(layers: readonly JsonObject[]): JsonObject {
  const merged: JsonObject = {};
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    const earlier = valueAt(merged, key);
    setKey(merged, key, isJsonObject(value) && isJsonObject(earlier) ? mergeChartValues([earlier, value]) : value);
  }
  return merged;
}
