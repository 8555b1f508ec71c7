// Finds the objects that cannot go back to earlier content, and notices when they can after all.
import type { KubeObject } from '../../api/object.js';
import type { Delta, DesiredState } from '../../inventory/delta.js';
import { isGoingBack } from '../../inventory/left-objects.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../inventory/objects.js';
import { parseJson, stringAt, valueAt } from '../../lib/json.js';
import { inParallel, readLive, type ApplyContext } from '../../workload/context.js';
import type { ApplyError } from '../../workload/refusals.js';
import { ObjectWriter } from './object-writer.js';

/**
 * Whether a refused object is to be left as it is, while the rest goes on. In a rollback that is any object which the set
 * has written before. In any other update it is only a CRD that is being downgraded, as after a revert in Git.
 */
export async function cannotGoBack(context: ApplyContext, delta: Delta, error: ApplyError): Promise<boolean> {
  const recorded = delta.base.objects.find((object) => objectKey(object) === objectKey(error.object));
  if (recorded?.hash === undefined || error.refusal === undefined) return false;
  if (isGoingBack(delta)) return true;
  if (error.refusal.of !== 'storedVersion') return false;
  const live = await readLive(context.connection, error.object);
  return live !== undefined && isDowngrade(error.object, live);
}

/** An upgrade drops old versions. A downgrade drops the version that is stored now, and brings none that is new. */
export function isDowngrade(crd: Pick<PlacedObject, 'body'>, live: KubeObject): boolean {
  const wanted = listVersions(parseJson(crd.body));
  const present = listVersions(live);
  const dropsStorage = present.some(({ name, isStorage }) => isStorage && !wanted.some((other) => other.name === name));
  return dropsStorage && wanted.every(({ name }) => present.some((other) => other.name === name));
}

function listVersions(crd: unknown): { name?: string; isStorage: boolean }[] {
  const versions = valueAt(crd, 'spec', 'versions');
  return (Array.isArray(versions) ? versions : []).map((version) => ({
    name: stringAt(version, 'name'),
    isStorage: valueAt(version, 'storage') === true,
  }));
}

/** Tries each object that was left by a dry run. One that is no longer refused is due to be written again. */
export async function reconsiderLeftObjects(context: ApplyContext, desired: DesiredState): Promise<void> {
  const { store, dryRun } = context;
  const recorded = byObjectKey(store.inventory?.objects.filter(({ left }) => left) ?? []);
  const left = desired.objects.filter((object) => recorded.get(objectKey(object))?.left?.wanted === object.hash);
  if (left.length === 0 || dryRun) return;

  const writer = new ObjectWriter(context, desired.strategy);
  const checked = await inParallel(left, (object) => writer.check(object));
  const accepted = byObjectKey(checked.filter(([, error]) => !error).map(([object]) => object));
  await store.update((object) => (accepted.has(objectKey(object)) ? { ...object, left: undefined } : object));
}
