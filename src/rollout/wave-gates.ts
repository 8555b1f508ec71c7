// What a wave's clusters wait for before they get their turn: an approval, and a window.
import type { PendingApproval } from '../api/deletion-guard.js';
import { isFullyPromoted, isInitialInstall, type RolloutState } from '../api/rollout-state.js';
import { describeEntry, sameEntry } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { sha256 } from '../lib/json.js';
import { count, namesOf } from '../lib/text.js';
import type { OfferedVersions } from '../revisions/revision.js';
import { inPhase, type RolloutSnapshot } from './cluster-phase.js';
import { reachedWaves, wavesOf, type Wave } from './waves.js';
import { closedAt, type Closed } from './windows.js';

export interface WaveWait {
  wave: Wave;
  needsApproval: boolean;
  closed?: Closed;
}

/** Whether the target goes through the waves. A first install and a return to the last good revision do not. */
export function isGated(state: RolloutState): boolean {
  return !isFullyPromoted(state) && !isInitialInstall(state);
}

/** Undefined if the wave has no cluster that waits for its turn, or may give them their turns now. */
export function waitOf(snapshot: RolloutSnapshot, wave: Wave): WaveWait | undefined {
  const { state, now } = snapshot;
  if (!(wave.isManual || wave.windows.length > 0) || !isGated(state)) return undefined;
  const needsApproval = wave.isManual && !isApproved(state, wave) && notUpdated(snapshot, wave).length > 0;
  const closed = inPhase(snapshot, wave.members, 'waiting').length > 0 ? closedAt(wave.windows, now) : undefined;
  return needsApproval || closed ? { wave, needsApproval, closed } : undefined;
}

/** A skipped cluster counts, since it gets the revision when it comes back, even after the rollout has ended. */
export function notUpdated(snapshot: RolloutSnapshot, { members }: Wave): Member[] {
  return inPhase(snapshot, members, 'waiting', 'skipped');
}

/** The waits that hold the rollout up now. A wave that has passed has one if a cluster has joined it or come back. */
export function currentWaits(snapshot: RolloutSnapshot): WaveWait[] {
  const { state } = snapshot;
  if (state.failure ?? state.paused) return [];
  return reachedWaves(state, wavesOf(snapshot)).flatMap((wave) => waitOf(snapshot, wave) ?? []);
}

export function isApproved({ approved = [] }: RolloutState, { name }: Wave): boolean {
  return approved.includes(name);
}

/** The waves for the set's `status.approvals`. `offered` has the versions in the revision that is being rolled out. */
export function pendingWaves(snapshot: RolloutSnapshot, offered: readonly OfferedVersions[] = []): PendingApproval[] {
  return currentWaits(snapshot).flatMap(({ wave, needsApproval }) =>
    needsApproval ? actionOf(snapshot, wave, offered) : [],
  );
}

/** Records the approvals among `ids`, and says which they were. One that is recorded already still counts as used. */
export function approveWaves(
  snapshot: RolloutSnapshot,
  ids: ReadonlySet<string>,
): { state: RolloutState; used: PendingApproval[] } {
  const { state } = snapshot;
  const manual = ids.size > 0 ? wavesOf(snapshot).filter(({ isManual }) => isManual) : [];
  const used = manual.map((wave) => actionOf(snapshot, wave)).filter(({ id }) => ids.has(id));
  if (used.length === 0 || !isGated(state)) return { state, used };
  const approved = [...new Set([...(state.approved ?? []), ...used.flatMap(({ wave }) => wave ?? [])])];
  return { state: { ...state, approved }, used };
}

/** The id covers one wave in one attempt, so a revision that is tried again after a rollback is approved again. */
function actionOf(
  { state }: RolloutSnapshot,
  { name, members }: Wave,
  offered: readonly OfferedVersions[] = [],
): PendingApproval {
  const { target, tickets, history } = state;
  const { changes = [] } = history.find(({ revision }) => revision === target) ?? {};
  const clusters = `${count(members.length, 'cluster')} (${namesOf(members.map(({ clusterName }) => clusterName))})`;
  const changed = changes.length > 0 ? `. It changes ${namesOf(changes)}` : '';
  const moves = offered.flatMap((entry) => versionMove(entry, members) ?? []);
  const moved = moves.length > 0 ? `. ${namesOf(moves)}` : '';
  return {
    id: sha256(`${target} ${tickets.first} ${name}`).slice(0, 10),
    action: 'Wave',
    wave: name,
    message: `Revision ${target} would go to the wave ${name}, of ${clusters}${changed}${moved}`,
  };
}

/** An approver may be unable to read the revisions, so the message says which versions the wave would leave and get. */
function versionMove({ entry, versions }: OfferedVersions, members: readonly Member[]): string | undefined {
  const running = members.flatMap(
    ({ binding }) => binding?.status?.resources?.find((one) => sameEntry(one, entry))?.version ?? [],
  );
  const left = [...new Set(running)].filter((version) => !versions.includes(version));
  return left.length > 0 ? `${describeEntry(entry)} ${left.join(' or ')} -> ${versions.join(' or ')}` : undefined;
}
