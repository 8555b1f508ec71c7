import { describeObject, groupOf, keyOf, type KubeObject, type NamespacedName } from '../../api/object.js';
import { count, firstFew, isProblem, type Problem } from '../../api/reasons.js';
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import type { Connection } from '../../clusters/connection.js';
import { ApiError } from '../../kube/errors.js';
import type { PruneHold } from '../../controllers/binding/status.js';
import { isCrd, objectKey } from '../../inventory/objects.js';
import { planPrune, type Candidate, type Doomed, type PrunePlan, type WishedFor } from './plan.js';
import { departingReleases } from '../../inventory/releases.js';
import { inStages } from '../../inventory/stages.js';
import { afterDeletion, beforeDeletion, forgetReleases } from '../helm-hooks/delete-hooks.js';
import { releaseObjects } from '../field-ownership.js';
import { inParallel } from '../in-parallel.js';
import { resolveScope } from '../resolve-scope.js';
import { locate, readOthers, refusalOnly, type ApplyContext } from '../context.js';

/** An object that moves between sets, or a set that is renamed, takes two changes, and they may come in either order. */
const GRACE_MS = 3000;
const LOOK_AGAIN_MS = 1000;
const UNREADABLE_RETRY_MS = 5000;
const NAMED_IN_EVENT = 10;

export function droppedObjects({ store }: ApplyContext): InventoryObject[] {
  return store.inventory?.objects.filter(({ dropped }) => dropped) ?? [];
}

/** Leaves the dropped objects in the cluster, and takes them out of the inventory. */
export async function releaseDropped(visit: ApplyContext): Promise<void> {
  await releaseObjects(visit, droppedObjects(visit));
  await visit.store.update((object) => (object.dropped ? [] : object));
  await forgetReleases(visit);
}

/** Holds a prune that needs an approval. An uninstall has none: it is judged for the fleet, before it starts. */
export interface PruneGate {
  /** The hold that the last pass found. It stands until the objects have been looked at again. */
  standing?: PruneHold;
  check(doomed: Doomed[]): Promise<PruneHold | undefined>;
}

/** Deletes the dropped objects that nothing protects, and lets go of the rest. Undefined: none is left. */
export async function deleteDropped(visit: ApplyContext, gate?: PruneGate): Promise<PruneHold | undefined> {
  const dropped = droppedObjects(visit);
  const pruning: PruneHold = { reason: 'Pruning', message: `Deleting ${count(dropped.length, 'object')}` };
  const waited = visit.memory.waited('prune', dropped.map(objectKey));
  if (dropped.length === 0 && departingReleases(visit.store.inventory).length === 0) return undefined;
  if (waited < GRACE_MS) {
    visit.wakeIn(GRACE_MS - waited);
    return gate?.standing ?? pruning;
  }
  if (visit.store.writers.holdsDeletes) {
    visit.wakeIn(LOOK_AGAIN_MS);
    return {
      reason: 'PruneHeld',
      message: "Nothing is deleted for now, since someone else has changed the set's inventory",
    };
  }
  const wished = await wishesOfOthers(visit);
  return visit.site.inTurn(async () => {
    const fates = await fatesIn(visit, visit.store.inventory?.objects ?? [], Array.isArray(wished) ? wished : []);
    if (!Array.isArray(wished) && !('doomed' in fates && isHarmless(fates, visit.store.inventory))) return wished;
    if (!('doomed' in fates)) return fates;
    const doubt = await visit.neighbours.doubt();
    if (doubt) {
      visit.wakeIn(LOOK_AGAIN_MS);
      return gate?.standing ?? { reason: 'Pruning', message: `${pruning.message} once ${doubt}` };
    }
    const awaited = fates.awaited.map(({ recorded, why }) => `${describeObject(recorded)} ${why}`);
    if (awaited.length > 0) return { reason: 'PruneHeld', message: firstFew(awaited) };
    return (
      (await gate?.check(fates.doomed)) ??
      (await beforeDeletion(visit, fates)) ??
      (await carryOut(visit, fates)) ??
      afterDeletion(visit)
    );
  });
}

/** The dropped objects that are still there. If that cannot be read, all may be. */
export async function remainingObjects(visit: ApplyContext): Promise<InventoryObject[]> {
  const dropped = droppedObjects(visit);
  const candidates = await readCandidates(visit.connection, dropped);
  return Array.isArray(candidates) ? candidates.flatMap(({ recorded, live }) => (live ? recorded : [])) : dropped;
}

/** What would become of the inventory's dropped objects. `unless`: what other sets want is not known. It only reads. */
export async function foreseeFates(
  visit: ApplyContext,
  { objects }: Inventory,
): Promise<(PrunePlan & { unless?: PruneHold }) | PruneHold> {
  const wished = await wishesOfOthers(visit);
  const fates = await fatesIn(visit, objects, Array.isArray(wished) ? wished : []);
  return Array.isArray(wished) || !('doomed' in fates) ? fates : { ...fates, unless: wished };
}

/** Whatever another set wants: nothing is deleted, no delete hook runs, and no expired Job is forgotten. */
function isHarmless({ doomed, gone }: PrunePlan, inventory: Inventory | undefined): boolean {
  const runsHooks = departingReleases(inventory).some(({ run }) => run?.event === 'delete');
  return doomed.length === 0 && !runsHooks && !gone.some(({ expires, hash }) => expires && hash !== undefined);
}

async function fatesIn(
  visit: ApplyContext,
  objects: InventoryObject[],
  wished: WishedFor[],
): Promise<PrunePlan | PruneHold> {
  const [dropped, own] = [objects.filter((object) => object.dropped), objects.filter((object) => !object.dropped)];
  const [others, candidates] = await Promise.all([readOthers(visit), readCandidates(visit.connection, dropped)]);
  if (!Array.isArray(candidates)) return candidates;
  // Nothing watches the inventories.
  if (others.unreadable.length > 0) visit.wakeIn(UNREADABLE_RETRY_MS);
  const { manager, keep, store } = visit;
  return planPrune(candidates, { manager, own, others, wished, keep, recordedSince: store.createdAt });
}

/** A set that cannot be rendered may want anything, so it holds every deletion on the cluster. */
async function wishesOfOthers(visit: ApplyContext): Promise<WishedFor[] | PruneHold> {
  const wishes = await visit.neighbours.wishes((await readOthers(visit)).inventories);
  if (isProblem(wishes)) return untold(wishes);
  const wished: WishedFor[] = [];
  for (const { set, objects, targetNamespace } of wishes) {
    const placed = await resolveScope(visit.connection, objects, targetNamespace);
    if (!Array.isArray(placed)) return untold({ set, ...placed });
    // An object whose kind is not served at the moment may be meant for the target namespace.
    const unplaced = placed.filter(({ plural, namespace }) => plural === undefined && namespace === undefined);
    const all = [...placed, ...unplaced.map((object) => ({ ...object, namespace: targetNamespace }))];
    wished.push(...all.map((object) => ({ set: keyOf(set), object })));
  }
  return wished;
}

function untold({ set, reason }: Problem & { set: NamespacedName }): PruneHold {
  // Its message stays on its own binding: that set may be another tenant's.
  const message = `Nothing is deleted while ClusterResourceSet ${keyOf(set)} has ${reason}, since it may want the objects. Correct or delete that set`;
  return { reason: 'PruneHeld', message };
}

async function readCandidates(connection: Connection, dropped: InventoryObject[]): Promise<Candidate[] | PruneHold> {
  for (const { apiVersion } of dropped) connection.discovery.forget(apiVersion);
  const results = await inParallel(dropped, (recorded) => readCandidate(connection, recorded).catch(refusalOnly));
  return failureAmong(results, 'read') ?? results.map(([, candidate]) => candidate as Candidate);
}

/** The version in the inventory may have been retired since, while the object lives on under another. */
async function readCandidate(connection: Connection, recorded: InventoryObject): Promise<Candidate> {
  let path = await locate(connection, recorded);
  const group = groupOf(recorded.apiVersion);
  for (const version of path || !group ? [] : await connection.discovery.versions(group)) {
    path ??= await locate(connection, { ...recorded, apiVersion: `${group}/${version}` });
  }
  if (!path) return { recorded };
  const object = await connection.client.get<KubeObject>(path, { metadata: isCrd(recorded) ? undefined : 'object' });
  return { recorded, live: object && { path, object } };
}

/** In reverse order. A stage waits for the one before it: an operator must outlive the finalizers that it holds. */
async function carryOut(visit: ApplyContext, { gone, kept, doomed }: PrunePlan): Promise<PruneHold | undefined> {
  const { client } = visit.connection;
  const done = new Set([...gone, ...kept.map(({ recorded }) => recorded)].map(objectKey));
  await releaseObjects(
    visit,
    kept.map(({ recorded }) => recorded),
  );
  const deleted: string[] = [];
  let hold: PruneHold | undefined;
  const remove = async (object: Doomed): Promise<KubeObject | undefined> => {
    if (!object.deleting && (await client.delete(object.path, object.uid))) deleted.push(describeObject(object));
    const left = await client.get<KubeObject>(object.path, { metadata: 'object' });
    return left?.metadata.uid === object.uid ? left : undefined;
  };
  for (const stage of inStages(doomed).reverse()) {
    const results = await inParallel(stage, (object) => remove(object).catch(refusalOnly));
    for (const [object, left] of results) if (!left) done.add(objectKey(object));
    const lingering = results.flatMap(([object, left]) => (!left || left instanceof ApiError ? [] : { object, left }));
    hold = failureAmong(results, 'deleted') ?? waitFor(lingering, visit.healthTimeoutMs);
    if (hold) break;
  }
  announce(visit, 'Pruned', 'Deleted', deleted);
  announce(
    visit,
    'PruneSkipped',
    'Kept',
    kept.map(({ recorded, why }) => `${describeObject(recorded)}: ${why}`),
  );
  await visit.store.update((object) => (done.has(objectKey(object)) ? [] : object));
  return hold;
}

/** Finalizers get as long as health does. */
function waitFor(lingering: { object: Doomed; left: KubeObject }[], timeoutMs: number): PruneHold | undefined {
  if (lingering.length === 0) return undefined;
  const message = `Waiting for the finalizers of ${firstFew(lingering.map(({ object }) => describeObject(object)))}`;
  const isLate = lingering.some(
    ({ left }) => Date.now() - Date.parse(left.metadata.deletionTimestamp ?? '') > timeoutMs,
  );
  const advice = 'Start the controller that holds them, or remove them';
  return isLate ? { reason: 'PruneFailed', message: `${message}. ${advice}` } : { reason: 'Pruning', message };
}

function failureAmong(results: [{ kind: string; name: string }, unknown][], verb: string): PruneHold | undefined {
  const failures = results.flatMap(([object, result]) =>
    result instanceof ApiError ? `${describeObject(object)} cannot be ${verb}: ${result.message}` : [],
  );
  return failures.length > 0 ? { reason: 'PruneFailed', message: firstFew(failures) } : undefined;
}

function announce(visit: ApplyContext, reason: string, verb: string, objects: string[]): void {
  if (objects.length > 0)
    visit.notify({ type: 'Normal', reason, message: `${verb} ${firstFew(objects, NAMED_IN_EVENT)}` });
}
