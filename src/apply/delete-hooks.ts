import { randomUUID } from 'node:crypto';
import type { HookRun } from '../api/record.js';
import { sameEntry } from '../api/set.js';
import type { PruneHold } from '../plan/binding-status.js';
import { objectKey } from '../plan/placement.js';
import type { Fates } from '../plan/prune-fates.js';
import { departingReleases } from '../plan/releases.js';
import { removeTemporary } from './hook-runner.js';
import { advance } from './releases.js';
import type { Visit } from './visit.js';

/**
 * Runs the pre-delete hooks of the charts that are leaving. Such a hook may take the add-on down, so it runs only if
 * some of the chart's objects are to go, and no set wants any of them: after a rename it does not.
 */
export async function beforeDeletion(visit: Visit, { doomed, spared }: Fates): Promise<PruneHold | undefined> {
  const doomedKeys = new Set(doomed.map(objectKey));
  for (const release of departingReleases(visit.store.record)) {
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

export async function afterDeletion(visit: Visit): Promise<PruneHold | undefined> {
  for (const release of departingReleases(visit.store.record)) {
    const hold = release.run && holdOf(await advance(visit, release, release.run, release.deleteHooks));
    if (hold) return hold;
    await forgetReleases(visit, [release]);
  }
  return undefined;
}

export async function forgetReleases({ store }: Visit, gone = departingReleases(store.record)): Promise<void> {
  if (!store.record || gone.length === 0) return;
  const releases = store.record.releases?.filter(({ entry }) => !gone.some((other) => sameEntry(entry, other.entry)));
  await store.save({ ...store.record, releases: releases?.length ? releases : undefined });
}

function holdOf(problem: { reason: string; message: string } | undefined): PruneHold | undefined {
  return problem && { reason: problem.reason === 'HookFailed' ? 'PruneFailed' : 'Pruning', message: problem.message };
}
