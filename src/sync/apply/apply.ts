import { timestamp } from '../../api/conditions.js';
import { advanceReleases, observeReleases, waitForEarlierHooks } from '../../charts/hooks/phases.js';
import { desiredReleases, isNewRelease, type DesiredRelease } from '../../charts/release/releases.js';
import { hasLaterClaim, NO_PEERS, type PeerInventories } from '../../inventory/claims.js';
import {
  commitInventory,
  diffInventory,
  droppedObjects,
  type Delta,
  type DesiredState,
} from '../../inventory/delta.js';
import { objectKey, type ObjectProblem } from '../../inventory/objects.js';
import { isCustomResource, restsOn } from '../../inventory/stages.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { ApplyContext } from '../../workload/context.js';
import { finishedJobs } from '../../workload/finished-jobs.js';
import { isRefused, problemOf } from '../../workload/refusals.js';
import { checkRoles } from '../gates/roles.js';
import type { ClusterTarget } from '../target.js';
import { DryRunWriter } from './dry-run.js';
import { ObjectWriter } from './object-writer.js';
import { plan, type ObservedState, type Plan } from './plan.js';
import { StagedWrites } from './staged-writes.js';
import { storeValuesInUse, withValuesToWrite } from './values-in-use.js';

export interface ApplyResult {
  /** Why the set is not applied in full. */
  problem?: Wait;
  /** The objects that are the cause of it. */
  failures: ObjectProblem[];
}

/** `hooksAdvanced`: a phase of hooks has ended, so there is more to plan. */
type Round = ApplyResult & { hooksAdvanced?: boolean };

const NOTHING_OBSERVED: ObservedState = { peers: NO_PEERS, releases: [], finishedJobs: new Map() };

/**
 * Brings the desired objects to the cluster: observe, plan, write ahead, execute. The inventory stays true wherever that
 * is cut off. A chart with hooks takes a round for each phase. What was done is in `target.changes`.
 */
export async function applySet(
  target: ClusterTarget,
  desired: DesiredState,
  checkGates: () => Promise<Wait | undefined>,
): Promise<ApplyResult> {
  const { store } = target;
  for (;;) {
    const delta = diffInventory(store.inventory, desired);
    const releases = desiredReleases(delta);
    const writes = delta.toApply.length > 0 || releases.some((release) => isNewRelease(delta.base, release));
    const prunes = desired.strategy === 'Reconcile' && droppedObjects(delta.base).some((one) => !one.awaitsWorkload);
    const hold = writes || prunes ? await checkGates() : undefined;
    if (hold) {
      // Release dropped claims even when held, or two sets can deadlock.
      if (store.inventory && !store.inventory.released) await store.save(delta.base);
      return { problem: hold, failures: [] };
    }
    const running = await waitForEarlierHooks(target, delta.base, releases);
    if (running) return { problem: running, failures: [] };
    if (writes) await storeValuesInUse(target);
    // With nothing to write and no claim behind another set's, the other sets do not matter.
    const round = await (writes || delta.base.objects.some(hasLaterClaim)
      ? planAndExecute(target, delta, releases)
      : execute(plan(delta, releases, NOTHING_OBSERVED), target));
    if (!round.hooksAdvanced) return round;
  }
}

/** Planning and the write-ahead hold the cluster's lock, so that two sets never claim one object at once. */
async function planAndExecute(target: ClusterTarget, delta: Delta, releases: DesiredRelease[]): Promise<Round> {
  const { store, state } = target;
  const locked = await state.withClusterLock(async (): Promise<Round | { next: Plan }> => {
    const peers = await store.readPeers();
    const taken = await checkRoles(target, delta.desired, peers);
    if (taken) return { problem: taken, failures: [] };
    const toApply = await withValuesToWrite(target, delta, peers);
    const next = plan({ ...delta, toApply }, releases, await observe(target, delta, releases, peers));
    const tooLarge = store.checkSize(next.writeAhead);
    if (tooLarge) return { problem: tooLarge, failures: [] };
    if (next.toWrite.length > 0) await store.save(next.writeAhead);
    // A shared object is written under the lock too. Afterwards its owner may upgrade it, and a late write would undo that.
    const shared = new Set(next.writeAhead.objects.filter(hasLaterClaim).map(objectKey));
    const needsLock = next.toWrite.length === 0 || next.toWrite.some((object) => shared.has(objectKey(object)));
    return needsLock ? execute(next, target) : { next };
  });
  return 'next' in locked ? execute(locked.next, target) : locked;
}

async function observe(
  target: ClusterTarget,
  { base, toApply }: Delta,
  desired: DesiredRelease[],
  peers: PeerInventories,
): Promise<ObservedState> {
  const releases = await observeReleases(target, base, desired, peers);
  const finished = await finishedJobs(target.connection, toApply, [base, ...peers.inventories]);
  return { peers, releases, finishedJobs: finished };
}

/** Step 3 of a sync: writes the planned objects, commits the inventory, and runs the hooks that are due. */
async function execute(planned: Plan, context: ApplyContext): Promise<Round> {
  const { delta, writeAhead, toWrite, ran, conflicts, releases } = planned;
  const { strategy } = delta.desired;
  const writer = context.dryRun ? new DryRunWriter(context, strategy, toWrite) : new ObjectWriter(context, strategy);
  const writes = new StagedWrites(writer, context.changes);
  await (planned.dryRunFirst ? writes.update(toWrite) : writes.install(toWrite));
  const { applied } = writes;
  const errors = whileEstablishing(writes.errors, delta, context);

  // Drop a new claim on an object of unknown owner. It would tie with the owner's, once that inventory is restored.
  const ownerUnknown = keysOfObjects(errors.filter(({ reason }) => reason === 'RecordUnreadable'));
  const objects = writeAhead.objects.map((object) =>
    object.hash === undefined && ownerUnknown.has(objectKey(object)) ? { ...object, claim: undefined } : object,
  );
  const now = timestamp(new Date(context.cache.now()));
  await context.store.save(commitInventory(delta, { ...writeAhead, objects }, new Map([...ran, ...applied]), now));
  const failures = [...errors, ...conflicts];
  if (errors.some(isRefused)) return { problem: problemOf(errors), failures };

  // No hooks run for a chart of which another set owns a part.
  const contested = keysOfObjects(conflicts);
  const uncontested = releases.filter((release) => !release.objects.some((one) => contested.has(objectKey(one))));
  const hooks = await advanceReleases(context, uncontested);
  const problem = problemOf(errors) ?? (hooks.problem && { ...hooks.problem, retry: 'soon' }) ?? problemOf(conflicts);
  return { problem, failures, hooksAdvanced: hooks.advanced };
}

/**
 * A missing kind is no failure until `healthTimeout` if the set may be about to bring it. Its CRD can be listed before
 * every API server takes objects of it, and in a first install an operator may have yet to create its CRDs.
 */
function whileEstablishing(
  errors: ObjectProblem[],
  { desired, base }: Delta,
  { cache, policy }: ApplyContext,
): ObjectProblem[] {
  const mayCreateCrds = base.revision === undefined && desired.objects.some(({ kind }) => kind === 'Deployment');
  const early = errors.filter(({ isKindMissing, object }) =>
    object.plural === undefined
      ? mayCreateCrds && isCustomResource(object)
      : isKindMissing && desired.objects.some((crd) => crd.defines && restsOn(object, crd)),
  );
  const isLate = cache.waited('establish', [...keysOfObjects(early)]) > policy.healthTimeoutMs;
  return errors.map((error) => (early.includes(error) && !isLate ? { ...error, reason: 'Progressing' } : error));
}

function keysOfObjects(problems: readonly ObjectProblem[]): Set<string> {
  return new Set(problems.map(({ object }) => objectKey(object)));
}
