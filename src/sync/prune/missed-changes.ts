// A cluster that waits for its wave, is paused or unreachable, or is under ApplyOnce misses some states of its set. What
// those protect from deletion is kept in its inventory until it has caught up. While the cluster cannot be written to,
// that is noted in the binding's `status.keep`, and moves to the inventory with the next sync.
import type { Binding, Keep } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import type { Missed } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { isData, strategyOf, targetNamespaceOf, type ResourceSet } from '../../api/set.js';
import type { InventoryStore } from '../../inventory/store.js';
import { canonicalJson } from '../../lib/json.js';
import { filesOf } from '../../manifests/job.js';
import type { RenderRequest } from '../../render/cluster-renderer.js';
import type { Revision } from '../../revisions/revision.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import { keepOf, keptAfter } from './filters.js';

export interface KeepRequest {
  /** The set as it is now, whatever revision the cluster has. */
  set: ResourceSet;
  cluster: Cluster;
  binding: Binding;
  connection?: RenderRequest['connection'];
  live?: RenderRequest['live'];
  track: Track;
}

/** The annotations as keys, and in a patch's JSON pointer. */
const SPELLINGS = [Annotation.prune, Annotation.fluxPrune].flatMap((key) => [key, key.replace('/', '~1')]);

const OFFLINE: RenderRequest['connection'] = { version: '', discovery: { everything: () => Promise.resolve([]) } };

/** Adds what the binding's status has noted to the inventory. */
export async function takeOverNotes(engine: Engine, scope: BindingScope, store: InventoryStore): Promise<void> {
  const { inventory } = store;
  if (!inventory || inventory.released) return;
  const { keep: noted, resources } = scope.binding?.status ?? {};
  const mayHaveLostNotes = resources === undefined && inventory.installation === scope.installation;
  const unsure =
    mayHaveLostNotes && (await hasUnseenState(engine, scope, inventory.keep?.revision ?? inventory.revision));
  if (!noted && !unsure) return;
  const objects = [...new Set([...(inventory.keep?.objects ?? []), ...(noted?.objects ?? [])])];
  const keep: Missed = {
    revision: inventory.keep?.revision,
    dropped: noted?.dropped || inventory.keep?.dropped,
    objects: objects.length > 0 ? objects : undefined,
    unsure: unsure || inventory.keep?.unsure,
  };
  await store.amend({ keep });
}

async function hasUnseenState(
  { fleet, revisions }: Engine,
  scope: BindingScope,
  seen: string | undefined,
): Promise<boolean> {
  const set = fleet.sets.get(scope.set.metadata) ?? scope.set;
  return seen !== undefined && seen !== (await revisions.read(set, scope.track)).id;
}

/**
 * Stores what the set as it is now protects in the inventory, and resolves to that for the binding's `status.keep`.
 * `isCurrent`: the cluster has all that its strategy will ever bring it of the set as it is now.
 */
export async function storeProtections(
  engine: Engine,
  request: KeepRequest,
  store: InventoryStore,
  isCurrent: boolean,
): Promise<Keep | undefined> {
  const { inventory } = store;
  const { set, binding, track } = request;
  if (inventory?.revision === undefined) return isCurrent ? undefined : binding.status?.keep;
  const keep = await protections(engine, request, inventory.keep, isCurrent);
  const revision = isCurrent ? undefined : (await engine.revisions.read(set, track)).id;
  const unsure = isCurrent ? undefined : inventory.keep?.unsure;
  const isBehind = revision !== undefined && revision !== inventory.revision;
  const missed = { revision, dropped: keep?.dropped || undefined, objects: keep?.objects, unsure };
  await store.amend({ keep: keep || unsure || (isBehind && set.spec.prune) ? missed : undefined });
  return binding.status?.keep?.released && !isCurrent ? { ...keep, released: true } : keep;
}

/** The next `status.keep` for a cluster that cannot be written to now. */
export async function noteProtections(engine: Engine, request: KeepRequest): Promise<Keep | undefined> {
  const { keep, appliedRevision } = request.binding.status ?? {};
  if (appliedRevision === undefined) return keep;
  const next = await protections(engine, request, keep, false);
  return keep?.released ? { ...next, released: true } : next;
}

async function protections(
  engine: Engine,
  request: KeepRequest,
  before: Pick<Keep, 'dropped' | 'objects'> | undefined,
  isCurrent: boolean,
): Promise<Keep | undefined> {
  const { spec } = request.set;
  if (isCurrent && strategyOf(spec) !== 'ApplyOnce') return undefined;
  const dropped = !isCurrent && (before?.dropped || !spec.prune);
  const mayDelete = spec.prune || spec.deletionPolicy === 'Delete';
  const objects = mayDelete ? await objectsToKeep(engine, request, before?.objects, false) : undefined;
  return keepOf(dropped, objects && !isProblem(objects) ? objects : before?.objects);
}

/**
 * The objects that the source annotates `prune: disabled`, or did `before`. `thorough`, for an uninstall, also renders charts and
 * `valuesFrom`, which could bring the annotation although no source spells it out.
 */
export async function objectsToKeep(
  { revisions, renderer }: Engine,
  request: KeepRequest,
  before: string[] = [],
  thorough = true,
): Promise<string[] | Problem> {
  const { set, binding, connection = OFFLINE, track } = request;
  const revision = await revisions.read(set, track);
  const isSpelt = spellsAnnotation(revision, binding);
  const mayHide = set.spec.valuesFrom !== undefined || !set.spec.resources.every(isData);
  if (!isSpelt && before.length === 0 && !(thorough && mayHide)) return before;
  // Sources are often deleted along with their set. What they said before still counts.
  const frozen = { ...revision, sources: revision.sources.filter((source) => !isProblem(source)) };
  if (frozen.sources.length === 0) return before;
  const fromScratch = { inventory: undefined, superseded: () => false };
  const { result } = await renderer.render({ ...request, ...fromScratch, connection, frozen });
  if (result && !isProblem(result)) return keptAfter(before, result.objects, targetNamespaceOf(set.spec));
  const isWhole = frozen.sources.length === revision.sources.length;
  return isSpelt && isWhole && result?.reason === 'RenderFailed' ? result : before;
}

function spellsAnnotation({ spec, sources, layers }: Revision, binding: Binding): boolean {
  const files = sources.flatMap((source) => (isProblem(source) ? [] : filesOf(source)));
  const texts = [canonicalJson([spec, layers, binding.spec]), ...files.map(({ text }) => text)];
  return texts.some((text) => SPELLINGS.some((spelling) => text.includes(spelling)));
}
