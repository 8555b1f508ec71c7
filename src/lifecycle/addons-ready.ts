import { clusterConditions, type Cluster } from '../api/cluster.js';
import { buildConditions, findCondition, stampFor, type ConditionState } from '../api/conditions.js';
import { ADDONS_READY } from '../api/lifecycle.js';
import { relativeName } from '../api/object.js';
import { clusterPeersInput } from '../inventory/store.js';
import { conflictIfStale } from '../kube/conflicts.js';
import { pathOf } from '../kube/paths.js';
import { sameJson } from '../lib/json.js';
import { count, firstFew } from '../lib/text.js';
import type { Track } from '../runtime/dependencies.js';
import type { DependsOn } from '../sync/gates/depends-on.js';
import type { LifecycleCache } from './cache.js';
import type { LifecycleContext } from './context.js';

export interface AddonsReadyOptions extends Pick<LifecycleContext, 'client' | 'fleet' | 'clock'> {
  cache: LifecycleCache;
  dependsOn: DependsOn;
}

/**
 * Maintains the condition AddonsReady on a Cluster that lists it as an availability gate, and removes it from any
 * other.
 */
export async function reconcileAddonsReady(options: AddonsReadyOptions, cluster: Cluster, track: Track): Promise<void> {
  const { client, fleet, clock } = options;
  const isAsked = await isGated(options, cluster, track);
  if (isAsked === undefined) return;
  const state = isAsked ? await observeSets(options, cluster, track) : undefined;
  if (!changedStatus(cluster, state, clock())) return;
  // The cache has none of the other conditions, and a merge patch replaces the whole list.
  const fresh = await fleet.freshCluster(cluster.metadata);
  if (!fresh) return;
  const status = changedStatus(fresh, state, clock());
  if (!status) return;
  const path = `${pathOf({ apiVersion: fresh.apiVersion, plural: 'clusters' }, fresh.metadata)}/status`;
  await client.patchIfUnchanged(path, fresh, { status }).catch(conflictIfStale);
}

/**
 * The Cluster's status with AddonsReady in this state, or removed if there is no state. Undefined if that is no change.
 */
function changedStatus(cluster: Cluster, state: ConditionState | undefined, now: number): Cluster['status'] {
  const { conditions, statusWith } = clusterConditions(cluster);
  const own = state ? buildConditions(conditions, { [ADDONS_READY]: state }, stampFor(cluster, now)) : [];
  if (sameJson(own[0], findCondition(conditions, ADDONS_READY))) return undefined;
  return statusWith([...conditions.filter(({ type }) => type !== ADDONS_READY), ...own]);
}

/** A Cluster's own gates replace those of its ClusterClass. Undefined if the ClusterClass cannot be read. */
async function isGated({ cache }: AddonsReadyOptions, cluster: Cluster, track: Track): Promise<boolean | undefined> {
  const { availabilityGates, topology } = cluster.spec ?? {};
  const name = topology?.classRef?.name ?? topology?.class;
  const namespace = topology?.classRef?.namespace ?? topology?.classNamespace ?? cluster.metadata.namespace;
  const gates = availabilityGates ?? (name === undefined ? [] : await cache.gatesOfClass({ namespace, name }, track));
  return gates?.some(({ conditionType }) => conditionType === ADDONS_READY);
}

async function observeSets(
  { fleet, dependsOn }: AddonsReadyOptions,
  cluster: Cluster,
  track: Track,
): Promise<ConditionState> {
  track(clusterPeersInput(cluster.metadata));
  const sets = fleet.setsOn(cluster);
  if (sets.length === 0) return { status: 'True', reason: 'NoSets', message: 'No set is bound to this Cluster' };
  const waiting = sets.map(async ({ pair }) => {
    const wait = await dependsOn.waitFor(pair.set, pair.cluster, false, track);
    return wait ? `ClusterResourceSet ${relativeName(pair.set, pair.cluster.namespace)} ${wait}` : undefined;
  });
  const causes = (await Promise.all(waiting)).filter((cause) => cause !== undefined).sort();
  if (causes.length > 0) return { status: 'False', reason: 'NotReady', message: firstFew(causes) };
  return { status: 'True', reason: 'Ready', message: `${sets.length} of ${count(sets.length, 'set')} ready` };
}
