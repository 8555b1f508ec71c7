// A cluster that waits for its wave, is paused or unreachable, or is under ApplyOnce misses some states of its set. What
// those states protect from deletion is stored in its inventory until it has caught up. While the cluster cannot be
// written to, that is noted in the binding's `status.keep`, and moves to the inventory with the next sync.
import type { Binding, Keep } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import type { Inventory, MissedProtections } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { isData, strategyOf, targetNamespaceOf, type ResourceSet } from '../../api/set.js';
import { NO_DISCOVERY } from '../../charts/release/server-view.js';
import type { InventoryStore } from '../../inventory/store.js';
import { canonicalJson } from '../../lib/json.js';
import { filesOf } from '../../manifests/job.js';
import type { RenderRequest } from '../../render/cluster-renderer.js';
import { forCluster, type ClusterRevision } from '../../revisions/cluster-revision.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import { buildKeep, keptAfter } from './filters.js';

export interface KeepRequest {
  /** The set as it is now, whatever revision the cluster has. */
  set: ResourceSet;
  cluster: Cluster;
  binding: Binding;
  connection?: RenderRequest['connection'];
  live?: RenderRequest['live'];
  track: Track;
}

/**
 * How hard to look for protected objects. `quick` renders the set only if a source spells the annotation out, or some
 * object had it before. `thorough`, for an uninstall, also renders charts and `valuesFrom`, which could bring it unseen.
 */
type SearchDepth = 'quick' | 'thorough';

/** The annotations that protect an object, as they are spelt in a key and in a patch's JSON pointer. */
const SPELLINGS = [Annotation.prune, Annotation.fluxPrune].flatMap((key) => [key, key.replace('/', '~1')]);

const OFFLINE: RenderRequest['connection'] = {
  version: '',
  discovery: NO_DISCOVERY,
};

/** Adds what the binding's status has noted to the inventory. */
export async function storeNotedProtections(engine: Engine, scope: BindingScope, store: InventoryStore): Promise<void> {
  const { inventory } = store;
  if (!inventory || inventory.released) return;
  const noted = scope.binding?.status?.keep;
  const unsure = await mayHaveLostNotes(engine, scope, inventory);
  if (noted || unsure) await store.amend({ keep: mergeNotes(inventory.keep, noted, unsure) });
}

/** Whether the binding's status has been lost, and the set has a state that the inventory has not seen. */
async function mayHaveLostNotes(
  { fleet, revisions }: Engine,
  scope: BindingScope,
  inventory: Inventory,
): Promise<boolean> {
  const isStatusLost = scope.binding?.status?.resources === undefined && inventory.installation === scope.installation;
  const lastSeen = inventory.keep?.revision ?? inventory.revision;
  if (!isStatusLost || lastSeen === undefined) return false;
  const set = fleet.sets.get(scope.set.metadata) ?? scope.set;
  const latest = await revisions.read(set, scope.track);
  return lastSeen !== latest.id;
}

function mergeNotes(stored: MissedProtections = {}, noted: Keep | undefined, unsure: boolean): MissedProtections {
  const objects = [...new Set([...(stored.objects ?? []), ...(noted?.objects ?? [])])];
  return {
    revision: stored.revision,
    dropped: noted?.dropped || stored.dropped,
    objects: objects.length > 0 ? objects : undefined,
    unsure: unsure || stored.unsure,
  };
}

/**
 * Stores in the inventory what the set protects now, and resolves to the same for the binding's `status.keep`.
 * `isCurrent` says that the cluster has all that its strategy will ever bring it of the set as it is now.
 */
export async function storeProtections(
  engine: Engine,
  request: KeepRequest,
  store: InventoryStore,
  isCurrent: boolean,
): Promise<Keep | undefined> {
  const { inventory } = store;
  const { set, binding, track } = request;
  const noted = binding.status?.keep;
  if (inventory?.revision === undefined) return isCurrent ? undefined : noted;

  const keep = await findProtections(engine, request, inventory.keep, isCurrent);
  if (isCurrent) {
    await store.amend({ keep: keep && toMissed(keep) });
    return keep;
  }

  const { id: revision } = await engine.revisions.read(set, track);
  const unsure = inventory.keep?.unsure;
  const prunesWhileBehind = revision !== inventory.revision && set.spec.prune;
  const isWorthStoring = keep || unsure || prunesWhileBehind;
  await store.amend({ keep: isWorthStoring ? toMissed(keep, revision, unsure) : undefined });
  return preserveOrphaning(noted, keep);
}

function toMissed(keep: Keep | undefined, revision?: string, unsure?: true): MissedProtections {
  return { revision, dropped: keep?.dropped || undefined, objects: keep?.objects, unsure };
}

/** The note that the cluster has left the set under Orphan stays until the cluster has caught up. */
function preserveOrphaning(noted: Keep | undefined, next: Keep | undefined): Keep | undefined {
  return noted?.released ? { ...next, released: true } : next;
}

/** The next `status.keep` for a cluster that cannot be written to now. */
export async function noteProtections(engine: Engine, request: KeepRequest): Promise<Keep | undefined> {
  const { keep, appliedRevision } = request.binding.status ?? {};
  if (appliedRevision === undefined) return keep;
  return preserveOrphaning(keep, await findProtections(engine, request, keep, false));
}

/** Adds what the set protects now to what it protected `before`. */
async function findProtections(
  engine: Engine,
  request: KeepRequest,
  before: Pick<Keep, 'dropped' | 'objects'> | undefined,
  isCurrent: boolean,
): Promise<Keep | undefined> {
  const { spec } = request.set;
  if (isCurrent && strategyOf(spec) !== 'ApplyOnce') return undefined;
  const wasPruneOff = !isCurrent && (before?.dropped || !spec.prune);
  const mayDelete = spec.prune || spec.deletionPolicy === 'Delete';
  if (!mayDelete) return buildKeep(wasPruneOff, before?.objects);
  const objects = await objectsToKeep(engine, request, before?.objects, 'quick');
  return buildKeep(wasPruneOff, isProblem(objects) ? before?.objects : objects);
}

/** The keys of the objects that the source annotates `prune: disabled`, or did `before`. */
export async function objectsToKeep(
  { revisions, renderer }: Engine,
  request: KeepRequest,
  before: string[] = [],
  depth: SearchDepth,
): Promise<string[] | Problem> {
  const { set, cluster, binding, connection = OFFLINE, track } = request;
  const revision = forCluster(await revisions.read(set, track), cluster);
  const isSpelt = spellsAnnotation(revision, binding);
  const needsRender = isSpelt || before.length > 0 || (depth === 'thorough' && mayHideAnnotation(set));
  if (!needsRender) return before;

  // Sources are often deleted along with their set. What they said before still counts.
  const frozen = { ...revision, sources: revision.sources.filter((source) => !isProblem(source)) };
  if (frozen.sources.length === 0) return before;
  const fromScratch = { inventory: undefined, superseded: () => false };
  const { result } = await renderer.render({ ...request, ...fromScratch, connection, frozen });
  if (!result) return before;
  if (!isProblem(result)) return keptAfter(before, result.objects, targetNamespaceOf(set.spec));

  // A failed render counts only if a source is known to protect something, and no missing source explains the failure.
  const hasAllSources = frozen.sources.length === revision.sources.length;
  return isSpelt && hasAllSources && result.reason === 'RenderFailed' ? result : before;
}

function mayHideAnnotation({ spec }: ResourceSet): boolean {
  return (spec.valuesFrom ?? spec.valueFiles) !== undefined || !spec.resources.every(isData);
}

function spellsAnnotation({ spec, sources, valuesFrom, pickedFiles }: ClusterRevision, binding: Binding): boolean {
  const files = sources.flatMap((source) => (isProblem(source) ? [] : filesOf(source)));
  const texts = [canonicalJson([spec, valuesFrom, pickedFiles, binding.spec]), ...files.map(({ text }) => text)];
  return texts.some((text) => SPELLINGS.some((spelling) => text.includes(spelling)));
}
