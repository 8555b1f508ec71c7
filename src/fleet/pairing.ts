// Decides whether a set belongs on a cluster, and which of the pair's bindings represents it.
import { setOfBinding, type Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { isTearingDown } from '../api/lifecycle.js';
import { Annotation, generatedBindingName, hasFinalizer, Label } from '../api/names.js';
import { isAnnotated, isLive, type KubeObject } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import { selects } from '../api/selector.js';
import type { ResourceSet } from '../api/set.js';
import { whyPaused } from './pauses.js';

/** One set and one cluster, and the bindings that name both. */
export interface PairView {
  set?: ResourceSet;
  cluster?: Cluster;
  bindings: Binding[];
  /** The set may serve the Cluster's namespace. */
  admitted: boolean;
}

/** Whether a set belongs on a cluster. Only `Unbound` and `Leaving` let it be uninstalled. */
export type PairState =
  /** A selector or a binding joins the set and the Cluster, and both stay. */
  | { state: 'Bound' }
  /** The set selects the Cluster, and a binding is to be generated now. */
  | { state: 'NeedsBinding' }
  /** The set no longer selects the Cluster, but the pair is paused. It counts as bound until the pause ends. */
  | { state: 'LeavingWhenResumed'; departing: Binding }
  /** The cluster is to lose the set, and the guard does not allow that yet. Meanwhile its objects are only repaired. */
  | { state: 'Retained'; departing: Binding; why: Problem }
  /** The cluster would have lost the set, but the Cluster is in its teardown. Its objects are only repaired. */
  | { state: 'RetainedForTeardown'; why: Problem }
  /** The cluster is to lose the set, and the guard allows that. */
  | { state: 'Leaving'; departing: Binding }
  /** Nothing joins the two, or one of them is gone or going. The guard has no say. */
  | { state: 'Unbound' };

/** What becomes of each of a pair's bindings. */
export interface BindingRoles {
  /** The binding in use. A binding that a user wrote stays even while the pair is unbound. */
  active?: Binding;
  /** User-written bindings that came after the active one. */
  duplicates: Binding[];
  /** Bindings that are being deleted, or are generated and no longer needed. */
  obsolete: Binding[];
}

export type Pairing = PairState & BindingRoles;

/** The rules on when a cluster may lose a set. They are in sync/prune/uninstall-verdict.ts. */
export interface UninstallGuard {
  /** Whether the guard judges the deletion of this set or its written bindings. It always judges a selector or label change. */
  judgesDeletionOf(set: ResourceSet): boolean;
  /** Why the uninstall may not start yet, if it may not. */
  check(set: ResourceSet, binding: Binding): Problem | undefined;
}

/** The bindings that are not being deleted. */
interface LiveBindings {
  generated?: Binding;
  /** The oldest of the bindings that users wrote. */
  written?: Binding;
  duplicates: Binding[];
}

/** A pair whose set and Cluster both exist. */
type WholePairView = Required<PairView>;

export function decidePairing(view: PairView, guard: UninstallGuard): Pairing {
  const { set, cluster } = view;
  const live = sortLiveBindings(view.bindings);
  if (!set || !cluster)
    return withBindingRoles({ state: 'Unbound' }, view, live, live.written ?? awaitingItsSet(view, live));
  const whole = { ...view, set, cluster };
  const installed = view.bindings.find((binding) => isInstalledOn(binding, cluster));
  if (isTearingDown(cluster) && installed) return duringTeardown(whole, installed);
  if (isLive(set) && isLive(cluster)) {
    const joined = whileJoined(whole, live);
    if (joined) return joined;
  }
  const departing = findDeselected(whole, live) ?? findJudgedDeletion(whole, installed, guard);
  if (!departing) return withBindingRoles({ state: 'Unbound' }, view, live, live.written);
  const why = guard.check(set, departing);
  if (why) return withBindingRoles({ state: 'Retained', departing, why }, view, live, departing);
  return withBindingRoles({ state: 'Leaving', departing }, view, live, live.written);
}

/** Whether the set is to be applied to the cluster. */
export function isWanted({ state }: PairState): boolean {
  return state === 'Bound' || state === 'NeedsBinding' || state === 'LeavingWhenResumed';
}

/** Why the cluster still has a set that it is to lose, if that is so. */
export function whyRetained(pairing: PairState): Problem | undefined {
  return pairing.state === 'Retained' || pairing.state === 'RetainedForTeardown' ? pairing.why : undefined;
}

/** Whether the set is wanted or retained, so that nothing may uninstall it now. */
export function staysOnCluster({ state }: PairState): boolean {
  return state !== 'Leaving' && state !== 'Unbound';
}

/** The pairing of a set and a Cluster that both stay, if a selector, a written binding or a pause joins them. */
function whileJoined(view: WholePairView, live: LiveBindings): Pairing | undefined {
  const { set, cluster, admitted, bindings } = view;
  const { generated, written } = live;
  if (written) return admitted ? withBindingRoles({ state: 'Bound' }, view, live, written) : undefined;
  const isPaused = whyPaused({ set, cluster, binding: generated }) !== undefined;
  if (isSelected(view)) {
    // Without its finalizer the set could vanish before it has seen the new binding. An old binding has the same name.
    const mayGenerate = !isPaused && hasFinalizer(set) && !bindings.some(isGenerated);
    return withBindingRoles({ state: mayGenerate ? 'NeedsBinding' : 'Bound' }, view, live, generated);
  }
  if (!isPaused || !generated || !isOwnedBy(generated, cluster)) return undefined;
  const departing = findDeselected(view, live);
  return withBindingRoles(
    departing ? { state: 'LeavingWhenResumed', departing } : { state: 'Bound' },
    view,
    live,
    generated,
  );
}

/** A set stays until the teardown ends, even if it or its binding is deleted along with the Cluster. */
function duringTeardown({ set, cluster, admitted }: WholePairView, active: Binding): Pairing {
  const roles = { active, duplicates: [], obsolete: [] };
  const isChosen = !isGenerated(active) || selects(set.spec.clusterSelector, cluster.metadata.labels);
  if (admitted && isChosen && isLive(set) && isLive(active)) return { state: 'Bound', ...roles };
  return { state: 'RetainedForTeardown', why: clusterDeleting(cluster), ...roles };
}

/** While `clusterctl move` has the Cluster paused, a generated binding can be there before its set. */
function awaitingItsSet({ set, cluster }: PairView, { generated }: LiveBindings): Binding | undefined {
  return !set && isLive(cluster) && whyPaused({ cluster }) ? generated : undefined;
}

/** The binding of a cluster that has the set, and that its selectors no longer match. */
function findDeselected({ set, cluster, bindings }: WholePairView, { written }: LiveBindings): Binding | undefined {
  if (!isLive(set) || !isLive(cluster)) return undefined;
  // A generated binding counts while it is being deleted too, so deleting it does not get round the guard.
  const binding = written ?? bindings.find(isGenerated);
  return binding && isInstalledOn(binding, cluster) ? binding : undefined;
}

/**
 * The binding of a cluster that loses the set because the set or a written binding is being deleted, if the guard judges
 * that. During a pause or a move nothing is deleted, so there is nothing to judge.
 */
function findJudgedDeletion(
  { set, cluster }: WholePairView,
  binding: Binding | undefined,
  guard: UninstallGuard,
): Binding | undefined {
  if (!guard.judgesDeletionOf(set) || !isLive(cluster)) return undefined;
  const isMoving = [set, cluster, binding].some((object) => isAnnotated(object, Annotation.deleteForMove));
  return isMoving || whyPaused({ set, cluster, binding }) ? undefined : binding;
}

function withBindingRoles(state: PairState, view: PairView, live: LiveBindings, active: Binding | undefined): Pairing {
  const isUnneeded = (binding: Binding): boolean => !isLive(binding) || binding === live.generated;
  const obsolete = view.bindings.filter((binding) => binding !== active && isUnneeded(binding));
  return { ...state, active, duplicates: live.duplicates, obsolete };
}

function sortLiveBindings(bindings: readonly Binding[]): LiveBindings {
  const live = bindings.filter(isLive);
  const generated = live.find(isGenerated);
  const [written, ...duplicates] = live.filter((binding) => binding !== generated).sort(byAge);
  return { generated, written, duplicates };
}

function isSelected({ set, cluster, admitted }: WholePairView): boolean {
  return admitted && selects(set.spec.clusterSelector, cluster.metadata.labels);
}

/** Whether the controller has taken the binding up for this Cluster, so that the set may be installed there. */
function isInstalledOn(binding: Binding, cluster: Cluster): boolean {
  return hasFinalizer(binding) && isOwnedBy(binding, cluster);
}

export function clusterDeleting({ metadata }: Cluster): Problem {
  return newProblem('ClusterDeleting', `Cluster ${metadata.name} is being deleted`);
}

/** A Cluster that was recreated under its old name does not own the old bindings, so its missing label is no unbinding. */
export function isOwnedBy({ metadata }: Binding, cluster: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === cluster.metadata.uid) ?? false;
}

/** The label is not enough: a user may start their own binding from a copy of a generated one. */
export function isGenerated(binding: Binding): boolean {
  const { name, labels } = binding.metadata;
  return (
    labels?.[Label.generated] === 'true' &&
    name === generatedBindingName(binding.spec.clusterName, setOfBinding(binding))
  );
}

function byAge(a: Binding, b: Binding): number {
  // Timestamps have whole seconds. Within one, the binding that already has the finalizer stays active.
  const byCreation = a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp);
  const byFinalizer = Number(hasFinalizer(b)) - Number(hasFinalizer(a));
  const byName = a.metadata.name < b.metadata.name ? -1 : 1;
  return byCreation || byFinalizer || byName;
}
