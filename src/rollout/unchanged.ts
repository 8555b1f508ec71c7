// Finds the clusters to which a rollout's target brings nothing new, such as production when only dev's layer has changed.
import { findCondition } from '../api/conditions.js';
import type { RolloutState } from '../api/rollout-state.js';
import type { Member } from '../fleet/fleet-index.js';
import { sameJson } from '../lib/json.js';
import { describeSelection, forCluster, hasSameEffect } from '../revisions/cluster-revision.js';
import type { Revision } from '../revisions/revision.js';
import type { Sameness } from './cluster-phase.js';
import { isGated } from './wave-gates.js';

/** By the Cluster's `namespace/name`. `load` gives undefined for a revision that cannot be read. */
export async function findUnchanged(
  state: RolloutState,
  members: readonly Member[],
  load: (id: string) => Promise<Revision | undefined>,
): Promise<Map<string, Sameness>> {
  const unchanged = new Map<string, Sameness>();
  if (!isGated(state)) return unchanged;
  const waiting = members.filter(({ key }) => !state.turns[key]?.begun);
  const ids = [state.target, state.lastGood, ...waiting.map(({ binding }) => binding?.status?.appliedRevision)];
  const revisions = new Map<string | undefined, Revision | undefined>();
  for (const id of new Set(ids)) if (id) revisions.set(id, await load(id));

  const target = revisions.get(state.target);
  for (const member of waiting) {
    const running = revisions.get(member.binding?.status?.appliedRevision);
    const sameness = target && running && compare(member, running, target, revisions.get(state.lastGood));
    if (sameness) unchanged.set(member.key, sameness);
  }
  return unchanged;
}

function compare(
  { cluster, binding }: Member,
  running: Revision,
  target: Revision,
  lastGood: Revision | undefined,
): Sameness | undefined {
  const { resources = [], selection, conditions } = binding?.status ?? {};
  if (!cluster || !resources.every(({ applied }) => applied) || !hasSameEffect(running, target, cluster))
    return undefined;
  if (lastGood && hasSameEffect(lastGood, target, cluster)) return 'AsLastGood';
  // This content has not passed the waves, so it must be certain that the cluster has it already.
  const isApplied = findCondition(conditions, 'Applied')?.status === 'True';
  return isApplied && sameJson(selection, describeSelection(forCluster(running, cluster))) ? 'AsRunning' : undefined;
}
