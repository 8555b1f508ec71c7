// Step 1 of a sync: what the set wants on one cluster.
import { isProblem } from '../api/reasons.js';
import { describeEntry, entriesOf, strategyOf, targetNamespaceOf, type EntryId } from '../api/set.js';
import { checkNotOlder, nextMarks, type OldCopy } from '../api/source-marks.js';
import type { LossyTakeover } from '../charts/release/helm-storage.js';
import { desiredRelease } from '../charts/release/releases.js';
import { importsFor, withImports } from '../fleet/adoption.js';
import { allowedPartOf } from '../fleet/overrides.js';
import type { DesiredState } from '../inventory/delta.js';
import { goodDuringChange } from '../inventory/last-good.js';
import type { InventoryStore } from '../inventory/store.js';
import type { RenderedRelease } from '../manifests/job.js';
import type { RenderInputs, RenderRequest } from '../render/cluster-renderer.js';
import { asOf, type Assignment } from '../rollout/assignments.js';
import { namesOfEmpty } from '../sources/data/empty-inputs.js';
import { resolveScope } from '../workload/context.js';
import { stampWorkloads } from './apply/restarts.js';
import { cannotPreserveValues } from './apply/values-in-use.js';
import type { Engine } from './engine.js';
import { migrateInventory } from './format-1.js';
import { rolesToRecord } from './gates/roles.js';
import { policyOf } from './open.js';
import { recoverReleases } from './recovery.js';
import type { BindingScope } from './scope.js';
import type { ClusterTarget } from './target.js';

export interface Resolved {
  /** Its set has the spec of the assigned revision. */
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

/** `outdated`: the entries that turned out to have changed since a release that has no stored render. */
type Rendering = Resolved & { outdated: EntryId[] };

type Corrections = Pick<RenderRequest, 'outdated' | 'deferred'>;

/** The revision to render, and what the inventory is to store of where it came from. */
type Chosen = Pick<RenderRequest, 'frozen'> & Pick<DesiredState, 'sources' | 'position'>;

/** Renders the revision that the cluster is assigned. Undefined if an input changed meanwhile. */
export async function resolve(
  engine: Engine,
  latest: BindingScope,
  target: ClusterTarget,
  assignment: Assignment,
): Promise<Resolved | undefined> {
  const { store } = target;
  const assigned = { ...latest, set: asOf(latest.set, assignment) };
  target.policy = policyOf(assigned.set);
  await importFromCore(assigned, store);
  await migrateInventory(engine, assigned, store, assignment.frozen);
  await forgetOlderGood(store, assignment);
  const { binding } = latest;
  const scope =
    assignment.overstep && binding ? { ...assigned, binding: allowedPartOf(latest.set, binding) } : assigned;
  const chosen = await chooseRevision(engine, scope, target, assignment);
  if (isProblem(chosen)) return { scope, assignment, desired: chosen, revision: '', secrets: [] };
  const renderWith = (corrections: Corrections): Promise<Rendering | undefined> =>
    render(engine, scope, store, assignment, { ...chosen, ...corrections });

  let resolved = await renderWith({});
  if (resolved && !isProblem(resolved.desired) && (await recoverReleases(target, resolved.desired)))
    resolved = await renderWith({});
  const outdated: EntryId[] = [];
  while (resolved?.outdated.length) {
    outdated.push(...resolved.outdated);
    resolved = await renderWith({ outdated });
  }
  const unfit = resolved && !isProblem(resolved.desired) ? await unfitReleases(store, resolved.desired) : [];
  if (unfit.length > 0) resolved = await renderWith({ outdated, deferred: unfit });
  if (resolved && !isProblem(resolved.desired)) store.contents.offer(resolved.desired.objects);
  return resolved;
}

/** A rollout's state is checked when it assigns a revision. With no rollout, the sources are checked here. */
async function chooseRevision(
  { revisions }: Engine,
  { set, track }: BindingScope,
  { store: { inventory }, cache }: ClusterTarget,
  { frozen, position }: Assignment,
): Promise<Chosen | OldCopy> {
  if (frozen) return { frozen, position: position ?? inventory?.position };
  if (strategyOf(set.spec) === 'ApplyOnce') return {};
  const revision = await revisions.read(set, track);
  const { marks = [] } = revision;
  const inUse = inventory?.released ? undefined : inventory?.sources;
  return checkNotOlder(marks, inUse) ?? { frozen: revision, sources: nextMarks(marks, inUse, cache.now()) };
}

async function render(
  engine: Engine,
  scope: BindingScope,
  store: InventoryStore,
  assignment: Assignment,
  { frozen, sources, position, ...corrections }: Chosen & Corrections,
): Promise<Rendering | undefined> {
  const { pair, installation, connection } = scope;
  const { spec } = scope.set;
  const { isRollback, standing } = assignment;
  const request = { ...scope, ...corrections, inventory: store.inventory, live: { connection, store }, frozen };
  const { result, revision, secrets, empty, used, charts } = await engine.renderer.render(request);
  const common = { scope, assignment, revision, secrets, outdated: [] };
  if (!result || isProblem(result)) return result && { ...common, desired: result };
  const placed = await resolveScope(connection, result.objects, targetNamespaceOf(spec));
  const objects = isProblem(placed) ? placed : await stampWorkloads(placed, connection.client, store.isDryRun);
  if (isProblem(objects)) return { ...common, desired: objects };
  const isOutdated = (release: RenderedRelease): boolean => {
    const { expected } = charts?.get(describeEntry(release.entry)) ?? {};
    return expected !== undefined && !expected.includes(desiredRelease(release, objects).digest);
  };
  const desired: DesiredState = {
    ...pair,
    ...result,
    strategy: strategyOf(spec),
    listed: entriesOf(spec),
    takeOverFrom: spec.takeOverFrom,
    provides: await rolesToRecord(engine, scope),
    installation,
    revision,
    isRollback,
    standing,
    sources,
    position,
    emptyInputs: namesOfEmpty(empty),
    objects,
  };
  const takeovers = [...(charts?.values() ?? [])].flatMap(({ takeover }) => takeover ?? []);
  const outdated = result.releases.filter(isOutdated).map(({ entry }) => entry);
  return { ...common, desired, used, takeovers, outdated };
}

/** From one good revision to an earlier one is an update like any other, and it is the later one that a rollback returns to. */
async function forgetOlderGood(store: InventoryStore, { frozen, standing }: Assignment): Promise<void> {
  const { inventory } = store;
  if (standing !== 'good' || !frozen || isProblem(frozen)) return;
  if (inventory?.good?.revision === frozen.id && inventory.revision !== frozen.id)
    await store.amend({ good: goodDuringChange(inventory, standing) });
}

/** The releases whose new render must wait for the next change to their chart or values. */
async function unfitReleases(store: InventoryStore, desired: DesiredState): Promise<RenderedRelease[]> {
  const unfit: RenderedRelease[] = [];
  for (const release of desired.releases) if (await cannotPreserveValues(store, desired, release)) unfit.push(release);
  return unfit;
}

/** Records what core's ClusterResourceSet applied before its set was adopted, so that ApplyOnce does not apply it again. */
async function importFromCore({ pair, set, cluster, binding }: BindingScope, store: InventoryStore): Promise<void> {
  const imports = importsFor(set, cluster, binding);
  if (imports.length > 0) await store.save(withImports(store.inventory, pair.set, set.spec, imports));
}
