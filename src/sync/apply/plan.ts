// Step 2 of a sync: decides what is written. It reads nothing, so `outfitter diff` gets the same answers.
import type { Inventory } from '../../api/inventory.js';
import { inPresentForm } from '../../charts/hooks/namesakes.js';
import {
  beginRelease,
  keysWaitingForHooks,
  releaseOf,
  withRelease,
  withRender,
  type DesiredRelease,
  type ObservedRelease,
} from '../../charts/release/releases.js';
import { claimObjects, type Claimed, type PeerInventories } from '../../inventory/claims.js';
import type { Applied } from '../../inventory/commit.js';
import type { Delta } from '../../inventory/delta.js';
import { objectKey } from '../../inventory/objects.js';

/** What must be read from the cluster, beside the set's own inventory, before its writes can be planned. */
export interface ObservedState {
  peers: PeerInventories;
  releases: ObservedRelease[];
  /** The Jobs that have run and must not run again, by `objectKey`. */
  finishedJobs: ReadonlyMap<string, Applied>;
}

export interface WritePlan extends Claimed {
  releases: DesiredRelease[];
  /** Every object is tried with a dry run before any is written. */
  dryRunFirst: boolean;
}

/** Decides which objects are written now, and what the inventory must say before they are. */
export function planWrites(delta: Delta, releases: DesiredRelease[], observed: ObservedState): WritePlan {
  const { peers, finishedJobs } = observed;
  const begun = beginReleases(delta, observed);
  const base = recordRenders(begun, delta.base, releases);
  const toApply = delta.toApply.map((object) => inPresentForm(object, base, releases));
  const claimed = claimObjects({ ...delta, base, toApply }, peers, finishedJobs);

  const waitingForHooks = keysWaitingForHooks(base, releases);
  const toWrite = claimed.toWrite.filter((object) => object.isHooksTurn || !waitingForHooks.has(objectKey(object)));

  const isUpdate =
    base.objects.some(({ hash }) => hash !== undefined) || toWrite.some((object) => peers.of(object).length > 0);
  // The write of a single object is its own check.
  const dryRunFirst = isUpdate && delta.desired.strategy === 'Reconcile' && toWrite.length > 1;
  return { ...claimed, toWrite, releases, dryRunFirst };
}

/** The delta's inventory, with the install, upgrade or rollback of each observed release begun. */
function beginReleases({ base, desired: { isRollback } }: Delta, { releases, peers }: ObservedState): Inventory {
  let inventory = base;
  for (const { desired, prior, runId } of releases) {
    const release = beginRelease(desired, releaseOf(base, desired.entry), prior, runId, isRollback);
    // Sets that share a chart share the run of its hooks, or each would delete the other's.
    const sharedRun = peers.inventories
      .map((peer) => releaseOf(peer, desired.entry)?.run)
      .find((run) => run?.digest === desired.digest);
    inventory = withRelease(inventory, release.run && sharedRun ? { ...release, run: sharedRun } : release);
  }
  return inventory;
}

/** Gives each release in `begun` its new render. `before` is the inventory in which no release had begun. */
function recordRenders(begun: Inventory, before: Inventory, releases: readonly DesiredRelease[]): Inventory {
  let inventory = begun;
  for (const desired of releases) {
    const release = releaseOf(inventory, desired.entry);
    if (release) inventory = withRelease(inventory, withRender(release, releaseOf(before, desired.entry), desired));
  }
  return inventory;
}
