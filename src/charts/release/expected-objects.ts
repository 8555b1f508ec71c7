// A chart is rendered before its set writes anything. So a lookup sees the cluster as the set is about to make it: with
// what a repair puts back, and with what the set's other entries bring. Otherwise it would generate a password anew.
import { driftPolicyOf, sameEntry, strategyOf, targetNamespaceOf, type SetSpec } from '../../api/set.js';
import { installedObjects } from '../../inventory/delta.js';
import { byObjectKey, objectKey, staysGone, type ObjectId } from '../../inventory/objects.js';
import type { InventoryStore } from '../../inventory/store.js';
import { withValuesFrom } from '../../inventory/values.js';
import { parseExactJson, stringAt, type JsonObject } from '../../lib/json.js';
import type { Rendered, RenderedObject } from '../../manifests/job.js';
import { mergeValues } from '../../manifests/template/context.js';
import { appliedRender, releaseOf } from './releases.js';

/** The arguments of `lookup`. An empty name asks for a list, and an empty namespace for all namespaces. */
export interface LookupQuery {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

/** The set that a chart is rendered for. */
export interface SetView {
  spec: SetSpec;
  /** Absent if the set is rendered for another set's sake, through that set's store. */
  store?: Pick<InventoryStore, 'inventory' | 'contents'>;
  /** What the set renders without the charts that are still to be rendered. */
  renderOthers?: () => Promise<Rendered | undefined>;
}

/** The objects that a lookup finds, by `objectKey`. */
type Found = Map<string, JsonObject>;

/** What the query finds, given the `live` objects that match it. */
export async function withExpectedObjects(
  view: SetView,
  query: LookupQuery,
  isNamespaced: boolean,
  live: readonly JsonObject[],
): Promise<JsonObject[]> {
  const found: Found = new Map();
  for (const object of live) {
    const namespace = stringAt(object, 'metadata', 'namespace');
    found.set(objectKey({ ...query, namespace, name: stringAt(object, 'metadata', 'name') ?? '' }), object);
  }
  await addRepairs(view, query, found);
  await addOtherEntries(view, query, isNamespaced, found);
  return [...found.values()];
}

/** Adds each object that has been deleted, and each value that has been taken out of an object. */
async function addRepairs({ spec, store }: SetView, query: LookupQuery, found: Found): Promise<void> {
  if (store?.inventory?.strategy !== 'Reconcile' || driftPolicyOf(spec) !== 'Repair') return;
  const withValues = new Set(store.inventory.contents?.withValues);
  for (const recorded of installedObjects(store.inventory)) {
    const key = objectKey(recorded);
    const live = found.get(key);
    if (!matches(query, recorded) || staysGone(recorded) || (live && !withValues.has(key))) continue;
    const stored = await store.contents.get(key, recorded.hash);
    if (stored) found.set(key, mergeValues([asServed(stored), live]));
  }
}

/** Adds each object that the set is about to create, and each change that it is about to make. */
async function addOtherEntries(view: SetView, query: LookupQuery, isNamespaced: boolean, found: Found): Promise<void> {
  const { spec, store } = view;
  const others = await view.renderOthers?.();
  if (!others) return;
  const recorded = byObjectKey(store?.inventory?.objects ?? []);
  for (const rendered of others.objects) {
    const namespace = isNamespaced ? (rendered.namespace ?? targetNamespaceOf(spec)) : undefined;
    const object = { ...rendered, namespace };
    if (!matches(query, object)) continue;
    const key = objectKey(object);
    const live = found.get(key);
    const isWritten = recorded.get(key)?.hash === object.hash;
    const staysAsItIs = strategyOf(spec) === 'ApplyOnce' || object.namesakes !== undefined;
    if (isWritten || (live && staysAsItIs)) continue;
    const written = live && !getsNewValues(view, others, object) ? withValuesFrom(object, live) : object;
    found.set(key, mergeValues([live, asServed(written)]));
  }
}

/** Whether the object's chart or values have changed, so that its generated values replace those in use. */
function getsNewValues({ store }: SetView, { releases }: Rendered, { entry }: RenderedObject): boolean {
  const applied = appliedRender(releaseOf(store?.inventory, entry));
  return applied !== undefined && applied.input !== releases.find((release) => sameEntry(release.entry, entry))?.input;
}

function matches({ apiVersion, kind, namespace, name }: LookupQuery, object: ObjectId): boolean {
  const isOfKind = object.apiVersion === apiVersion && object.kind === kind;
  return isOfKind && (!namespace || object.namespace === namespace) && (!name || object.name === name);
}

function asServed({ body, namespace }: RenderedObject): JsonObject {
  return mergeValues([parseExactJson(body) as JsonObject, namespace ? { metadata: { namespace } } : {}]);
}
