import type { DriftPolicy } from '../../api/set.js';
import { hasLaterClaim } from '../../inventory/claims.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { WatchView } from '../../workload/managed-watch.js';
import { storeValuesInUse } from '../apply/values-in-use.js';
import type { ClusterTarget } from '../target.js';
import { describeDrift, findDrift, repairDrift, type DriftedObject } from './repair.js';

export interface DriftResult {
  /** The drift that is still there, object by object. */
  drift: string[];
  /** Why it is still there, if it should have been repaired. */
  unrepaired?: Wait;
  /** The objects that could not be checked, each with the cause. */
  unchecked?: string[];
  /** The set has lost an object to another set, and must be planned again. */
  isOutranked?: boolean;
}

/** Finds drift, and reports or repairs it as the policy says. An object that `isUnwanted` is not put back. */
export async function reconcileDrift(
  target: ClusterTarget,
  policy: DriftPolicy,
  view: WatchView,
  { isApplied, isUnwanted }: { isApplied: boolean; isUnwanted: (content: PlacedObject) => boolean },
): Promise<DriftResult> {
  const { store, state } = target;
  if (policy === 'Ignore' || store.inventory?.strategy !== 'Reconcile') return { drift: [] };
  await storeValuesInUse(target, view);
  const found = await findDrift(target, view, isApplied);
  const drifted = found
    .filter(({ drift }) => drift.kind !== 'unknown')
    .map((object) =>
      object.lastApplied && isUnwanted(object.lastApplied) ? { ...object, lastApplied: undefined } : object,
    );
  const unchecked = describeDrift(found.filter(({ drift }) => drift.kind === 'unknown'));
  const handle = async (ours: DriftedObject[]): Promise<DriftResult> => {
    const { remaining, wait: hold } = policy === 'Repair' ? await repairDrift(target, ours) : { remaining: ours };
    return { drift: describeDrift(remaining), unrepaired: hold, unchecked };
  };
  if (!drifted.some(({ recorded, drift }) => hasLaterClaim(recorded) || drift.isShared)) return handle(drifted);
  // The owner of a shared object may have upgraded it. That is no drift.
  return state.withClusterLock(async () => {
    const peers = await store.readPeers();
    const lost = drifted.filter(({ recorded }) => peers.rival(recorded, recorded.hash ?? ''));
    // The loser of two equal claims takes a later one. Its next plan then has the Conflict.
    const tied = new Set(lost.flatMap(({ recorded }) => (hasLaterClaim(recorded) ? [] : objectKey(recorded))));
    await store.update((one) => (tied.has(objectKey(one)) ? { ...one, claim: peers.claimFor(one) } : one));
    return { ...(await handle(drifted.filter((one) => !lost.includes(one)))), isOutranked: tied.size > 0 };
  });
}
