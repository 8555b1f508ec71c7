// What a template can read: the cluster, its provider objects, and the merged values.
import type { Cluster, ProviderRole } from '../../api/cluster.js';
import { controlPlaneTraits, hasControlPlaneNodes, kubeletDirectory } from '../../api/control-planes.js';
import { holdKindOf } from '../../api/lifecycle.js';
import { isJsonObject, setKey, valueAt, type Json, type JsonObject } from '../../lib/json.js';

/** Inputs that cost a read and a watch, so they are fetched only when a render uses them. */
export type LateInput = ProviderRole | 'kubernetesVersion' | 'targetKubernetesVersion' | 'storageClasses';

/** The StorageClasses in a workload cluster. */
export interface StorageClasses {
  /** For each class, by its name. */
  isDefault: Record<string, boolean>;
  /** A class that the set has not installed is a default. */
  hasOtherDefault: boolean;
}

/** One cluster's inputs. A late input is absent until fetched; a provider object is null if the Cluster has none. */
export interface ClusterInputs {
  cluster: Cluster;
  kubernetesVersion?: string;
  targetKubernetesVersion?: string;
  /** The set holds upgrades, so an add-on's version that also fits the next Kubernetes version is preferred. */
  holdsUpgrade?: boolean;
  infrastructure?: JsonObject | null;
  controlPlane?: JsonObject | null;
  storageClasses?: StorageClasses;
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

/** The data that a template sees, which is the same for every Cluster API version. */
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
  const controlPlaneKind = spec?.controlPlaneRef?.kind;
  const { type: controlPlaneType, distribution = '' } = controlPlaneTraits(controlPlaneKind);
  const readControlPlane = (): Json => lateInput(inputs, 'controlPlane');
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    labels: metadata.labels ?? {},
    annotations: withoutHolds(metadata.annotations ?? {}),
    infrastructureKind: spec?.infrastructureRef?.kind,
    controlPlaneKind,
    controlPlaneType,
    distribution,
    get hasControlPlaneNodes(): boolean {
      return hasControlPlaneNodes(controlPlaneKind, readControlPlane);
    },
    get kubeletDir(): string {
      return kubeletDirectory(controlPlaneKind, readControlPlane);
    },
    get storageClasses(): Record<string, boolean> {
      return lateInput(inputs, 'storageClasses').isDefault;
    },
    get hasOtherDefaultStorageClass(): boolean {
      return lateInput(inputs, 'storageClasses').hasOtherDefault;
    },
    ...networkContext(spec?.clusterNetwork),
    endpoint: endpointContext(spec?.controlPlaneEndpoint),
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

type ClusterSpec = NonNullable<Cluster['spec']>;

/** A lifecycle hold waits for the set, so its annotation must not change what the set renders. */
function withoutHolds(annotations: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => !holdKindOf(key)));
}

function networkContext(network: ClusterSpec['clusterNetwork']): object {
  const podCIDRs = network?.pods?.cidrBlocks ?? [];
  const serviceCIDRs = network?.services?.cidrBlocks ?? [];
  return {
    podCIDR: podCIDRs[0],
    podCIDRs,
    podCIDRv4: podCIDRs.find((cidr) => !cidr.includes(':')),
    podCIDRv6: podCIDRs.find((cidr) => cidr.includes(':')),
    serviceCIDR: serviceCIDRs[0],
    serviceCIDRs,
    serviceDomain: network?.serviceDomain || 'cluster.local',
  };
}

/** v1beta1 writes an endpoint that is not known yet as "" and 0. A template must see those as missing. */
function endpointContext(endpoint: ClusterSpec['controlPlaneEndpoint']): object {
  return { host: endpoint?.host || undefined, port: endpoint?.port || undefined };
}

/** Merges layers of values. Later layers win: maps merge key by key, a list replaces a list, and null removes a key. */
export function mergeValues(layers: readonly (JsonObject | undefined)[]): JsonObject {
  const merged: JsonObject = {};
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    const earlier = Object.hasOwn(merged, key) ? merged[key] : undefined;
    if (value === null) delete merged[key];
    else if (isJsonObject(value)) setKey(merged, key, mergeValues([isJsonObject(earlier) ? earlier : {}, value]));
    else setKey(merged, key, value);
  }
  return merged;
}

/** Like `mergeValues`, but a null is preserved, since Helm takes it to remove one of the chart's defaults. */
export function mergeChartValues(layers: readonly JsonObject[]): JsonObject {
  const merged: JsonObject = {};
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    const earlier = valueAt(merged, key);
    setKey(merged, key, isJsonObject(value) && isJsonObject(earlier) ? mergeChartValues([earlier, value]) : value);
  }
  return merged;
}
