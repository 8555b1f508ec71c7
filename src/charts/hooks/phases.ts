// Moves a chart's release through its phases: the pre hooks, then its objects, which the sync writes, then the post hooks.
import { randomUUID } from 'node:crypto';
import type { Hook, HookRun, Inventory, InventoryRelease } from '../../api/inventory.js';
import type { Problem } from '../../api/reasons.js';
import { sameEntry } from '../../api/set.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { hasMoved } from '../../inventory/delta.js';
import { byObjectKey, objectKey } from '../../inventory/objects.js';
import { isAppliedBy } from '../../kube/managed-fields.js';
import { readLive, type ApplyContext } from '../../workload/context.js';
import { anyRemains } from '../../workload/finished-jobs.js';
import { recordJobOutcomes } from '../../workload/job-outcomes.js';
import { hasVersion, readHelmRelease } from '../release/helm-storage.js';
import {
  hooksFor,
  hooksWouldReplaceValues,
  isInstalled,
  isNewRelease,
  releaseOf,
  removedReleases,
  waitsForHooks,
  withRelease,
  type DesiredRelease,
  type ObservedRelease,
  type PriorRelease,
} from '../release/releases.js';
import { findUnwrittenForms } from './namesakes.js';
import { removeTemporary, runPhase, waitForStarted } from './runner.js';
import { isProcess } from './states.js';
import { awaitsWebhookServer, waitForWebhookServer } from './webhooks.js';

const SAMPLED_OBJECTS = 3;

/**
 * Why the releases may not be changed yet: a hook that an earlier change to one of them started is still running. A
 * change that has no hooks, as under `hooks: Skip`, leaves it running and goes ahead.
 */
export async function waitForEarlierHooks(
  context: ApplyContext,
  base: Inventory,
  releases: readonly DesiredRelease[],
): Promise<Problem | undefined> {
  for (const desired of releases.filter((release) => release.hooks.length > 0 && isNewRelease(base, release))) {
    const { run } = releaseOf(base, desired.entry) ?? {};
    const problem = run && (await waitForStarted(context, run));
    if (problem) return problem;
  }
  return undefined;
}

/** What the cluster has of each release that is new to the set, so that it is known whether to install or to upgrade. */
export async function observeReleases(
  context: ApplyContext,
  base: Inventory,
  releases: readonly DesiredRelease[],
  peers: PeerInventories,
): Promise<ObservedRelease[]> {
  const observed: ObservedRelease[] = [];
  for (const desired of releases) {
    // While the set had orphaned the release, someone may have removed it.
    const wasOrphaned = releaseOf(base, desired.entry)?.digest && context.store.inventory?.released;
    if (!isNewRelease(base, desired) && !wasOrphaned) continue;
    const skipsHooks = !wasOrphaned && hooksWouldReplaceValues(releaseOf(base, desired.entry), desired);
    const prior = skipsHooks ? 'same' : await findPriorRelease(context, base, desired, peers);
    observed.push({ desired, prior, runId: newRunId() });
  }
  return observed;
}

/** Asks the inventories, then the cluster's objects, then Helm's own storage, and stops at the first that knows. */
async function findPriorRelease(
  context: ApplyContext,
  base: Inventory,
  desired: DesiredRelease,
  peers: PeerInventories,
): Promise<PriorRelease> {
  const inInventories = await priorInInventories(context, base, desired, peers);
  if (inInventories) return inInventories;
  const inObjects = await priorInObjects(context, base, desired);
  if (inObjects) return inObjects;
  return priorInHelm(context, desired);
}

/** A release in an inventory counts if it is the set's current one, or if one of its objects is still in the cluster. */
async function priorInInventories(
  { connection, store }: ApplyContext,
  base: Inventory,
  desired: DesiredRelease,
  peers: PeerInventories,
): Promise<PriorRelease | undefined> {
  const keys = new Set(desired.objects.filter(waitsForHooks).map(objectKey));
  let prior: PriorRelease | undefined;
  for (const inventory of [base, ...peers.inventories]) {
    const isOwn = inventory === base && !store.inventory?.released;
    const ownDigest = isOwn ? releaseOf(base, desired.entry)?.digest : undefined;
    for (const { digest, objects, run } of releasesInstalledIn(inventory, desired.namespace)) {
      const shared = new Set(objects.filter((key) => keys.has(key)));
      const recorded = inventory.objects.filter((object) => shared.has(objectKey(object)));
      const isCurrent = Boolean(ownDigest) && digest === ownDigest;
      if (!isCurrent && !(await anyRemains(connection, recorded))) continue;
      // An upgrade that got past its first hooks has written objects, so going back is an upgrade too.
      if (digest === desired.digest && run?.phase !== 'post') return 'same';
      prior = 'other';
    }
  }
  return prior;
}

function releasesInstalledIn({ releases = [] }: Inventory, namespace: string): InventoryRelease[] {
  return releases.filter((release) => isInstalled(release) && !hasMoved(release, namespace));
}

/** If the set has written objects that its inventory does not list, the inventory was lost, and the hooks have run. */
async function priorInObjects(
  { connection, policy }: ApplyContext,
  base: Inventory,
  { objects, hooks }: DesiredRelease,
): Promise<PriorRelease | undefined> {
  if (hooks.length === 0) return undefined;
  const recorded = byObjectKey(base.objects);
  const unlisted = objects.filter((object) => waitsForHooks(object) && !recorded.has(objectKey(object)));
  for (const object of unlisted.slice(0, SAMPLED_OBJECTS)) {
    const live = await readLive(connection, object, { metadata: 'object' });
    if (live && isAppliedBy(live.metadata, policy.manager)) return 'same';
  }
  return undefined;
}

async function priorInHelm({ connection, changes }: ApplyContext, desired: DesiredRelease): Promise<PriorRelease> {
  const deployed = await readHelmRelease(connection.client, desired);
  if (!deployed) return 'nothing';
  const { namespace, name } = desired;
  changes.push({ action: 'takeOver', object: { apiVersion: '', kind: 'Helm release', namespace, name } });
  const idOf = (object: { kind: string; name: string }): string => `${object.kind}/${object.name}`;
  const rendered = new Set([...desired.objects, ...desired.hooks].map(idOf));
  const note = `the Helm release ${name} has it, and the set does not render it. If it is still needed, give the set the release's values. It stays either way`;
  for (const object of deployed.objects.filter((candidate) => !rendered.has(idOf(candidate))))
    changes.push({ action: 'keep', object: { apiVersion: '', kind: object.kind, name: object.name }, note });
  return hasVersion(deployed, desired.version) ? 'same' : 'other';
}

/** Runs the hooks that are due. `advanced` says that there is more to write or to record, as when a phase has ended. */
export async function advanceReleases(
  context: ApplyContext,
  releases: readonly DesiredRelease[],
): Promise<{ advanced: boolean; problem?: Problem }> {
  const problems: Problem[] = [];
  let advanced = false;
  for (const desired of releases) {
    const release = releaseOf(context.store.inventory, desired.entry);
    if (!release?.run || !hasItsObjects(context, desired, release.run)) continue;
    const problem = await advanceRelease(context, release, release.run, desired);
    const hasFormToWrite = findUnwrittenForms(context.store.inventory, desired).some(({ isUntried }) => isUntried);
    if (!problem || hasFormToWrite) advanced = true;
    else problems.push(problem);
  }
  return { advanced, problem: problems.find(({ reason }) => reason === 'HookFailed') ?? problems[0] };
}

/** Takes the next step of an install, an upgrade or a rollback. Resolves to what it waits for, if anything. */
function advanceRelease(
  context: ApplyContext,
  release: InventoryRelease,
  run: HookRun,
  desired: DesiredRelease,
): Promise<Problem | undefined> {
  if (awaitsWebhookServer(desired, run)) {
    return waitForWebhookServer(context, desired, run, (next) => saveRelease(context, { ...release, run: next }));
  }
  const isUnwritten = (hook: Hook): boolean => {
    const { hash } = desired.hooks.find((other) => other === hook) ?? {};
    return findUnwrittenForms(context.store.inventory, desired).some((form) => form.hash === hash);
  };
  return advancePhase(context, release, run, desired.hooks, isUnwritten);
}

async function saveRelease({ store }: ApplyContext, release: InventoryRelease): Promise<void> {
  if (store.inventory) await store.save(withRelease(store.inventory, release));
}

/** Runs one phase, and once it has ended moves the release on to the next or finishes it. */
async function advancePhase(
  context: ApplyContext,
  release: InventoryRelease,
  run: HookRun,
  hooks: readonly Hook[],
  isUnwritten?: (hook: Hook) => boolean,
): Promise<Problem | undefined> {
  const save = (changed: InventoryRelease): Promise<void> => saveRelease(context, changed);
  const problem = await runPhase(context, run, hooks, (next) => save({ ...release, run: next }), isUnwritten);
  if (problem) return problem;
  if (hooksFor(hooks, run).some(isProcess)) await recordJobOutcomes(context, release.objects);
  const { id, event, digest } = run;
  if (run.phase === 'pre') await save({ ...release, run: { id, event, digest, phase: 'post', done: 0 } });
  else if (event === 'delete') await forgetReleases(context, [release]);
  else await save({ ...release, digest, run: undefined });
  return undefined;
}

/** Pre hooks need the chart's CRDs and Namespace, and post hooks all of its objects. */
function hasItsObjects({ store }: ApplyContext, { objects }: DesiredRelease, { phase }: HookRun): boolean {
  const recorded = byObjectKey(store.inventory?.objects ?? []);
  return objects.every((object) => {
    const known = recorded.get(objectKey(object));
    return (phase === 'pre' && waitsForHooks(object)) || (known !== undefined && known.pending === undefined);
  });
}

/** By `objectKey`: what a prune is to delete, and what it spares because a set wants it or a user has protected it. */
export interface PrunedKeys {
  toDelete: ReadonlySet<string>;
  spared: ReadonlySet<string>;
}

/**
 * Runs the pre-delete hooks of the charts that have left the set. Such a hook may take the add-on down, so it runs only
 * if some of the chart's objects are to be deleted and no set wants any of them. After a rename it does not run.
 */
export async function runPreDeleteHooks(context: ApplyContext, pruned: PrunedKeys): Promise<Problem | undefined> {
  for (const release of removedReleases(context.store.inventory)) {
    const problem = await beginUninstall(context, release, pruned);
    if (problem) return problem;
  }
  return undefined;
}

async function beginUninstall(
  context: ApplyContext,
  release: InventoryRelease,
  { toDelete, spared }: PrunedKeys,
): Promise<Problem | undefined> {
  const { objects, run, deleteHooks } = release;
  const runPreDelete = (deleteRun: HookRun): Promise<Problem | undefined> =>
    advancePhase(context, { ...release, digest: undefined }, deleteRun, deleteHooks);
  const isWanted = objects.some((key) => spared.has(key));
  if (isWanted) {
    await forgetReleases(context, [release]);
    return undefined;
  }
  if (run?.event === 'delete') return run.phase === 'pre' ? runPreDelete(run) : undefined;

  const unfinished = run && (await endRun(context, run));
  if (unfinished) return unfinished;
  const losesObjects = objects.some((key) => toDelete.has(key));
  if (!losesObjects) {
    await forgetReleases(context, [release]);
    return undefined;
  }
  return runPreDelete({ id: newRunId(), event: 'delete', phase: 'pre', done: 0 });
}

function newRunId(): string {
  return randomUUID().slice(0, 8);
}

export async function runPostDeleteHooks(context: ApplyContext): Promise<Problem | undefined> {
  for (const release of removedReleases(context.store.inventory)) {
    const problem = release.run && (await advancePhase(context, release, release.run, release.deleteHooks));
    if (problem) return problem;
  }
  await forgetReleases(context);
  return undefined;
}

/** Clears away an install or an upgrade whose chart has left the set. */
async function endRun(context: ApplyContext, run: HookRun): Promise<Problem | undefined> {
  return (await waitForStarted(context, run)) ?? removeTemporary(context, run);
}

export async function forgetReleases({ store }: ApplyContext, gone = removedReleases(store.inventory)): Promise<void> {
  if (!store.inventory || gone.length === 0) return;
  const releases = store.inventory.releases?.filter(
    ({ entry }) => !gone.some((other) => sameEntry(entry, other.entry)),
  );
  await store.save({ ...store.inventory, releases: releases?.length ? releases : undefined });
}
