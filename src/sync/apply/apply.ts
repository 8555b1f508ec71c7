// Step 3 of a sync: writes the objects that plan.ts has chosen, and runs the charts' hooks.
import { timestamp } from '../../api/conditions.js';
import type { Inventory } from '../../api/inventory.js';
import { isFailure } from '../../api/reasons.js';
import { inPresentForm } from '../../charts/hooks/namesakes.js';
import { advanceReleases, observeReleases, waitForEarlierHooks } from '../../charts/hooks/phases.js';
import {
  desiredRelease,
  desiredReleases,
  isNewRelease,
  withFailedAttempts,
  type DesiredRelease,
} from '../../charts/release/releases.js';
import { hasLaterClaim, NO_PEERS, type PeerInventories } from '../../inventory/claims.js';
import { commitInventory } from '../../inventory/commit.js';
import { diffInventory, droppedObjects, type Delta, type DesiredState } from '../../inventory/delta.js';
import { isGoingBack, withLeftObjects } from '../../inventory/left-objects.js';
import { objectKey, type ObjectProblem } from '../../inventory/objects.js';
import { isCustomResource, restsOn } from '../../inventory/stages.js';
import type { InventoryStore } from '../../inventory/store.js';
import type { Wait } from '../../runtime/reconcile.js';
import { deleteCommand } from '../../workload/commands.js';
import type { ApplyContext } from '../../workload/context.js';
import { findFinishedJobs } from '../../workload/finished-jobs.js';
import { isRefused, summarizeErrors } from '../../workload/refusals.js';
import { checkRoles } from '../gates/roles.js';
import type { ClusterTarget } from '../target.js';
import { awaitsOwnWebhook, findAdmissionSteps, isDeniedByOwnWebhook } from './admission.js';
import { DryRunWriter } from './dry-run.js';
import { cannotGoBack, reconsiderLeftObjects } from './going-back.js';
import { ObjectWriter } from './object-writer.js';
import { planWrites, type ObservedState, type WritePlan } from './plan.js';
import { StagedWrites } from './staged-writes.js';
import { storeValuesInUse, withValuesToWrite } from './values-in-use.js';

export interface ApplyResult {
  /** Why the set is not applied in full. */
  problem?: Wait;
  /** The objects that are the cause of the problem. */
  failures: ObjectProblem[];
}

/** How one round of planning and writing ended. */
type ApplyRound =
  | { state: 'ended'; result: ApplyResult }
  /** A phase of hooks has finished, so there is more to plan. */
  | { state: 'hooksAdvanced' };

/** What the work under the cluster's lock leaves to do. A `planned` round is executed once the lock is free. */
type LockedRound = ApplyRound | { state: 'planned'; plan: WritePlan };

const NOTHING_OBSERVED: ObservedState = { peers: NO_PEERS, releases: [], finishedJobs: new Map() };

/**
 * Brings the desired objects to the cluster: observe, plan, write ahead, execute. The inventory stays true wherever
 * that is cut off. A chart with hooks takes a round for each phase. What was done is in `target.changes`.
 */
export async function applySet(
  target: ClusterTarget,
  desired: DesiredState,
  findClosedGate: () => Promise<Wait | undefined>,
): Promise<ApplyResult> {
  await reconsiderLeftObjects(target, desired);
  for (;;) {
    const round = await runRound(target, desired, findClosedGate);
    if (round.state !== 'ended') continue;
    const { inventory } = target.store;
    const hasFailed = isFailure(round.result.problem?.reason ?? '');
    if (hasFailed && inventory?.releases?.some(({ render }) => render?.attempt)) {
      await target.store.save(withFailedAttempts(inventory));
    }
    return round.result;
  }
}

/** The result of an apply that stopped before it came to any object. */
export function notApplied(problem: Wait | undefined): ApplyResult {
  return { problem, failures: [] };
}

async function runRound(
  target: ClusterTarget,
  desired: DesiredState,
  findClosedGate: () => Promise<Wait | undefined>,
): Promise<ApplyRound> {
  const delta = diffInventory(target.store.inventory, withPresentForms(desired, target.store.inventory));
  const releases = desiredReleases(delta);
  const hasWrites = delta.toApply.length > 0 || releases.some((release) => isNewRelease(delta.base, release));

  const gateWait = hasWrites || startsPrune(delta) ? await findClosedGate() : undefined;
  if (gateWait) {
    await giveUpDroppedClaims(target.store, delta);
    return stoppedBy(gateWait);
  }

  const hookWait = await waitForEarlierHooks(target, delta.base, releases);
  if (hookWait) return stoppedBy(hookWait);

  if (hasWrites) await storeValuesInUse(target);

  // With nothing to write and no claim behind another set's, the other sets do not matter.
  const dependsOnPeers = hasWrites || delta.base.objects.some(hasLaterClaim);
  if (!dependsOnPeers) return execute(target, planWrites(delta, releases, NOTHING_OBSERVED));

  // Planning and the write-ahead take the cluster's lock, so that two sets never claim one object at once.
  const round = await target.state.withClusterLock(() => planUnderLock(target, delta, releases));
  return round.state === 'planned' ? execute(target, round.plan) : round;
}

function withPresentForms(desired: DesiredState, inventory: Inventory | undefined): DesiredState {
  if (!desired.objects.some(({ forms }) => forms)) return desired;
  const releases = desired.releases.map((release) => desiredRelease(release, desired.objects));
  return { ...desired, objects: desired.objects.map((object) => inPresentForm(object, inventory, releases)) };
}

function stoppedBy(problem: Wait): ApplyRound {
  return { state: 'ended', result: notApplied(problem) };
}

/** Whether an object has left the set whose prune has yet to pass the guards. */
function startsPrune({ desired, base }: Delta): boolean {
  return desired.strategy === 'Reconcile' && droppedObjects(base).some((object) => !object.awaitsWorkload);
}

/** A set gives up its claims on dropped objects even while it waits at a gate. Otherwise two sets can deadlock. */
async function giveUpDroppedClaims(store: InventoryStore, { base }: Delta): Promise<void> {
  if (store.inventory && !store.inventory.released) await store.save(base);
}

/** Reads the other sets' inventories, plans the writes, and stores the write-ahead inventory with this set's claims. */
async function planUnderLock(target: ClusterTarget, delta: Delta, releases: DesiredRelease[]): Promise<LockedRound> {
  const { store } = target;
  const peers = await store.readPeers();
  const roleTaken = await checkRoles(target, delta.desired, peers);
  if (roleTaken) return stoppedBy(roleTaken);

  const toApply = await withValuesToWrite(target, delta, peers);
  const observed = await observe(target, delta, releases, peers);
  const plan = planWrites({ ...delta, toApply }, releases, observed);

  const tooLarge = store.checkSize(plan.writeAhead);
  if (tooLarge) return stoppedBy(tooLarge);
  // With no object to write, the commit is what stores the claims, so it needs the lock.
  if (plan.toWrite.length === 0) return execute(target, plan);

  await store.save(plan.writeAhead);
  // A shared object is written under the lock too. Afterwards its owner may upgrade it, and a late write would undo
  // that.
  if (writesSharedObject(plan)) return execute(target, plan);
  return { state: 'planned', plan };
}

async function observe(
  target: ClusterTarget,
  { base, toApply }: Delta,
  desired: DesiredRelease[],
  peers: PeerInventories,
): Promise<ObservedState> {
  const releases = await observeReleases(target, base, desired, peers);
  const finishedJobs = await findFinishedJobs(target.connection, toApply, base, peers.inventories);
  return { peers, releases, finishedJobs };
}

function writesSharedObject({ writeAhead, toWrite }: WritePlan): boolean {
  const shared = new Set(writeAhead.objects.filter(hasLaterClaim).map(objectKey));
  return toWrite.some((object) => shared.has(objectKey(object)));
}

/** Writes the planned objects, commits the inventory, and runs the hooks that are due. */
async function execute(context: ApplyContext, plan: WritePlan): Promise<ApplyRound> {
  const writes = await writeObjects(context, plan);
  const errors = excuseMissingKinds(context, plan.delta, writes.errors);
  await commit(context, plan, writes, errors);

  const failures = [...errors, ...plan.conflicts];
  const writeProblem = summarizeErrors(errors.map((error) => withWebhookInMind(error, plan.delta)));
  if (errors.some(isRefused)) return { state: 'ended', result: { problem: writeProblem, failures } };

  const hooks = await advanceReleases(context, uncontestedReleases(plan));
  if (hooks.advanced) return { state: 'hooksAdvanced' };

  const hookProblem: Wait | undefined = hooks.problem && { ...hooks.problem, retry: 'soon' };
  const problem = writeProblem ?? hookProblem ?? summarizeErrors(plan.conflicts);
  return { state: 'ended', result: { problem, failures } };
}

async function writeObjects(context: ApplyContext, { delta, toWrite, dryRunFirst }: WritePlan): Promise<StagedWrites> {
  const { desired } = delta;
  const { dryRun, changes } = context;
  const writer = dryRun ? new DryRunWriter(context, desired, toWrite) : new ObjectWriter(context, desired.strategy);
  const writes = new StagedWrites(writer, changes, {
    isLeft: (error) => cannotGoBack(context, delta, error),
    admissionSteps: (error, unwritten) => findAdmissionSteps(context, error, unwritten),
    awaitsWorkloads: (error, unwritten) => awaitsOwnWebhook(error, desired, unwritten),
  });
  if (isGoingBack(delta)) await writes.restore(toWrite);
  else if (dryRunFirst) await writes.update(toWrite);
  else await writes.install(toWrite);

  for (const { object, message } of dryRun ? writes.left : []) {
    changes.push({ action: 'keep', object, note: `it cannot go back, and is left as it is: ${message}` });
  }
  return writes;
}

/**
 * The set's own webhook may admit an object once its new Pods run, so that is retried soon. A webhook that has left the
 * set is pruned only after the objects that it keeps back, so the message says how to end that.
 */
function withWebhookInMind(error: ObjectProblem, { desired, base }: Delta): ObjectProblem {
  if (isDeniedByOwnWebhook(error, desired)) return { ...error, retry: 'soon' };
  const dropped = droppedObjects(base).find(({ kind }) => kind.endsWith('WebhookConfiguration'));
  if (!dropped || !/admission webhook|failed calling webhook/.test(error.message)) return error;
  const advice = `If that webhook is one that has left the set, run: ${deleteCommand(dropped)}`;
  return { ...error, message: `${error.message}. ${advice}` };
}

/**
 * A missing kind is no failure until `healthTimeout` if the set may be about to bring it. Its CRD can be listed before
 * every API server takes objects of it, and in a first install an operator may have yet to create its CRDs.
 */
function excuseMissingKinds(
  { cache, policy }: ApplyContext,
  { desired, base }: Delta,
  errors: ObjectProblem[],
): ObjectProblem[] {
  const mayInstallOperator = base.revision === undefined && desired.objects.some(({ kind }) => kind === 'Deployment');
  const mayGetItsKind = ({ isKindMissing = false, object }: ObjectProblem): boolean => {
    if (object.plural === undefined) return mayInstallOperator && isCustomResource(object);
    return isKindMissing && desired.objects.some((crd) => crd.defines && restsOn(object, crd));
  };
  const excused = errors.filter(mayGetItsKind);
  const isLate = cache.waited('establish', [...keysOfObjects(excused)]) > policy.healthTimeoutMs;
  if (isLate) return errors;
  return errors.map((error) => (excused.includes(error) ? { ...error, reason: 'Progressing' } : error));
}

/** Stores the inventory with the results of the writes. */
async function commit(
  { store, cache }: ApplyContext,
  { delta, writeAhead, ran }: WritePlan,
  writes: StagedWrites,
  errors: readonly ObjectProblem[],
): Promise<void> {
  const claimed = withLeftObjects(withoutDoubtfulClaims(writeAhead, errors), writes.left);
  const applied = new Map([...ran, ...writes.applied]);
  await store.save(commitInventory(delta, claimed, applied, timestamp(new Date(cache.now()))));
}

/**
 * Drops each new claim on an object of unknown owner. It would tie with the owner's, once that inventory is restored.
 */
function withoutDoubtfulClaims(inventory: Inventory, errors: readonly ObjectProblem[]): Inventory {
  const ownerUnknown = keysOfObjects(errors.filter(({ reason }) => reason === 'RecordUnreadable'));
  const objects = inventory.objects.map((object) =>
    object.hash === undefined && ownerUnknown.has(objectKey(object)) ? { ...object, claim: undefined } : object,
  );
  return { ...inventory, objects };
}

/** The releases whose hooks may run. No hooks run for a chart of which another set owns a part. */
function uncontestedReleases({ releases, conflicts }: WritePlan): DesiredRelease[] {
  const contested = keysOfObjects(conflicts);
  return releases.filter((release) => !release.objects.some((object) => contested.has(objectKey(object))));
}

function keysOfObjects(problems: readonly ObjectProblem[]): Set<string> {
  return new Set(problems.map(({ object }) => objectKey(object)));
}
