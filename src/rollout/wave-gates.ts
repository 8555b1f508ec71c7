// What a wave's clusters wait for before they get their turn: an approval, and a window.
import type { PendingApproval } from '../api/approvals.js';
import { findCondition } from '../api/conditions.js';
import { isFullyPromoted, isInitialInstall, type RolloutState } from '../api/rollout-state.js';
import type { Member } from '../fleet/fleet-index.js';
import { sha256 } from '../lib/json.js';
import { count, listNames } from '../lib/text.js';
import { inPhase, type RolloutSnapshot } from './cluster-phase.js';
import type { WaveChanges } from './wave-changes.js';
import { buildWaves, reachedWaves, type Wave } from './waves.js';
import { closedAt, type ClosedWindows } from './windows.js';

type ChangesFor = (members: Member[]) => WaveChanges;

const MAX_CHANGES = 200;

export interface WaveWait {
  wave: Wave;
  needsApproval: boolean;
  closed?: ClosedWindows;
}

/** Whether the target goes through the waves. A first install and a return to the last good revision do not. */
export function isGated(state: RolloutState): boolean {
  return !isFullyPromoted(state) && !isInitialInstall(state);
}

/** What prevents the wave's clusters from getting their turns now, if any of them needs a turn and something does. */
export function findWait(snapshot: RolloutSnapshot, wave: Wave): WaveWait | undefined {
  const { state, now } = snapshot;
  const hasGate = wave.isManual || wave.windows.length > 0;
  if (!hasGate || !isGated(state)) return undefined;
  const protectsClusters = notUpdated(snapshot, wave).length > 0 || isEmptied(state, wave);
  const needsApproval = wave.isManual && !isApproved(state, wave) && protectsClusters;
  const closed =
    inPhase(snapshot, notUpdated(snapshot, wave), 'Waiting').length > 0 ? closedAt(wave.windows, now) : undefined;
  return needsApproval || closed ? { wave, needsApproval, closed } : undefined;
}

/** A label that is gone for a moment must not pass a Manual wave, or its clusters would get the revision on their return. */
function isEmptied({ guarded = [] }: RolloutState, { name, members, needsClusters }: Wave): boolean {
  return members.length === 0 && !needsClusters && guarded.includes(name);
}

/** Notes the Manual waves that have a cluster to update. */
export function recordGuardedWaves(snapshot: RolloutSnapshot, waves: Wave[]): RolloutState {
  const { state } = snapshot;
  const waiting = waves.filter((wave) => wave.isManual && notUpdated(snapshot, wave).length > 0);
  const guarded = [...new Set([...(state.guarded ?? []), ...waiting.map(({ name }) => name)])];
  return guarded.length > 0 ? { ...state, guarded } : state;
}

/** The wave's clusters that the revision would change. A skipped cluster counts: it gets it on its return, even after the rollout. */
export function notUpdated(snapshot: RolloutSnapshot, { members }: Wave): Member[] {
  const { lastGood, target } = snapshot.state;
  // Until a revision has passed the waves, a cluster on which it replaces nothing gets it without a turn.
  const needsTurn = ({ binding }: Member): boolean =>
    lastGood !== undefined ||
    binding?.status?.appliedRevision !== target ||
    findCondition(binding.status.conditions, 'Ready')?.reason === 'WaitingForApproval';
  const lacking = members.filter((member) => !snapshot.unchanged?.has(member.key) && needsTurn(member));
  return inPhase(snapshot, lacking, 'Waiting', 'Skipped');
}

/** The waits that delay the rollout now. A wave that has passed can wait too, if a cluster has joined it or come back. */
export function currentWaits(snapshot: RolloutSnapshot): WaveWait[] {
  const { state } = snapshot;
  if (state.failure ?? state.paused) return [];
  return reachedWaves(state, buildWaves(snapshot))
    .map((wave) => findWait(snapshot, wave))
    .filter((wait) => wait !== undefined);
}

/** Whether the wave has clusters, and the target changes none of them. */
export function isUnchanged(snapshot: RolloutSnapshot, { members }: Wave): boolean {
  return members.length > 0 && inPhase(snapshot, members, 'Unchanged').length === members.length;
}

export function isApproved({ approved = [] }: RolloutState, { name }: Wave): boolean {
  return approved.includes(name);
}

/** The waves for the set's `status.approvals`. */
export function pendingWaves(snapshot: RolloutSnapshot, changesFor?: ChangesFor): PendingApproval[] {
  return currentWaits(snapshot)
    .filter(({ needsApproval }) => needsApproval)
    .map(({ wave }) => describeApproval(snapshot, wave, changesFor));
}

/** Records the approvals among `ids`, and says which they were. An approval that is recorded already still counts as used. */
export function approveWaves(
  snapshot: RolloutSnapshot,
  ids: ReadonlySet<string>,
): { state: RolloutState; used: PendingApproval[] } {
  const { state } = snapshot;
  const manual = ids.size > 0 ? buildWaves(snapshot).filter(({ isManual }) => isManual) : [];
  const used = manual.map((wave) => describeApproval(snapshot, wave)).filter(({ id }) => ids.has(id));
  if (used.length === 0 || !isGated(state)) return { state, used };
  const approvedNow = used.map(({ wave }) => wave).filter((name) => name !== undefined);
  const approved = [...new Set([...(state.approved ?? []), ...approvedNow])];
  return { state: { ...state, approved }, used };
}

/** The id covers one wave in one attempt, so a revision that is tried again after a rollback is approved again. */
function describeApproval(
  snapshot: RolloutSnapshot,
  wave: Wave,
  changesFor: ChangesFor = () => ({ from: [], moves: [], inputs: [] }),
): PendingApproval {
  const { target, tickets } = snapshot.state;
  const affected = notUpdated(snapshot, wave);
  const { from, moves, inputs } = changesFor(affected);
  const clusters = `${count(affected.length, 'cluster')} (${listNames(affected.map(({ clusterName }) => clusterName))})`;
  const sentences = [
    affected.length > 0
      ? `Revision ${target} would go to the wave ${wave.name}, of ${clusters}`
      : `Revision ${target} would go to any cluster that returns to the wave ${wave.name}, which has lost its clusters`,
    inputs.length > 0 && `It changes ${listNames(inputs)}`,
    listNames(moves),
  ];
  return {
    id: sha256(`${target} ${tickets.first} ${wave.name}`).slice(0, 10),
    action: 'Wave',
    wave: wave.name,
    message: sentences.filter(Boolean).join('. '),
    revision: target,
    from,
    changes: [...moves, ...inputs].slice(0, MAX_CHANGES),
  };
}
