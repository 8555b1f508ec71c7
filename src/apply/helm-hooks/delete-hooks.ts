import { randomUUID } from 'node:crypto';
import type { HookRun } from '../../api/inventory.js';
import type { Problem } from '../../api/reasons.js';
import { sameEntry } from '../../api/set.js';
import { objectKey } from '../../inventory/objects.js';
import { removedReleases } from '../../inventory/releases.js';
import type { ApplyContext } from '../context.js';
import type { PruneHold, PrunePlan } from '../prune/plan.js';
import { removeTemporary } from './hook-runner.js';
import { advance } from './releases.js';

/**
 * Runs the pre-delete hooks of the charts that have left the set. Such a hook may take the add-on down, so it runs only
 * if some of the chart's objects are to be deleted and no set wants any of them. After a rename it does not run.
 */
export async function runPreDeleteHooks(context: ApplyContext, plan: PrunePlan): Promise<PruneHold | undefined> {
  const toDelete = new Set(plan.delete.map(objectKey));
  for (const release of removedReleases(context.store.inventory)) {
    const { objects, run, deleteHooks } = release;
    const isBegun = run?.event === 'delete';
    const isWanted = objects.some((key) => plan.spared.has(key));
    const leftover = run && !isBegun && !isWanted ? holdOf(await removeTemporary(context, run)) : undefined;
    if (leftover) return leftover;
    if (isWanted || !(isBegun || objects.some((key) => toDelete.has(key)))) {
      await forgetReleases(context, [release]);
    } else if (!isBegun || run.phase === 'pre') {
      const first: HookRun = { id: randomUUID().slice(0, 8), event: 'delete', phase: 'pre', done: 0 };
      const hold = holdOf(
        await advance(context, { ...release, digest: undefined }, isBegun ? run : first, deleteHooks),
      );
      if (hold) return hold;
    }
  }
  return undefined;
}

export async function runPostDeleteHooks(context: ApplyContext): Promise<PruneHold | undefined> {
  for (const release of removedReleases(context.store.inventory)) {
    const hold = release.run && holdOf(await advance(context, release, release.run, release.deleteHooks));
    if (hold) return hold;
    await forgetReleases(context, [release]);
  }
  return undefined;
}

export async function forgetReleases({ store }: ApplyContext, gone = removedReleases(store.inventory)): Promise<void> {
  if (!store.inventory || gone.length === 0) return;
  const releases = store.inventory.releases?.filter(
    ({ entry }) => !gone.some((other) => sameEntry(entry, other.entry)),
  );
  await store.save({ ...store.inventory, releases: releases?.length ? releases : undefined });
}

function holdOf(problem: Problem | undefined): PruneHold | undefined {
  return problem && { reason: problem.reason === 'HookFailed' ? 'PruneFailed' : 'Pruning', message: problem.message };
}
