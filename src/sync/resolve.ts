// Step 1 of a sync: works out what the set wants on one cluster.
import { checkBasesUnmoved } from '../api/base-pins.js';
import { marksInUse } from '../api/inventory.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry, entriesOf, strategyOf, targetNamespaceOf, type EntryId, type ResourceSet } from '../api/set.js';
import { checkNotOlder, nextMarks, type OldCopy } from '../api/source-marks.js';
import { inFinalForms } from '../charts/hooks/namesakes.js';
import type { LossyTakeover } from '../charts/release/helm-storage.js';
import { desiredRelease } from '../charts/release/releases.js';
import { findPendingImports, withImports } from '../fleet/adoption.js';
import { withAllowedOverrides } from '../fleet/overrides.js';
import type { DesiredState } from '../inventory/delta.js';
import { goodDuringChange } from '../inventory/last-good.js';
import { listForms, type PlacedObject } from '../inventory/objects.js';
import type { InventoryStore } from '../inventory/store.js';
import type { RenderedObject, RenderedRelease } from '../manifests/job.js';
import type { ClusterRender, RenderInputs, RenderRequest } from '../render/cluster-renderer.js';
import { describeSelection, forCluster } from '../revisions/cluster-revision.js';
import { setAsAssigned, type Assignment } from '../rollout/assignments.js';
import { describeEmptyInputs } from '../sources/data/empty-inputs.js';
import { placeOnCluster } from '../workload/context.js';
import { stampWorkloads } from './apply/restarts.js';
import { cannotPreserveValues } from './apply/values-in-use.js';
import type { Engine } from './engine.js';
import { migrateInventory } from './format-1.js';
import { rolesToRecord } from './gates/roles.js';
import { buildApplyPolicy } from './open.js';
import { recoverReleases } from './recovery.js';
import type { BindingScope } from './scope.js';
import type { ClusterTarget } from './target.js';

export interface Resolved {
  /** The set in this scope has the spec of the assigned revision. */
  scope: BindingScope;
  assignment: Assignment;
  desired: DesiredState | OldCopy;
  revision: string;
  /** The values that no message may show. */
  secrets: string[];
  used?: RenderInputs;
  /** The releases that Helm has with values which the set does not give. */
  takeovers?: LossyTakeover[];
}

/** The revision to render, and what the inventory is to store of where it came from. */
type ChosenRevision = Pick<RenderRequest, 'frozen'> & Pick<DesiredState, 'sources' | 'position'>;

/** What one render has shown about the set's charts, which the next render must take into account. */
type Corrections = Pick<RenderRequest, 'outdated' | 'deferred'>;

/** How one render of the set ended. */
type RenderAttempt =
  /** An input changed during the render, so another reconcile follows. */
  | { state: 'superseded' }
  | { state: 'failed'; resolved: Resolved }
  /** `outdated` lists the charts that have no stored render, and have changed since their release was applied. */
  | { state: 'rendered'; resolved: Resolved; desired: DesiredState; outdated: EntryId[] };

type RenderWith = (corrections: Corrections) => Promise<RenderAttempt>;

/** Renders the revision that the cluster is assigned. Returns undefined if an input changed meanwhile. */
export async function resolve(
  engine: Engine,
  latest: BindingScope,
  target: ClusterTarget,
  assignment: Assignment,
): Promise<Resolved | undefined> {
  const { store } = target;
  const assigned = { ...latest, set: setAsAssigned(latest.set, assignment) };
  target.policy = buildApplyPolicy(assigned.set);

  await importFromCore(assigned, store);
  await migrateInventory(engine, assigned, store, assignment.frozen);
  await forgetOlderGood(store, assignment);

  const scope = assignment.overstep ? withAllowedBinding(assigned, latest.set) : assigned;
  const chosen = await chooseRevision(engine, scope, target, assignment);
  if (isProblem(chosen)) return { scope, assignment, desired: chosen, revision: '', secrets: [] };

  const renderWith: RenderWith = (corrections) => render(engine, scope, store, assignment, chosen, corrections);
  const attempt = await renderUntilSettled(target, renderWith);
  if (attempt.state === 'superseded') return undefined;
  if (attempt.state === 'rendered') {
    const { objects } = attempt.desired;
    store.contents.offer([...objects, ...objects.flatMap(listForms)]);
  }
  return attempt.resolved;
}

/**
 * Records what core's ClusterResourceSet applied before its set was adopted, so that ApplyOnce does not apply it again.
 */
async function importFromCore({ pair, set, cluster, binding }: BindingScope, store: InventoryStore): Promise<void> {
  const imports = findPendingImports(set, cluster, binding);
  if (imports.length > 0) await store.save(withImports(store.inventory, pair.set, set.spec, imports));
}

/**
 * Going from one good revision to an earlier one is an update like any other. So the revision that the cluster has now
 * replaces the earlier one as the revision that a rollback returns to.
 */
async function forgetOlderGood(store: InventoryStore, { frozen, standing }: Assignment): Promise<void> {
  const { inventory } = store;
  if (standing !== 'good' || !frozen || isProblem(frozen)) return;
  const returnsToOlderGood = inventory?.good?.revision === frozen.id && inventory.revision !== frozen.id;
  if (returnsToOlderGood) await store.amend({ good: goodDuringChange(inventory, standing) });
}

/** Leaves out of the scope's binding whatever the newest spec of its set does not allow a binding to set. */
function withAllowedBinding(scope: BindingScope, latestSet: ResourceSet): BindingScope {
  if (!scope.binding) return scope;
  return { ...scope, binding: withAllowedOverrides(latestSet, scope.binding) };
}

/**
 * Picks the revision to render, and refuses one that comes from an old copy of its sources. A rollout makes that check
 * when it assigns a revision, so it is made here only for a set with no rollout. A moved base is refused for both.
 */
async function chooseRevision(
  { revisions }: Engine,
  { set, cluster, track }: BindingScope,
  { store: { inventory, isDryRun }, cache }: ClusterTarget,
  { frozen, position }: Assignment,
): Promise<ChosenRevision | OldCopy> {
  if (frozen) {
    const movedBase = checkBasesUnmoved(position?.sources ?? [], marksInUse(inventory));
    return movedBase ?? { frozen, position: position ?? inventory?.position };
  }
  if (strategyOf(set.spec) === 'ApplyOnce') return {};

  const revision = await revisions.read(set, track);
  const { marks = [] } = forCluster(revision, cluster);
  const ownMarks = inventory?.released ? undefined : inventory?.sources;
  // A dry run asks no rollout, so it makes the rollout's check itself.
  const newestKnown = isDryRun && set.spec.rollout ? marksInUse(inventory) : ownMarks;
  const oldCopy = checkNotOlder(marks, newestKnown) ?? checkBasesUnmoved(marks, marksInUse(inventory));
  if (oldCopy) return oldCopy;
  return { frozen: revision, sources: nextMarks(marks, ownMarks, cache.now()) };
}

/**
 * Renders the set. Most syncs need one render, but each later step asks for another if it finds a chart's to be wrong.
 */
async function renderUntilSettled(target: ClusterTarget, renderWith: RenderWith): Promise<RenderAttempt> {
  const first = await renderWith({});
  const recovered = await rerenderIfRecovered(target, first, renderWith);
  const { attempt, outdated } = await rerenderOutdatedCharts(recovered, renderWith);
  return deferUnfitReleases(target.store, attempt, outdated, renderWith);
}

/** Renders again if the cluster turns out to run releases that the inventory had lost. */
async function rerenderIfRecovered(
  target: ClusterTarget,
  attempt: RenderAttempt,
  renderWith: RenderWith,
): Promise<RenderAttempt> {
  if (attempt.state !== 'rendered') return attempt;
  const hasRecovered = await recoverReleases(target, attempt.desired);
  return hasRecovered ? renderWith({}) : attempt;
}

/** Renders again until no further chart turns out to be outdated. Returns the last attempt, and all of those charts. */
async function rerenderOutdatedCharts(
  first: RenderAttempt,
  renderWith: RenderWith,
): Promise<{ attempt: RenderAttempt; outdated: EntryId[] }> {
  const outdated: EntryId[] = [];
  let attempt = first;
  while (attempt.state === 'rendered' && attempt.outdated.length > 0) {
    outdated.push(...attempt.outdated);
    attempt = await renderWith({ outdated });
  }
  return { attempt, outdated };
}

/** A new render that does not fit a release's values in use must wait for the next change to its chart or values. */
async function deferUnfitReleases(
  store: InventoryStore,
  attempt: RenderAttempt,
  outdated: EntryId[],
  renderWith: RenderWith,
): Promise<RenderAttempt> {
  if (attempt.state !== 'rendered') return attempt;
  const deferred: RenderedRelease[] = [];
  for (const release of attempt.desired.releases) {
    if (await cannotPreserveValues(store, attempt.desired, release)) deferred.push(release);
  }
  return deferred.length > 0 ? renderWith({ outdated, deferred }) : attempt;
}

/** Renders the set once, and turns the output into the desired state of this cluster. */
async function render(
  engine: Engine,
  scope: BindingScope,
  store: InventoryStore,
  assignment: Assignment,
  { frozen, sources, position }: ChosenRevision,
  corrections: Corrections,
): Promise<RenderAttempt> {
  const live = { connection: scope.connection, store };
  const request = { ...scope, ...corrections, inventory: store.inventory, live, frozen };
  const { result, revision, secrets, empty, used, charts } = await engine.renderer.render(request);
  const resolvedTo = (desired: Resolved['desired']): Resolved => ({ scope, assignment, revision, secrets, desired });
  if (!result) return { state: 'superseded' };
  if (isProblem(result)) return { state: 'failed', resolved: resolvedTo(result) };

  const objects = await placeAndStamp(scope, result.objects, store.isDryRun);
  if (isProblem(objects)) return { state: 'failed', resolved: resolvedTo(objects) };

  const { spec } = scope.set;
  const desired: DesiredState = {
    ...scope.pair,
    ...result,
    strategy: strategyOf(spec),
    listed: entriesOf(spec),
    takeOverFrom: spec.takeOverFrom,
    provides: await rolesToRecord(engine, scope),
    installation: scope.installation,
    revision,
    isRollback: assignment.isRollback,
    standing: assignment.standing,
    sources,
    position,
    selection: used ? describeSelection(used.revision) : store.inventory?.selection,
    emptyInputs: describeEmptyInputs(empty),
    objects: inFinalForms(objects, result.releases, strategyOf(spec) === 'Reconcile' && !store.isDryRun),
  };
  const takeovers = [...(charts?.values() ?? [])]
    .map(({ takeover }) => takeover)
    .filter((takeover) => takeover !== undefined);
  const outdated = findOutdatedCharts(desired, charts);
  return { state: 'rendered', resolved: { ...resolvedTo(desired), used, takeovers }, desired, outdated };
}

/** Gives each rendered object its namespace on this cluster, and each workload its stamp for `restartOnChange`. */
async function placeAndStamp(
  { connection, set }: BindingScope,
  rendered: readonly RenderedObject[],
  dryRun: boolean,
): Promise<PlacedObject[] | Problem> {
  const placed = await placeOnCluster(connection, rendered, targetNamespaceOf(set.spec));
  if (isProblem(placed)) return placed;
  return stampWorkloads(placed, connection.client, dryRun);
}

/**
 * The entries whose release has none of the digests that it was expected to have. `charts` is keyed by `describeEntry`.
 */
function findOutdatedCharts({ releases, objects }: DesiredState, charts: ClusterRender['charts']): EntryId[] {
  const isOutdated = (release: RenderedRelease): boolean => {
    const expected = charts?.get(describeEntry(release.entry))?.expected;
    return expected !== undefined && !expected.includes(desiredRelease(release, objects).digest);
  };
  return releases.filter(isOutdated).map(({ entry }) => entry);
}
