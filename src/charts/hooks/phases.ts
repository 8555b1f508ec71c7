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
import { deployedByHelm } from '../release/helm-storage.js';
import {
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
import { removeTemporary, runPhase, waitForStarted } from './runner.js';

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
    const prior =
      !wasOrphaned && hooksWouldReplaceValues(releaseOf(base, desired.entry), desired)
        ? 'same'
        : ((await priorInInventories(context, base, desired, peers)) ??
          (await priorInObjects(context, base, desired)) ??
          (await priorInHelm(context, desired)));
    observed.push({ desired, prior, runId: randomUUID().slice(0, 8) });
  }
  return observed;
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
    const ownDigest = inventory === base && !store.inventory?.released && releaseOf(base, desired.entry)?.digest;
    const installed = inventory.releases?.filter((one) => isInstalled(one) && !hasMoved(one, desired.namespace));
    for (const { digest, objects, run } of installed ?? []) {
      const shared = new Set(objects.filter((key) => keys.has(key)));
      const recorded = inventory.objects.filter((object) => shared.has(objectKey(object)));
      if (!(ownDigest && digest === ownDigest) && !(await anyRemains(connection, recorded))) continue;
      // An upgrade that got past its first hooks has written objects, so going back is an upgrade too.
      if (digest === desired.digest && run?.phase !== 'post') return 'same';
      prior = 'other';
    }
  }
  return prior;
}

/** Objects that the set has written and no inventory lists show that it has lost its records. Their hooks have run. */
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
  const deployed = await deployedByHelm(connection.client, desired);
  if (!deployed) return 'nothing';
  const { namespace, name } = desired;
  changes.push({ action: 'takeOver', object: { apiVersion: '', kind: 'Helm release', namespace, name } });
  const rendered = new Set([...desired.objects, ...desired.hooks].map((one) => `${one.kind}/${one.name}`));
  const note = `the Helm release ${name} has it, and the set does not render it. If it is still needed, give the set the release's values. It stays either way`;
  for (const object of deployed.objects.filter((one) => !rendered.has(`${one.kind}/${one.name}`)))
    changes.push({ action: 'keep', object: { ...object, apiVersion: '' }, note });
  return deployed.version?.replace(/^v/, '') === desired.version.replace(/^v/, '') ? 'same' : 'other';
}

/** Runs the hooks that are due. `advanced`: a phase has ended, so there is more to write or to record. */
export async function advanceReleases(
  context: ApplyContext,
  releases: readonly DesiredRelease[],
): Promise<{ advanced: boolean; problem?: Problem }> {
  const problems: Problem[] = [];
  let advanced = false;
  for (const desired of releases) {
    const release = releaseOf(context.store.inventory, desired.entry);
    if (!release?.run || !hasItsObjects(context, desired, release.run)) continue;
    const problem = await advance(context, release, release.run, desired.hooks);
    if (problem) problems.push(problem);
    else advanced = true;
  }
  return { advanced, problem: problems.find(({ reason }) => reason === 'HookFailed') ?? problems[0] };
}

/** Runs one phase, and once it has ended moves the release on to the next or finishes it. */
export async function advance(
  context: ApplyContext,
  release: InventoryRelease,
  run: HookRun,
  hooks: readonly Hook[],
): Promise<Problem | undefined> {
  const { store } = context;
  const save = async (changed: InventoryRelease): Promise<void> =>
    store.inventory && store.save(withRelease(store.inventory, changed));
  const problem = await runPhase(context, run, hooks, (next) => save({ ...release, run: next }));
  if (problem) return problem;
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
export async function runPreDeleteHooks(
  context: ApplyContext,
  { toDelete, spared }: PrunedKeys,
): Promise<Problem | undefined> {
  for (const release of removedReleases(context.store.inventory)) {
    const { objects, run, deleteHooks } = release;
    const isBegun = run?.event === 'delete';
    const isWanted = objects.some((key) => spared.has(key));
    const leftover = run && !isBegun && !isWanted ? await endRun(context, run) : undefined;
    if (leftover) return leftover;
    if (isWanted || !(isBegun || objects.some((key) => toDelete.has(key)))) {
      await forgetReleases(context, [release]);
    } else if (!isBegun || run.phase === 'pre') {
      const first: HookRun = { id: randomUUID().slice(0, 8), event: 'delete', phase: 'pre', done: 0 };
      const problem = await advance(context, { ...release, digest: undefined }, isBegun ? run : first, deleteHooks);
      if (problem) return problem;
    }
  }
  return undefined;
}

export async function runPostDeleteHooks(context: ApplyContext): Promise<Problem | undefined> {
  for (const release of removedReleases(context.store.inventory)) {
    const problem = release.run && (await advance(context, release, release.run, release.deleteHooks));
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
