// Moves a rollout through its waves, from what the bindings report. `judgeWave` says when a wave passes.
import { resolveAmount } from '../api/fields.js';
import { isFullyPromoted, isInitialInstall, isPromotedUntried, type RolloutState } from '../api/rollout-state.js';
import type { Member } from '../fleet/fleet-index.js';
import { count } from '../lib/text.js';
import {
  describeClusters,
  hasEchoed,
  inPhase,
  lacksPrerequisite,
  reportedPhase,
  type RolloutSnapshot,
} from './cluster-phase.js';
import { completeRollout, failRollout, retryThroughWaves } from './transitions.js';
import { soakMsOf, ticketDeadline, turnDeadlines, updateTurn } from './turns.js';
import { currentWaits, findWait, isUnchanged, recordGuardedWaves } from './wave-gates.js';
import { buildWaves, currentWave, freeSlots, reachedWaves, type Wave } from './waves.js';
import { recheckAt } from './windows.js';

/** What the current wave needs before it passes. A wave goes through these states in order, and may fall back. */
export type WaveState =
  /** A cluster of this wave or of an earlier one still waits for its turn, or is failing. */
  | { state: 'Admitting'; reached: Member[] }
  /** No cluster of the wave is Healthy or Updating, so nothing vouches for the revision. `resumeRollout` can skip it. */
  | { state: 'NoClusterToTry' }
  /** A cluster has yet to stay healthy for the wave's `soak`. */
  | { state: 'Soaking' }
  /** The clusters have soaked. A shard can stop, and a status can predate this process, so each is asked once more. */
  | { state: 'NeedsConfirmation'; soaked: Member[] }
  /** A cluster has yet to answer that it is still healthy. */
  | { state: 'Confirming' }
  /** Every cluster that is not unchanged, skipped, failed or excused has soaked and has confirmed its health. */
  | { state: 'Passed' };

const MAX_CAUSE_LENGTH = 400;

/** The state after every step that the bindings' statuses allow. `processId` identifies this run of the controller. */
export function advanceRollout(before: RolloutSnapshot, processId: string): RolloutState {
  // Halfway through `clusterctl move` some Clusters have yet to arrive, and those that have are paused.
  if (before.members.every(({ pause }) => pause)) return before.state;

  const state = recordStatuses(before);
  const snapshot = { ...before, state };
  if (isFullyPromoted(state)) return state;
  if (isInitialInstall(state)) return hasInitialInstallWorked(snapshot) ? completeRollout(state) : state;
  if (state.failure) return state;

  const waves = buildWaves(snapshot);
  const failure = checkMaxFailures(snapshot, waves);
  if (failure) return failRollout(state, failure, snapshot.spec.rollout.onFailure);
  const guarded = { ...snapshot, state: recordGuardedWaves(snapshot, waves) };
  if (state.paused) return guarded.state;
  return advanceWaves({ ...guarded, state: renewTickets(guarded) }, waves, processId);
}

/** Ends the current attempt, because the set has a new revision. */
export function closeAttempt(snapshot: RolloutSnapshot): RolloutState {
  // With no cluster left to protect, the next cluster should get the new revision and not an old one first.
  if (snapshot.members.length === 0) {
    return { ...snapshot.state, lastGood: undefined, promotion: undefined, replaces: undefined };
  }
  const state = recordStatuses(snapshot);
  return isInitialInstall(state) && isAnyHealthy({ ...snapshot, state }) ? completeRollout(state) : state;
}

/** The next time at which the rollout can advance without a change to any binding. */
export function nextDeadline(snapshot: RolloutSnapshot): number | undefined {
  const { state, now } = snapshot;
  if (isFullyPromoted(state)) return undefined;
  const waves = buildWaves(snapshot);
  const ofTurns = waves.flatMap((wave) =>
    wave.members.flatMap((member) => turnDeadlines(snapshot, member, soakMsOf(snapshot, wave, member))),
  );
  // The status gives the next window of later waves too.
  const ofWindows = waves
    .filter(({ windows }) => windows.length > 0)
    .map((wave) => recheckAt(findWait(snapshot, wave)?.closed ?? {}, now));
  const upcoming = [...ofTurns, ...ofWindows].filter((time) => time > now && time < Infinity);
  return upcoming.sort((a, b) => a - b)[0];
}

/** Copies what the bindings report into the state. */
function recordStatuses(snapshot: RolloutSnapshot): RolloutState {
  const state = recordRevisions(snapshot);
  if (isFullyPromoted(state)) return state;
  const turns: RolloutState['turns'] = {};
  for (const wave of buildWaves(snapshot)) {
    for (const member of wave.members) {
      const turn = updateTurn({ ...snapshot, state }, member, soakMsOf(snapshot, wave, member));
      if (turn) turns[member.key] = turn;
    }
  }
  return { ...state, turns };
}

/** Notes whether the target replaces anything on a cluster, and which older revisions the clusters still run. */
function recordRevisions({ state: before, members }: RolloutSnapshot): RolloutState {
  const offTarget: [cluster: string, revision: string][] = [];
  for (const { key, binding } of members) {
    const revision = binding?.status?.appliedRevision ?? before.laggards[key];
    if (revision !== undefined && revision !== before.target) offTarget.push([key, revision]);
  }
  const replacesOtherSet = members.some(({ binding }) => binding?.status?.replaces);
  const replaces = before.replaces ?? (offTarget.length > 0 || replacesOtherSet);
  const laggards = Object.fromEntries(offTarget.filter(([, revision]) => revision !== before.lastGood));
  const state = replacesOtherSet && isPromotedUntried(before) ? retryThroughWaves(before) : before;
  return { ...state, replaces: replaces || undefined, laggards };
}

/** One healthy cluster is enough, once every cluster has a status. A cluster without one may run an older revision. */
function hasInitialInstallWorked(snapshot: RolloutSnapshot): boolean {
  const areAllKnown = snapshot.members.every(({ binding, pause }) => pause ?? binding?.status?.conditions);
  return areAllKnown && isAnyHealthy(snapshot);
}

function isAnyHealthy({ state, members }: RolloutSnapshot): boolean {
  return members.some((member) => reportedPhase(state, member) === 'Healthy');
}

/** Why the rollout has failed, if more clusters have failed than `maxFailures` allows. */
function checkMaxFailures(snapshot: RolloutSnapshot, waves: Wave[]): string | undefined {
  const { state, spec } = snapshot;
  const failed = waves.flatMap(({ members }) => inPhase(snapshot, members, 'Failed'));
  const allowed = Math.floor(resolveAmount(spec.rollout.maxFailures ?? 0, snapshot.members.length));
  if (failed.length <= allowed) return undefined;
  const causes = describeClusters(state, failed, MAX_CAUSE_LENGTH);
  return `Revision ${state.target} failed on ${count(failed.length, 'cluster')}. ${causes}`;
}

/** Takes the step that the current wave needs. If that wave passes, it goes on with the next. */
function advanceWaves(snapshot: RolloutSnapshot, waves: Wave[], processId: string): RolloutState {
  const { state } = snapshot;
  const wave = currentWave(state, waves);
  if (!wave) return completeUnlessUnapproved(snapshot);

  const verdict = judgeWave(snapshot, waves, wave, processId);
  switch (verdict.state) {
    case 'Admitting':
      return { ...admitClusters(snapshot, verdict.reached), askedBy: undefined };
    case 'NoClusterToTry':
    case 'Soaking':
      return { ...state, askedBy: undefined };
    case 'NeedsConfirmation':
      return { ...issueTicket(snapshot, verdict.soaked), askedBy: processId };
    case 'Confirming':
      return state;
    case 'Passed': {
      const next = { ...state, passed: [...state.passed, wave.name], askedBy: undefined };
      return advanceWaves({ ...snapshot, state: next }, waves, processId);
    }
  }
}

/** `wave` is the first among `waves` that has not passed. */
export function judgeWave(snapshot: RolloutSnapshot, waves: Wave[], wave: Wave, processId: string): WaveState {
  const { state } = snapshot;
  const reached = reachedWaves(state, waves).flatMap(({ members }) => members);
  if (inPhase(snapshot, reached, 'Waiting', 'Failing').length > 0) return { state: 'Admitting', reached };

  if (wave.members.length === 0) {
    if (findWait(snapshot, wave)) return { state: 'Admitting', reached };
    return { state: wave.needsClusters ? 'NoClusterToTry' : 'Passed' };
  }
  if (isUnchanged(snapshot, wave)) return { state: 'Passed' };

  const active = inPhase(snapshot, wave.members, 'Healthy', 'Updating');
  if (active.length === 0) return { state: 'NoClusterToTry' };
  if (!active.every(({ key }) => state.turns[key]?.soaked)) return { state: 'Soaking' };
  if (state.askedBy !== processId) return { state: 'NeedsConfirmation', soaked: active };
  if (!active.every((member) => hasConfirmedHealth(state, member))) return { state: 'Confirming' };
  return { state: 'Passed' };
}

function hasConfirmedHealth(state: RolloutState, member: Member): boolean {
  const echoed = member.binding?.status?.rollout?.ticket;
  return reportedPhase(state, member) === 'Healthy' && echoed === state.turns[member.key]?.ticket;
}

/** Completing sends the revision to every cluster, so a skipped wave that nobody has approved prevents it. */
function completeUnlessUnapproved(snapshot: RolloutSnapshot): RolloutState {
  const lacksApproval = currentWaits(snapshot).some(({ needsApproval }) => needsApproval);
  return lacksApproval ? snapshot.state : completeRollout(snapshot.state);
}

/** Gives waiting clusters their turn, up to `maxConcurrent`, but none while a cluster may be about to count as failed. */
function admitClusters(snapshot: RolloutSnapshot, reached: Member[]): RolloutState {
  const busy = inPhase(snapshot, reached, 'Updating', 'Failing');
  const mayFailSoon = inPhase(snapshot, busy, 'Failing').some((member) => !lacksPrerequisite(member));
  const slots = mayFailSoon ? 0 : freeSlots(snapshot.spec.rollout, snapshot.members.length, busy.length);
  const behindGate = new Set(currentWaits(snapshot).flatMap(({ wave }) => wave.members));
  const admissible = inPhase(snapshot, reached, 'Waiting').filter((member) => !behindGate.has(member));
  return issueTicket(snapshot, admissible.slice(0, slots));
}

/** A shard can stop in the middle of an update. Only a new ticket that goes unanswered reveals that. */
function renewTickets(snapshot: RolloutSnapshot): RolloutState {
  const overdue = inPhase(snapshot, snapshot.members, 'Updating').filter((member) => {
    const turn = snapshot.state.turns[member.key];
    return turn?.begun && hasEchoed(member, turn.ticket) && snapshot.now >= ticketDeadline(snapshot, turn);
  });
  return issueTicket(snapshot, overdue);
}

/** Issues one new ticket to these clusters. That starts the turn of any that has none. */
function issueTicket({ state, now }: RolloutSnapshot, members: readonly Member[]): RolloutState {
  if (members.length === 0) return state;
  const ticket = state.tickets.last + 1;
  const turns = Object.fromEntries(members.map(({ key }) => [key, { ...state.turns[key], ticket, askedAt: now }]));
  return { ...state, tickets: { ...state.tickets, last: ticket }, turns: { ...state.turns, ...turns } };
}
