// Finds the drifted objects of a set, and writes their stored content again.
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import { isDisabledBy, describeObject } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import { releaseOf } from '../../charts/release/releases.js';
import { withApplied } from '../../inventory/commit.js';
import { installedObjects } from '../../inventory/delta.js';
import { isJob, objectKey, staysGone, type PlacedObject } from '../../inventory/objects.js';
import type { InventoryStore } from '../../inventory/store.js';
import { ApiError } from '../../kube/errors.js';
import { parseJson } from '../../lib/json.js';
import { earliest, type Wait } from '../../runtime/reconcile.js';
import { finalizerAdvice } from '../../workload/commands.js';
import { inParallel, type ApplyContext } from '../../workload/context.js';
import type { WatchView } from '../../workload/managed-watch.js';
import type { Drift, DriftBackoff, ObservationCache } from '../../workload/observations.js';
import { catchRefusal, summarizeErrors, type ApplyError } from '../../workload/refusals.js';
import { ObjectWriter } from '../apply/object-writer.js';
import { StagedWrites } from '../apply/staged-writes.js';
import { afterDrift, contestedUntil } from './backoff.js';
import { detectDrift } from './check.js';

export interface DriftedObject {
  recorded: InventoryObject;
  /** The content that the set last wrote. It is missing if the stored copy is lost and the set no longer renders it. */
  lastApplied?: PlacedObject;
  drift: Drift;
}

/**
 * The installed objects that have drifted, or could not be checked. `isApplied` says that the inventory has all that
 * the set wants.
 */
export async function findDrift(context: ApplyContext, view: WatchView, isApplied: boolean): Promise<DriftedObject[]> {
  const { inventory } = context.store;
  const toCheck = installedObjects(inventory).filter(
    (object) => object.claim !== undefined && !mustNotRunAgain(object, inventory),
  );
  const checked = await inParallel(toCheck, (recorded) => checkForDrift(context, view, recorded));
  await storeFingerprints(context, isApplied);

  const drifted = checked.map(([, object]) => object).filter((object) => object !== undefined);
  // An old copy of the inventory has old content, which would take the cluster back.
  const isOldCopy = !isApplied && drifted.some(({ drift }) => drift.isNewer);
  return isOldCopy ? drifted.map(({ recorded, drift }) => ({ recorded, drift })) : drifted;
}

/**
 * Whether the object is a Job that a repair must leave gone: it has run, or its update is under way, or its chart's hooks
 * are, which may delete it on purpose.
 */
function mustNotRunAgain(object: InventoryObject, inventory: Inventory | undefined): boolean {
  if (!isJob(object)) return false;
  return staysGone(object) || object.pending !== undefined || releaseOf(inventory, object.entry)?.run !== undefined;
}

/** Returns undefined if the object has not drifted, and then cancels any repair of it that was waiting. */
async function checkForDrift(
  context: ApplyContext,
  view: WatchView,
  recorded: InventoryObject,
): Promise<DriftedObject | undefined> {
  const key = objectKey(recorded);
  const drift = await detectDrift(context, recorded, view.of(recorded)).catch(catchRefusal);
  if (drift instanceof ApiError) {
    return { recorded, drift: { kind: 'unknown', description: `cannot be read: ${drift.message}` } };
  }
  const lastApplied = drift && (await context.store.contents.get(key, recorded.hash));
  if (drift && !(lastApplied && isExemptFromDrift(lastApplied.body))) return { recorded, drift, lastApplied };

  const backoff = context.cache.backoffs.get(key);
  if (backoff) backoff.due = undefined;
  return undefined;
}

/** Charts and post-renderers mark such an object for Flux. Only what the set has applied counts, and not the live object. */
function isExemptFromDrift(body: string): boolean {
  return isDisabledBy(parseJson(body), Annotation.fluxDriftDetection);
}

/**
 * A set can lose a field without drift: an ignored one, or a `false` that the server does not store. Storing the new
 * fingerprint saves a dry run at every restart.
 */
function storeFingerprints({ store, cache }: ApplyContext, isApplied: boolean): Promise<void> {
  return store.update((object) => {
    const checked = cache.drift.get(objectKey(object));
    const fields = checked?.fields ?? object.fields;
    if (!isApplied) return { ...object, fields };
    return { ...object, fields, writtenAt: checked?.writtenAt ?? object.writtenAt };
  });
}

/** Restores what was last written, so repairs go on while an update waits. `wait` says why some drift remains. */
export async function repairDrift(
  context: ApplyContext,
  drifted: DriftedObject[],
): Promise<{ remaining: DriftedObject[]; wait?: Wait }> {
  const { store, cache, changes } = context;
  const { due, waits } = scheduleRepairs(context, drifted);
  await forgetReplacedUids(store, due);
  const { applied, errors } = await writeRepairs(context, due);
  noteRepairTimes(cache, applied.keys());

  const isRepaired = ({ recorded }: DriftedObject): boolean => applied.has(objectKey(recorded));
  for (const { recorded, drift } of drifted.filter(isRepaired)) {
    if (drift.kind !== 'unmarked') changes.push({ action: 'repair', object: recorded, note: drift.description });
  }
  const remaining = drifted.filter((object) => !isRepaired(object));
  return { remaining, wait: explainRemainingDrift(cache, errors, waits) };
}

export function describeDrift(drifted: DriftedObject[]): string[] {
  const real = drifted.filter(({ drift }) => drift.kind !== 'unmarked');
  return real.map(({ recorded, drift }) => `${describeObject(recorded)} ${drift.description}`);
}

/** Splits the drifted objects into those to repair now, and a Wait for each of the others. */
function scheduleRepairs(context: ApplyContext, drifted: DriftedObject[]): { due: DriftedObject[]; waits: Wait[] } {
  const isDeleting = ({ drift }: DriftedObject): boolean => drift.kind === 'deleting';
  const due: DriftedObject[] = [];
  const waits = waitForDeletions(context, drifted.filter(isDeleting));
  for (const object of drifted.filter((candidate) => !isDeleting(candidate))) {
    const wait = waitBeforeRepair(context.cache, object);
    if (wait) waits.push(wait);
    else due.push(object);
  }
  return { due, waits };
}

/** An object that is being deleted is put back once it is gone. After `healthTimeout` that wait is a failure. */
function waitForDeletions({ cache, policy }: ApplyContext, deleting: DriftedObject[]): Wait[] {
  const keys = deleting.map(({ recorded }) => objectKey(recorded));
  const leftMs = policy.healthTimeoutMs - cache.waited('deletion', keys);
  return deleting.map(({ recorded, drift }): Wait => {
    const message = `${describeObject(recorded)} ${drift.description}, and is put back once it is gone. ${finalizerAdvice(recorded)}`;
    return leftMs > 0
      ? { ...newProblem('Progressing', message), requeueAfter: leftMs }
      : newProblem('ApplyFailed', message);
  });
}

/**
 * Why the object is not repaired in this reconcile, if it is not. The drift is counted towards the object's back-off.
 */
function waitBeforeRepair(cache: ObservationCache, { recorded, lastApplied, drift }: DriftedObject): Wait | undefined {
  const change = `${describeObject(recorded)} ${drift.description || 'was replaced'}`;
  if (!lastApplied) return newProblem('Progressing', `${change}, and is put back once the set can be applied`);

  const now = cache.now();
  const backoff = afterDrift(cache.backoffs.get(objectKey(recorded)), change, drift.kind === 'changed', now);
  cache.backoffs.set(objectKey(recorded), backoff);
  return backoff.due > now ? conflictOver(backoff, backoff.due - now) : undefined;
}

/**
 * An old UID is forgotten before the repair, or a crash would leave an object that the inventory takes for someone
 * else's.
 */
function forgetReplacedUids(store: InventoryStore, due: DriftedObject[]): Promise<void> {
  const drifts = new Map(due.map(({ recorded, drift }) => [objectKey(recorded), drift]));
  return store.update((object) => {
    const drift = drifts.get(objectKey(object));
    return drift && drift.uid !== object.uid ? { ...object, uid: undefined } : object;
  });
}

/** Writes the objects' stored content, and stores the results in the inventory. */
async function writeRepairs(context: ApplyContext, due: DriftedObject[]): Promise<StagedWrites> {
  const contents = due.map(({ lastApplied }) => lastApplied).filter((content) => content !== undefined);
  const writes = new StagedWrites(new ObjectWriter(context, 'Repair'));
  await writes.restore(contents);
  await context.store.update((object) => {
    const applied = writes.applied.get(objectKey(object));
    return applied ? withApplied(object, applied) : object;
  });
  return writes;
}

function noteRepairTimes({ backoffs, now }: ObservationCache, repairedKeys: Iterable<string>): void {
  for (const key of repairedKeys) {
    const backoff = backoffs.get(key);
    if (backoff) backoffs.set(key, { ...backoff, repairedAt: now(), due: undefined });
  }
}

/** One Wait for all of the repairs. It gives the most serious cause, and falls due with the earliest of them. */
function explainRemainingDrift(cache: ObservationCache, errors: ApplyError[], waits: Wait[]): Wait | undefined {
  const requeueAfter = earliest(...waits.map((wait) => wait.requeueAfter));
  const failure = summarizeErrors(errors);
  if (failure) return { ...failure, retry: 'soon', requeueAfter };
  const [firstWait] = waits;
  if (firstWait) return { ...firstWait, requeueAfter };
  return stillContested(cache);
}

/** A Conflict outlasts the repair, until the other writer has had time to come back and has not. */
function stillContested({ backoffs, now }: ObservationCache): Wait | undefined {
  const contested = [...backoffs.values()].find((backoff) => contestedUntil(backoff) > now());
  return contested && conflictOver(contested, contestedUntil(contested) - now());
}

function conflictOver({ change }: DriftBackoff, requeueAfter: number): Wait {
  const advice = 'Stop whatever does that, or list the field in ignoreFields';
  const message = `${change} after each repair, so repairs are backing off. ${advice}`;
  return { ...newProblem('Conflict', message), requeueAfter };
}
