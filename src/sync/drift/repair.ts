import type { InventoryObject } from '../../api/inventory.js';
import { describeObject } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import { installedObjects, withApplied } from '../../inventory/delta.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import { ApiError } from '../../kube/errors.js';
import { earliest, type Wait } from '../../runtime/reconcile.js';
import { inParallel, type ApplyContext } from '../../workload/context.js';
import type { WatchView } from '../../workload/managed-watch.js';
import type { Drift, DriftBackoff, ObservationCache } from '../../workload/observations.js';
import { catchRefusal, problemOf } from '../../workload/refusals.js';
import { ObjectWriter } from '../apply/object-writer.js';
import { StagedWrites } from '../apply/staged-writes.js';
import { afterDrift, contestedUntil } from './backoff.js';
import { driftOf } from './check.js';

export interface DriftedObject {
  recorded: InventoryObject;
  /** The content that the set last wrote. Absent if that is lost, and the set does not render it any more. */
  lastApplied?: PlacedObject;
  drift: Drift;
}

/** The installed objects that have drifted, or could not be checked. `isApplied`: the inventory has what the set wants. */
export async function findDrift(context: ApplyContext, view: WatchView, isApplied: boolean): Promise<DriftedObject[]> {
  const { store, cache } = context;
  // A Job with a TTL is meant to disappear, and recreating it would run it again.
  const checked = installedObjects(store.inventory).filter(({ claim, expires }) => claim !== undefined && !expires);
  const found = await inParallel(checked, async (recorded): Promise<DriftedObject[]> => {
    const drift = await driftOf(context, recorded, view.of(recorded)).catch(catchRefusal);
    if (drift instanceof ApiError)
      return [{ recorded, drift: { kind: 'unknown', description: `cannot be read: ${drift.message}` } }];
    if (drift) return [{ recorded, drift, lastApplied: await store.contents.get(objectKey(recorded), recorded.hash) }];
    const backoff = cache.backoffs.get(objectKey(recorded));
    if (backoff) backoff.due = undefined;
    return [];
  });
  // A set can lose a field without drift: an ignored one, or a `false` that the server does not store. Storing the new
  // fingerprint saves a dry run at every restart.
  await store.update((object) => {
    const { fields = object.fields, writtenAt = object.writtenAt } = cache.drift.get(objectKey(object)) ?? {};
    return { ...object, fields, writtenAt: isApplied ? writtenAt : object.writtenAt };
  });
  const drifted = found.flatMap(([, objects]) => objects);
  // An old copy of the inventory has old content, which would take the cluster back.
  const isOldCopy = !isApplied && drifted.some(({ drift }) => drift.isNewer);
  return isOldCopy ? drifted.map(({ recorded, drift }) => ({ recorded, drift })) : drifted;
}

/** Restores what was last written, so repairs go on while an update is held. `hold` says why some drift remains. */
export async function repairDrift(
  context: ApplyContext,
  drifted: DriftedObject[],
): Promise<{ remaining: DriftedObject[]; wait?: Wait }> {
  const { store, cache, changes } = context;
  const holds = new Map(drifted.map((one) => [one, holdOn(cache, one)]));
  const due = new Map(drifted.filter((one) => !holds.get(one)).map((one) => [objectKey(one.recorded), one]));
  // Forget the old UID first, or a crash would leave an object that the inventory takes for someone else's.
  await store.update((object) => {
    const drift = due.get(objectKey(object))?.drift;
    return drift && drift.uid !== object.uid ? { ...object, uid: undefined } : object;
  });
  const writes = new StagedWrites(new ObjectWriter(context, 'Reconcile'));
  await writes.repair([...due.values()].flatMap(({ lastApplied }) => lastApplied ?? []));
  await store.update((object) => {
    const applied = writes.applied.get(objectKey(object));
    return applied ? withApplied(object, applied) : object;
  });
  for (const key of writes.applied.keys()) {
    const backoff = cache.backoffs.get(key);
    if (backoff) cache.backoffs.set(key, { ...backoff, repairedAt: cache.now(), due: undefined });
  }
  const remaining = drifted.filter(({ recorded }) => !writes.applied.has(objectKey(recorded)));
  for (const { recorded, drift } of drifted.filter((one) => !remaining.includes(one) && one.drift.kind !== 'unmarked'))
    changes.push({ action: 'repair', object: recorded, note: drift.description });
  const failure = problemOf(writes.errors);
  const waits = [...holds.values()].filter((hold) => hold !== undefined);
  const hold = failure ? { ...failure, retry: 'soon' as const } : (waits[0] ?? stillContested(cache));
  const requeueAfter = earliest(...waits.concat(hold ?? []).map((one) => one.requeueAfter));
  return { remaining, wait: hold && { ...hold, requeueAfter } };
}

export function describeDrift(drifted: DriftedObject[]): string[] {
  const real = drifted.filter(({ drift }) => drift.kind !== 'unmarked');
  return real.map(({ recorded, drift }) => `${describeObject(recorded)} ${drift.description}`);
}

/** Why the object is not repaired in this reconcile, if it is not. */
function holdOn(cache: ObservationCache, { recorded, lastApplied, drift }: DriftedObject): Wait | undefined {
  const what = `${describeObject(recorded)} ${drift.description || 'was replaced'}`;
  const waitsUntil = (event: string): Wait => newProblem('Progressing', `${what}, and is put back once ${event}`);
  if (drift.kind === 'deleting') return waitsUntil('it is gone. If that lasts, see what holds its finalizers');
  if (!lastApplied) return waitsUntil('the set can be applied');
  const now = cache.now();
  const backoff = afterDrift(cache.backoffs.get(objectKey(recorded)), what, drift.kind === 'changed', now);
  cache.backoffs.set(objectKey(recorded), backoff);
  return backoff.due > now ? conflictOver(backoff, backoff.due - now) : undefined;
}

/** A Conflict outlasts the repair, until the other writer has had time to come back and has not. */
function stillContested({ backoffs, now }: ObservationCache): Wait | undefined {
  const backoff = [...backoffs.values()].find((one) => contestedUntil(one) > now());
  return backoff && conflictOver(backoff, contestedUntil(backoff) - now());
}

function conflictOver({ change }: DriftBackoff, requeueAfter: number): Wait {
  const advice = 'Stop whatever does that, or list the field in ignoreFields';
  const message = `${change} after each repair, so repairs are backing off. ${advice}`;
  return { ...newProblem('Conflict', message), requeueAfter };
}
