// The names of Outfitter's kinds, labels, annotations, Secrets and field managers.
import { sha256 } from '../lib/json.js';
import { keyOf, type KubeObject, type NamespacedName, type ObjectMeta } from './object.js';

export const GROUP = 'outfitter.cluster.x-k8s.io';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;
export const FINALIZER = `${GROUP}/finalizer`;

export const Label = {
  managed: `${GROUP}/managed`,
  generated: `${GROUP}/generated`,
  setName: `${GROUP}/set-name`,
  inventory: `${GROUP}/record`,
  release: `${GROUP}/release-of`,
  values: `${GROUP}/values`,
  shard: `${GROUP}/shard`,
  watchFilter: 'cluster.x-k8s.io/watch-filter',
  clusterName: 'cluster.x-k8s.io/cluster-name',
  controlPlane: 'cluster.x-k8s.io/control-plane',
  move: 'clusterctl.cluster.x-k8s.io/move',
} as const;

export const Annotation = {
  fromChart: `${GROUP}/from-chart`,
  adopt: `${GROUP}/adopt`,
  adopted: `${GROUP}/adopted`,
  mirror: `${GROUP}/mirror`,
  imports: `${GROUP}/applied-by-core`,
  prune: `${GROUP}/prune`,
  found: `${GROUP}/found`,
  installation: `${GROUP}/installation`,
  replaces: `${GROUP}/replaces`,
  refresh: `${GROUP}/refresh`,
  test: `${GROUP}/test`,
  historyDigest: `${GROUP}/history-digest`,
  skipHolds: `${GROUP}/skip-holds`,
  sharedRoles: `${GROUP}/shared-roles`,
  appliedRelease: `${GROUP}/applied-release`,
  hookRun: `${GROUP}/hook-run`,
  configDigest: `${GROUP}/config-digest`,
  helmHook: 'helm.sh/hook',
  helmResourcePolicy: 'helm.sh/resource-policy',
  fluxPrune: 'kustomize.toolkit.fluxcd.io/prune',
  fluxDriftDetection: 'helm.toolkit.fluxcd.io/driftDetection',
  recreate: `${GROUP}/recreate`,
  paused: 'cluster.x-k8s.io/paused',
  deleteForMove: 'clusterctl.cluster.x-k8s.io/delete-for-move',
  nodeClusterName: 'cluster.x-k8s.io/cluster-name',
  nodeClusterNamespace: 'cluster.x-k8s.io/cluster-namespace',
} as const;

export const SecretType = {
  resourceSet: 'addons.cluster.x-k8s.io/resource-set',
  inventory: `${GROUP}/record`,
  release: `${GROUP}/release`,
  objects: `${GROUP}/objects`,
  charts: `${GROUP}/charts`,
  restartKey: `${GROUP}/restart-key`,
  directories: `${GROUP}/directories`,
  catalog: `${GROUP}/catalog`,
  rollout: `${GROUP}/rollout`,
  revision: `${GROUP}/revision`,
} as const;

export const SYSTEM_NAMESPACES = new Set(['default', 'kube-system', 'kube-public', 'kube-node-lease']);

// The derived names below are stored in clusters. Changing one makes Outfitter forget what it installed.

/** The hash distinguishes the cluster `a-b` with the set `c` from the cluster `a` with the set `b-c`. */
export function generatedBindingName(clusterName: string, set: NamespacedName): string {
  return withHash(`${clusterName}-${set.name}`, `${clusterName}/${keyOf(set)}`, 253);
}

export function inventoryName(set: NamespacedName): string {
  return withHash(`outfitter-${set.namespace}-${set.name}`, keyOf(set), 253);
}

/** The start of the names of the Secrets that store a set's rendered charts, beside its inventory. */
export function renderSecretPrefix(set: NamespacedName): string {
  return withHash(`outfitter-release-${set.namespace}-${set.name}`, keyOf(set), 63);
}

/** Selects the Secrets that store a set's renders and objects in a cluster. */
export function storedSecretsSelector(set: NamespacedName): string {
  return `${Label.release}=${renderSecretPrefix(set)}`;
}

/** The start of the name of the Secret that stores a set's objects, if they do not fit beside its inventory. */
export function objectsPrefix(set: NamespacedName): string {
  return withHash(`outfitter-objects-${set.namespace}-${set.name}`, keyOf(set), 63);
}

/** Names the Secret that stores the archives of a set's HelmChart entries. */
export function chartsName(setName: string): string {
  return withHash(`outfitter-charts-${setName}`, setName, 220);
}

/** Names the Secret that stores the builds of a set's Directory entries. */
export function directoriesName(setName: string): string {
  return withHash(`outfitter-directories-${setName}`, setName, 220);
}

/** Names the Secret that stores a catalog's last good commit, leaving room for the suffix of an overflow Secret. */
export function snapshotName(catalogName: string): string {
  return withHash(`outfitter-catalog-${catalogName}`, catalogName, 220);
}

/** Names the Secret that stores the state of a set's rollout. */
export function rolloutName(setName: string): string {
  return withHash(`outfitter-rollout-${setName}`, setName, 253);
}

export function revisionName(setName: string, revision: string): string {
  return `${withHash(`outfitter-revision-${setName}`, setName, 200)}-${revision}`;
}

export function approvalName(setName: string, id: string): string {
  return `${fitted(setName, 240)}-${id}`;
}

const MANAGER_PREFIX = 'outfitter/';

/** The field manager that takes over a set's fields when the set stops managing an object. */
export const ORPHAN_MANAGER = `${MANAGER_PREFIX}released`;

/** The field manager of the `found` annotation on a pre-existing object, so that no set's apply removes it. */
export const FOUND_MANAGER = 'outfitter-found';

export function fieldManager(set: NamespacedName): string {
  return fitted(`${MANAGER_PREFIX}${keyOf(set)}`, 128);
}

export function isOutfitterManager(manager: string | undefined): boolean {
  return manager?.startsWith(MANAGER_PREFIX) ?? false;
}

/** Whether any set has written fields of the object. */
export function hasOutfitterManager({ managedFields = [] }: Pick<ObjectMeta, 'managedFields'>): boolean {
  return managedFields.some(({ manager }) => isOutfitterManager(manager));
}

export function labelValue(name: string): string {
  return fitted(name, 63);
}

function fitted(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : withHash(text, text, maxLength);
}

function withHash(readable: string, identity: string, maxLength: number): string {
  const hash = sha256(identity).slice(0, 10);
  return `${readable.slice(0, maxLength - hash.length - 1).replace(/[.-]+$/, '')}-${hash}`;
}

export function hasFinalizer(object: KubeObject): boolean {
  return object.metadata.finalizers?.includes(FINALIZER) ?? false;
}

export function finalizersWithOurs({ metadata }: KubeObject): string[] {
  return [...new Set([...(metadata.finalizers ?? []), FINALIZER])];
}

export const SET_KIND = { apiVersion: API_VERSION, kind: 'ClusterResourceSet', plural: 'clusterresourcesets' } as const;
export const BINDING_KIND = { apiVersion: API_VERSION, kind: 'AddonBinding', plural: 'addonbindings' } as const;
export const CATALOG_KIND = { apiVersion: API_VERSION, kind: 'AddonCatalog', plural: 'addoncatalogs' } as const;
export const APPROVAL_KIND = { apiVersion: API_VERSION, kind: 'AddonApproval', plural: 'addonapprovals' } as const;
export const HISTORY_KIND = { apiVersion: API_VERSION, kind: 'AddonHistory', plural: 'addonhistories' } as const;
export const NOTIFIER_KIND = { apiVersion: API_VERSION, kind: 'AddonNotifier', plural: 'addonnotifiers' } as const;

/** The target of an upgrade, such as `1.35` or `v1.35.2`. `1.3` is what YAML makes of `1.30`, or a slip. */
export const KUBERNETES_VERSION = /^v?1\.\d{2,3}(\.\d+([-+][\w.+-]+)?)?$/;
