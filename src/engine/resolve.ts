import type { InventoryObject } from '../api/inventory.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry, entriesOf, sameEntry, strategyOf, targetNamespaceOf, type EntryId } from '../api/set.js';
import { resolveScope } from '../apply/context.js';
import { importsFor, withImports } from '../fleet/adoption.js';
import { installedObjects, type DesiredState } from '../inventory/delta.js';
import { byObjectKey, objectKey, type PlacedObject } from '../inventory/objects.js';
import { desiredRelease, releaseOf } from '../inventory/releases.js';
import { stampIn, withStamp } from '../inventory/restart-stamps.js';
import type { InventoryStore } from '../inventory/store.js';
import { namesOfEmpty } from '../sources/empty-inputs.js';
import type { Revision } from '../sources/revision.js';
import type { RenderInputs } from './cluster-renderer.js';
import { stampWorkloads } from './restarts.js';
import { rolesToRecord } from './roles.js';
import type { BindingScope, Engine } from './target.js';

export interface Resolved {
  desired: DesiredState | Problem;
  revision: string;
  /** The values that no message may show. */
  secrets: string[];
  used?: RenderInputs;
}

/**
 * Step 1 of a sync: what the set wants on this cluster. `frozen` is a stored revision to use in place of the set's own.
 * Undefined if an input changed meanwhile.
 */
export async function resolveDesired(
  engine: Engine,
  scope: BindingScope,
  store: InventoryStore,
  frozen?: Revision | Problem,
  outdated?: EntryId[],
): Promise<Resolved | undefined> {
  const { pair, installation, connection } = scope;
  const { spec } = scope.set;
  const request = { ...scope, inventory: store.inventory, live: { connection, store }, frozen, outdated };
  const { result, revision, secrets, empty, used, charts } = await engine.renderer.render(request);
  if (!result || isProblem(result)) return result && { desired: result, revision, secrets };
  const placed = await resolveScope(connection, result.objects, targetNamespaceOf(spec));
  const objects = isProblem(placed) ? placed : await stampWorkloads(placed, connection.client, store.isDryRun);
  if (isProblem(objects)) return { desired: objects, revision, secrets };
  const changed = result.releases.filter(
    (one) => charts?.get(describeEntry(one.entry))?.expected?.includes(desiredRelease(one, objects).digest) === false,
  );
  if (changed.length > 0)
    return resolveDesired(engine, scope, store, frozen, [...(outdated ?? []), ...changed.map(({ entry }) => entry)]);
  const { takeOverFrom } = spec;
  const provides = await rolesToRecord(engine, scope);
  const fromSpec = { strategy: strategyOf(spec), listed: entriesOf(spec), takeOverFrom, provides };
  const emptyInputs = namesOfEmpty(empty);
  return {
    desired: { ...pair, ...result, ...fromSpec, installation, revision, emptyInputs, objects },
    revision,
    secrets,
    used,
  };
}

/** For repairs: the objects of the charts that are stored in the cluster, if `isKnown` is false for any of them. */
export async function resolveInstalled(
  { renderer }: Engine,
  scope: BindingScope,
  store: InventoryStore,
  isKnown: (recorded: InventoryObject) => unknown,
): Promise<PlacedObject[]> {
  const { inventory } = store;
  const { connection, set } = scope;
  const isStored = ({ entry }: InventoryObject): boolean => releaseOf(inventory, entry)?.render !== undefined;
  if (inventory?.strategy !== 'Reconcile' || installedObjects(inventory).every((one) => !isStored(one) || isKnown(one)))
    return [];
  const rendered = await renderer.renderInstalled({ ...scope, inventory, live: { connection, store } });
  const objects = await resolveScope(connection, rendered, targetNamespaceOf(set.spec));
  if (isProblem(objects)) return [];
  const recorded = byObjectKey(inventory.objects);
  return objects.map((object) => {
    const stamp = stampIn(recorded.get(objectKey(object))?.hash);
    return stamp ? withStamp(object, stamp) : object;
  });
}

/** For repairs when no add-on version fits the cluster any more: the objects of the versions that it has. */
export async function resolveKeptVersions(
  { renderer, revisions }: Engine,
  scope: BindingScope,
  store: InventoryStore,
  frozen: Revision | Problem | undefined,
): Promise<PlacedObject[]> {
  const { connection, set, track } = scope;
  const { inventory } = store;
  const revision = frozen ?? (await revisions.read(set, track));
  if (inventory?.strategy !== 'Reconcile' || isProblem(revision)) return [];
  const sources = revision.sources.map((source) => {
    const installed = inventory.entries.find((entry) => sameEntry(entry, source.entry))?.version;
    const kept = 'versions' in source && source.versions.find(({ version }) => version === installed);
    return kept ? { ...source, versions: [{ ...kept, kubernetes: undefined }] } : source;
  });
  const live = { connection, store };
  const { result } = await renderer.render({ ...scope, inventory, live, frozen: { ...revision, sources } });
  const objects =
    result && !isProblem(result) ? await resolveScope(connection, result.objects, targetNamespaceOf(set.spec)) : [];
  return isProblem(objects) ? [] : objects;
}

/** Records what core's ClusterResourceSet applied before its set was adopted, so that ApplyOnce does not apply it again. */
export async function importFromCore(
  { pair, set, cluster, binding }: BindingScope,
  store: InventoryStore,
): Promise<void> {
  const imports = importsFor(set, cluster, binding);
  if (imports.length > 0) await store.save(withImports(store.inventory, pair.set, set.spec, imports));
}
