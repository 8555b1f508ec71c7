// The decisions in adopting one of Cluster API's own ClusterResourceSets, a core set: what its mirror set is, what core
// has applied already, and what core's objects are to say from then on.
import type { Binding } from '../api/binding.js';
import { buildConditions, findCondition, type ConditionStamp } from '../api/conditions.js';
import { CORE_GROUP, type AdoptionMode, type CoreFlag, type CoreSet } from '../api/core-set.js';
import { isEmptySelector, type Condition } from '../api/fields.js';
import { INVENTORY_FORMAT, type Inventory } from '../api/inventory.js';
import { Annotation } from '../api/names.js';
import { groupOf, isAnnotated, type KubeObject, type NamespacedName } from '../api/object.js';
import { sameEntry, strategyOf, type EntryId, type ResourceSet, type SetSpec } from '../api/set.js';
import { appliedEntries } from '../kube/managed-fields.js';
import { digestOf, isJsonObject, parseJson, valueAt } from '../lib/json.js';

/** Enough of a UID to tell the Clusters of one namespace apart. */
const UID_LENGTH = 13;

export function isToBeAdopted(core: CoreSet, mode: AdoptionMode): boolean {
  const choice = core.metadata.annotations?.[Annotation.adopt];
  if (choice !== undefined) return choice === 'true';
  // Someone who has paused a set has not asked for it to run again.
  return mode === 'all' && (isAnnotated(core, Annotation.adopted) || !isAnnotated(core, Annotation.paused));
}

export function buildMirrorSpec({ spec = {} }: CoreSet): SetSpec {
  const { clusterSelector, resources = [], strategy = 'ApplyOnce' } = spec;
  // To core an empty selector matches nothing, as an absent one does to us.
  return { clusterSelector: isEmptySelector(clusterSelector) ? undefined : clusterSelector, resources, strategy };
}

export function isMirror(set: KubeObject | undefined): boolean {
  return isAnnotated(set, Annotation.mirror);
}

/** Whether someone has applied or edited a mirror. The check needs `managedFields`, since an apply may change no value. */
export function isClaimedByUser({ metadata, spec }: ResourceSet): boolean {
  const { annotations = {} } = metadata;
  return (
    annotations[Annotation.mirror] !== digestOf(spec) ||
    annotations['kubectl.kubernetes.io/last-applied-configuration'] !== undefined ||
    appliedEntries(metadata).some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:spec') !== undefined)
  );
}

export function isCoreOwner({ apiVersion, kind }: { apiVersion: string; kind: string }): boolean {
  return kind === 'ClusterResourceSet' && groupOf(apiVersion) === CORE_GROUP;
}

/**
 * Core's applied flags as an annotation: for each list of entries, the Clusters that have them. They are frozen at the
 * adoption, and go by UID, so that a cluster which is made anew under an old name gets its add-ons.
 */
export function encodeImports(clusters: readonly { uid: string; flags: CoreFlag[] }[]): string | undefined {
  const byEntries: Record<string, string[]> = {};
  for (const { uid, flags } of clusters) {
    const entries = flags.filter(({ applied }) => applied).map(({ kind, name }) => `${kind}/${name}`);
    if (entries.length > 0) (byEntries[entries.join()] ??= []).push(uid.slice(0, UID_LENGTH));
  }
  return Object.keys(byEntries).length > 0 ? JSON.stringify(byEntries) : undefined;
}

/** The entries that core applied to the cluster, until its binding shows that the inventory has them. */
export function findPendingImports(set: ResourceSet, cluster: KubeObject, binding: Binding | undefined): EntryId[] {
  const text = set.metadata.annotations?.[Annotation.imports];
  if (text === undefined || binding?.status?.resources) return [];
  const byEntries = parseJson(text);
  if (!isJsonObject(byEntries)) return [];
  const uid = cluster.metadata.uid.slice(0, UID_LENGTH);
  for (const [entries, uids] of Object.entries(byEntries)) {
    if (Array.isArray(uids) && uids.includes(uid)) return entries.split(',').map(parseEntry);
  }
  return [];
}

function parseEntry(text: string): EntryId {
  const [kind = '', name = ''] = text.split('/');
  return { kind, name };
}

/** The inventory, or a new one, with the entries that core applied marked as such. */
export function withImports(
  inventory: Inventory | undefined,
  set: NamespacedName,
  spec: SetSpec,
  imports: EntryId[],
): Inventory {
  const base = inventory ?? { format: INVENTORY_FORMAT, set, strategy: strategyOf(spec), entries: [], objects: [] };
  const others = base.entries.filter((entry) => !imports.some((other) => sameEntry(entry, other)));
  const imported = imports.map((entry) => ({
    ...base.entries.find((known) => sameEntry(known, entry)),
    ...entry,
    applied: true,
    fromCore: true as const,
  }));
  return { ...base, entries: [...others, ...imported] };
}

/**
 * What core's binding is to say of a set, so that core would carry on from there. `hashes` are those of the sources, by
 * `kind/name`, and `isCurrent` tells whether the cluster has those contents.
 */
export function buildCoreFlags(
  binding: Binding,
  before: readonly CoreFlag[],
  hashes: ReadonlyMap<string, string>,
  isCurrent: boolean,
): CoreFlag[] {
  return (binding.status?.resources ?? []).map(({ kind, name, applied, lastAppliedTime }) => {
    const known = before.find((flag) => sameEntry(flag, { kind, name }));
    // An empty hash counts as none.
    const knownHash = known?.hash || undefined;
    const hashOnCluster = isCurrent ? (hashes.get(`${kind}/${name}`) ?? known?.hash) : knownHash;
    const hash = applied ? hashOnCluster : undefined;
    if (known?.applied === applied && knownHash === hash) return known;
    const time = lastAppliedTime ?? known?.lastAppliedTime;
    return { kind: kind as CoreFlag['kind'], name, applied, hash, lastAppliedTime: time };
  });
}

/** Core's status with the mirror's ResourcesApplied in it. v1beta1 has that condition in two forms. */
export function buildCoreStatus(
  { apiVersion, status }: CoreSet,
  applied: Condition,
  stamp: ConditionStamp,
): CoreSet['status'] {
  const withApplied = (before: Condition[] = []): Condition[] => {
    const [condition] = buildConditions(before, { ResourcesApplied: applied }, stamp);
    if (!condition) return before;
    if (!findCondition(before, condition.type)) return [...before, condition];
    return before.map((existing) => (existing.type === condition.type ? condition : existing));
  };
  const observedGeneration = stamp.generation;
  if (!apiVersion.endsWith('/v1beta1'))
    return { ...status, observedGeneration, conditions: withApplied(status?.conditions) };
  const conditions = withApplied(status?.conditions).map(
    ({ observedGeneration: _generation, ...condition }) => condition,
  );
  return {
    ...status,
    observedGeneration,
    conditions,
    v1beta2: { conditions: withApplied(status?.v1beta2?.conditions) },
  };
}
