// The step of a sync that deals with drift, as the set's drift policy says.
import type { DriftPolicy } from '../../api/set.js';
import { hasLaterClaim } from '../../inventory/claims.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import type { InventoryStore } from '../../inventory/store.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { WatchView } from '../../workload/managed-watch.js';
import { storeValuesInUse } from '../apply/values-in-use.js';
import type { ClusterTarget } from '../target.js';
import { describeDrift, findDrift, repairDrift, type DriftedObject } from './repair.js';

export interface DriftResult {
  /** The drift that is still there, object by object. */
  drift: string[];
  /** Why the drift is still there, if it should have been repaired. */
  unrepaired?: Wait;
  /** The objects that could not be checked, each with the cause. */
  unchecked?: string[];
  /** The set has lost an object to another set, and must be planned again. */
  isOutranked?: boolean;
}

/**
 * Finds drift, and reports or repairs it as the policy says. Without a view, no drift is looked for. An object that
 * `isUnwanted` is not put back.
 */
export async function reconcileDrift(
  target: ClusterTarget,
  policy: DriftPolicy,
  view: WatchView | undefined,
  { isApplied, isUnwanted }: { isApplied: boolean; isUnwanted: (content: PlacedObject) => boolean },
): Promise<DriftResult> {
  const { store, state } = target;
  if (!view || policy === 'Ignore' || store.inventory?.strategy !== 'Reconcile') return { drift: [] };
  await storeValuesInUse(target, view);

  const findings = await findDrift(target, view, isApplied);
  const unchecked = describeDrift(findings.filter(({ drift }) => drift.kind === 'unknown'));
  const drifted = findings
    .filter(({ drift }) => drift.kind !== 'unknown')
    .map((object) => withoutUnwantedContent(object, isUnwanted));

  const involvesOtherSets = drifted.some(({ recorded, drift }) => hasLaterClaim(recorded) || drift.isShared);
  if (!involvesOtherSets) return { ...(await reportOrRepair(target, policy, drifted)), unchecked };

  return state.withClusterLock(async () => {
    const { ours, isOutranked } = await yieldToOwners(store, drifted);
    return { ...(await reportOrRepair(target, policy, ours)), unchecked, isOutranked };
  });
}

/** An object with no content is reported, and never put back. */
function withoutUnwantedContent(object: DriftedObject, isUnwanted: (content: PlacedObject) => boolean): DriftedObject {
  return object.lastApplied && isUnwanted(object.lastApplied) ? { ...object, lastApplied: undefined } : object;
}

/** Leaves out the shared objects that their owners have upgraded, since an owner's upgrade is no drift. */
async function yieldToOwners(
  store: InventoryStore,
  drifted: DriftedObject[],
): Promise<{ ours: DriftedObject[]; isOutranked: boolean }> {
  const peers = await store.readPeers();
  const lost = drifted.filter(({ recorded }) => peers.rival(recorded, recorded.hash ?? ''));

  // The loser of two equal claims takes a later one. Its next plan then has the Conflict.
  const lostByTie = lost.filter(({ recorded }) => !hasLaterClaim(recorded));
  const tiedKeys = new Set(lostByTie.map(({ recorded }) => objectKey(recorded)));
  await store.update((object) =>
    tiedKeys.has(objectKey(object)) ? { ...object, claim: peers.claimFor(object) } : object,
  );
  return { ours: drifted.filter((object) => !lost.includes(object)), isOutranked: tiedKeys.size > 0 };
}

async function reportOrRepair(
  target: ClusterTarget,
  policy: DriftPolicy,
  drifted: DriftedObject[],
): Promise<DriftResult> {
  if (policy !== 'Repair') return { drift: describeDrift(drifted) };
  const { remaining, wait } = await repairDrift(target, drifted);
  return { drift: describeDrift(remaining), unrepaired: wait };
}
