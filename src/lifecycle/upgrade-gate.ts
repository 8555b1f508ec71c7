import { isUnhealthy } from '../api/binding.js';
import type { Inventory } from '../api/inventory.js';
import { isUpgrading, versionsOfControlPlane } from '../api/kubernetes-versions.js';
import { skipsUpgradeTo } from '../api/lifecycle.js';
import { newProblem } from '../api/reasons.js';
import { valueAt } from '../lib/json.js';
import type { ProviderObjects } from '../sources/data/provider-objects.js';
import type { Gate } from '../sync/gates/gates.js';

/** With `lifecycle.holdUpgrade`, a new revision waits while the control plane is upgrading: one change at a time. */
export function upgradeGate(providers: Pick<ProviderObjects, 'read'>): Gate {
  return async ({ set, cluster, binding, inventory, change, track }) => {
    if (change !== 'update' || !set.spec.lifecycle?.holdUpgrade) return undefined;
    // An update that has begun is finished, and the update of an unhealthy set may be what the upgrade is waiting for.
    if (hasUpdateBegun(inventory) || isUnhealthy(binding)) return undefined;
    const versions = versionsOfControlPlane(valueAt(await providers.read(cluster, 'controlPlane', track), 'object'));
    const target = cluster.spec?.topology?.version ?? versions.desired;
    if (!isUpgrading(versions) || skipsUpgradeTo(cluster, target)) return undefined;
    const { name, namespace } = cluster.metadata;
    const message = `The new revision waits while the control plane is upgraded from ${versions.running} to ${versions.desired}. To apply it now, run "outfitter holds release ${name} -n ${namespace}"`;
    return newProblem('WaitingForUpgrade', message);
  };
}

function hasUpdateBegun(inventory: Inventory | undefined): boolean {
  return inventory?.entries.some(({ applied }) => !applied) ?? false;
}
