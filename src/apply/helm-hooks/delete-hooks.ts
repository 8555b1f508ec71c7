import { randomUUID } from 'node:crypto';
import type { HookRun } from '../../api/inventory.js';
import { sameEntry } from '../../api/set.js';
import type { PruneHold } from '../../controllers/binding/status.js';
import { objectKey } from '../../inventory/objects.js';
import type { PrunePlan } from '../prune/plan.js';
import { departingReleases } from '../../inventory/releases.js';
import { removeTemporary } from './hook-runner.js';
import { advance } from './releases.js';
import type { ApplyContext } from '../context.js';

/**
 * Runs the pre-delete hooks of the charts that are leaving. Such a hook may take the add-on down, so it runs only if
 * some of the chart's objects are to go, and no set wants any of them: after a rename it does not.
 */
export async function beforeDeletion(
  visit: ApplyContext,
  { doomed, spared }: PrunePlan,
): Promise<PruneHold | undefined> {
  const doomedKeys = new Set(doomed.map(objectKey));
  for (const release of departingReleases(visit.store.inventory)) {
    const { objects, run, deleteHooks } = release;
    const isBegun = run?.event === 'delete';
    const isWanted = objects.some((key) => spared.has(key));
    const leftover = run && !isBegun && !isWanted ? holdOf(await removeTemporary(visit, run)) : undefined;
    if (leftover) return leftover;
    if (isWanted || !(isBegun || objects.some((key) => doomedKeys.has(key)))) {
      await forgetReleases(visit, [release]);
    } else if (!isBegun || run.phase === 'pre') {
      const first: HookRun = { id: randomUUID().slice(0, 8), event: 'delete', phase: 'pre', done: 0 };
      const hold = holdOf(await advance(visit, { ...release, digest: undefined }, isBegun ? run : first, deleteHooks));
      if (hold) return hold;
    }
  }
  return undefined;
}

export async function afterDeletion(visit: ApplyContext): Promise<PruneHold | undefined> {
  for (const release of departingReleases(visit.store.inventory)) {
    const hold = release.run && holdOf(await advance(visit, release, release.run, release.deleteHooks));
    if (hold) return hold;
    await forgetReleases(visit, [release]);
  }
  return undefined;
}

export async function forgetReleases(
  { store }: ApplyContext,
  gone = departingReleases(store.inventory),
): Promise<void> {
  if (!store.inventory || gone.length === 0) return;
  const releases = store.inventory.releases?.filter(
    ({ entry }) => !gone.some((other) => sameEntry(entry, other.entry)),
  );
  await store.save({ ...store.inventory, releases: releases?.length ? releases : undefined });
}

function holdOf(problem: { reason: string; message: string } | undefined): PruneHold | undefined {
  return problem && { reason: problem.reason === 'HookFailed' ? 'PruneFailed' : 'Pruning', message: problem.message };
}
