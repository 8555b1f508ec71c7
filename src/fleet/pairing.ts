import { isReleased, setOfBinding, type Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { isTearingDown } from '../api/lifecycle.js';
import { Annotation, FINALIZER, generatedBindingName, hasFinalizer, Label } from '../api/names.js';
import { isAnnotated, isLive, type KubeObject } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import { selects } from '../api/selector.js';
import { mayBeFoundationSet } from './roles.js';
import { uninstallHold } from './uninstall-holds.js';

/** One set and one cluster, and the bindings that name both. */
export interface PairView {
  set?: ResourceSet;
  cluster?: Cluster;
  bindings: Binding[];
  /** The set may serve the Cluster's namespace. */
  admitted: boolean;
}

export interface Pairing {
  /** The set and the Cluster both exist and stay, and a selector or a binding joins them. */
  wanted: boolean;
  /** The binding in use. One that a user wrote stays even while the pair is not wanted. */
  active?: Binding;
  /** The binding of a cluster that has the set and is to lose it, if a guard may have a say. It may be paused. */
  departing?: Binding;
  /** Why its uninstall may not start yet. Meanwhile that binding is the active one, and only repairs. */
  retained?: Problem;
  /** A binding is to be generated. */
  generate: boolean;
  /** User-written bindings that came after the active one. */
  duplicates: Binding[];
  /** Bindings that are being deleted, or are generated and no longer needed. */
  leaving: Binding[];
}

export function pairingOf(view: PairView): Pairing {
  const { set, cluster, bindings, admitted } = view;
  const held = set && cluster && isTearingDown(cluster) && duringTeardown({ ...view, set, cluster });
  if (held) return held;
  const staying = bindings.filter(isLive);
  const generated = staying.find(isGenerated);
  const [written, ...duplicates] = staying.filter((binding) => binding !== generated).sort(byAge);
  const live = isLive(set) && isLive(cluster);
  const selected = live && admitted && selects(set.spec.clusterSelector, cluster.metadata.labels);
  const paused = pauseOf({ set, cluster, binding: generated }) !== undefined;
  // While `clusterctl move` has the Cluster paused, a binding can be there without its set.
  const awaitsSet = !set && isLive(cluster) && pauseOf({ cluster }) !== undefined;
  const isPaused = live && paused && generated !== undefined && isOwnedBy(generated, cluster);
  const chosen = written ?? (selected || isPaused || awaitsSet ? generated : undefined);
  const wanted = live && (selected || (chosen !== undefined && (admitted || chosen === generated)));
  // Deleting a generated binding does not get round a hold.
  const isJoined = selected || (written !== undefined && admitted);
  const unmatched = isJoined ? undefined : (written ?? bindings.find(isGenerated));
  const deselected =
    live && unmatched && hasFinalizer(unmatched) && isOwnedBy(unmatched, cluster) ? unmatched : undefined;
  const departing = deselected ?? (wanted ? undefined : guardedDeletion(view));
  const retained = set && departing && !wanted ? uninstallHold(set, departing) : undefined;
  const active = retained ? departing : chosen;
  const leaving = bindings.filter((binding) => binding !== active && (!isLive(binding) || binding === generated));
  return {
    wanted,
    active,
    departing,
    retained,
    // Without its finalizer the set could vanish before it has seen the new binding.
    generate: selected && !active && !paused && hasFinalizer(set) && !leaving.some(isGenerated),
    duplicates,
    leaving,
  };
}

/**
 * The binding of a cluster that loses a CNI or a cloud provider because the set, or a binding that someone wrote, is being
 * deleted. For any other set that is taken as meant. During a pause or a move it deletes nothing, so it needs no guard.
 */
function guardedDeletion({ set, cluster, bindings }: PairView): Binding | undefined {
  if (set?.spec.deletionPolicy !== 'Delete' || !mayBeFoundationSet(set) || !isLive(cluster)) return undefined;
  const binding = bindings.find((candidate) => hasFinalizer(candidate) && isOwnedBy(candidate, cluster));
  const isMoving = [set, cluster, binding].some((object) => isAnnotated(object, Annotation.deleteForMove));
  return isMoving || pauseOf({ set, cluster, binding }) ? undefined : binding;
}

/** Whether the cluster leaves because the set or a written binding is being deleted, and not by a selector or a label. */
export function leavesByDeletion(set: ResourceSet, departing: Binding): boolean {
  return !isLive(set) || (!isLive(departing) && !isGenerated(departing));
}

/**
 * A set stays bound until the teardown ends, even if it or its binding is deleted along with the Cluster. If it would
 * otherwise have left, it only repairs.
 */
function duringTeardown({ set, cluster, bindings, admitted }: Required<PairView>): Pairing | undefined {
  const active = bindings.find((binding) => hasFinalizer(binding) && isOwnedBy(binding, cluster));
  if (!active) return undefined;
  const isChosen = !isGenerated(active) || selects(set.spec.clusterSelector, cluster.metadata.labels);
  const wanted = admitted && isChosen && isLive(set) && isLive(active);
  const retained = wanted ? undefined : clusterDeleting(cluster);
  return { wanted, active, retained, generate: false, duplicates: [], leaving: [] };
}

export function clusterDeleting({ metadata }: Cluster): Problem {
  return { reason: 'ClusterDeleting', message: `Cluster ${metadata.name} is being deleted` };
}

/** Why the pair is paused, if it is. A binding counts only if the set's `overrides` let it be suspended. */
export function pauseOf(
  objects: { set?: ResourceSet; cluster?: Cluster; binding?: Binding },
  overrides = objects.set?.spec.overrides,
): string | undefined {
  const { set, cluster } = objects;
  const binding = overrides?.suspend === false ? undefined : objects.binding;
  if (cluster?.spec?.paused || isAnnotated(cluster, Annotation.paused))
    return `Cluster ${cluster?.metadata.name} is paused`;
  return suspensionOf('ClusterResourceSet', set) ?? suspensionOf('AddonBinding', binding);
}

function suspensionOf(kind: string, object: ResourceSet | Binding | undefined): string | undefined {
  if (object?.spec.suspend) return `${kind} ${object.metadata.name} is suspended`;
  if (!isAnnotated(object, Annotation.paused)) return undefined;
  return `${kind} ${object?.metadata.name} has the annotation ${Annotation.paused}`;
}

/** A Cluster that was recreated under its old name does not own the old bindings, so its missing label is no unbinding. */
export function isOwnedBy({ metadata }: Binding, cluster: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === cluster.metadata.uid) ?? false;
}

/** The label is not enough: a user may start their own binding from a copy of a generated one. */
function isGenerated(binding: Binding): boolean {
  const { name, labels } = binding.metadata;
  return (
    labels?.[Label.generated] === 'true' &&
    name === generatedBindingName(binding.spec.clusterName, setOfBinding(binding))
  );
}

function byAge({ metadata: a }: Binding, { metadata: b }: Binding): number {
  // Timestamps have whole seconds. Within one, the binding that already has the finalizer stays active.
  const taken = Number(b.finalizers?.includes(FINALIZER) ?? false) - Number(a.finalizers?.includes(FINALIZER) ?? false);
  return a.creationTimestamp.localeCompare(b.creationTimestamp) || taken || (a.name < b.name ? -1 : 1);
}

/** What becomes of a set's objects when its binding goes. */
export function deletionPolicyOf(set: ResourceSet, cluster: Cluster, binding: Binding): 'Orphan' | 'Delete' {
  return (isOwnedBy(binding, cluster) && !isReleased(binding) && set.spec.deletionPolicy) || 'Orphan';
}
