// Moves a rollout through its waves, from what the bindings report.
import { amountOf } from '../api/fields.js';
import {
  isFullyPromoted,
  isInitialInstall,
  isPromotedUntried,
  type RolloutState,
  type Turn,
} from '../api/rollout-state.js';
import type { Member } from '../fleet/fleet-index.js';
import { count } from '../lib/text.js';
import {
  blockDeadline,
  describeClusters,
  detectStall,
  failureDeadline,
  hasEchoed,
  inPhase,
  reportedPhase,
  ticketDeadline,
  type RolloutSnapshot,
} from './cluster-phase.js';
import { detectRelapse, relapseDeadline } from './relapses.js';
import { completeRollout, failRollout, retryThroughWaves } from './transitions.js';
import { currentWaits, waitOf } from './wave-gates.js';
import { currentWave, freeSlots, reachedWaves, wavesOf, type Wave } from './waves.js';
import { recheckAt } from './windows.js';

const MAX_CAUSE_LENGTH = 400;

/** The state after every step that the bindings' statuses allow. `processId` identifies this run of the controller. */
export function advanceRollout(before: RolloutSnapshot, processId: string): RolloutState {
  // Halfway through `clusterctl move` some Clusters have yet to arrive, and those that have are paused.
  if (before.members.every(({ pause }) => pause)) return before.state;
  const state = recordStatuses(before);
  const snapshot = { ...before, state };
  if (isFullyPromoted(state)) return state;
  if (isInitialInstall(state)) {
    // Wait until every cluster has a status, since one without may turn out to run an older revision.
    const allKnown = snapshot.members.every(({ binding, pause }) => pause ?? binding?.status?.conditions);
    return allKnown && isAnyHealthy(snapshot) ? completeRollout(state) : state;
  }
  if (state.failure) return state;
  const waves = wavesOf(snapshot);
  const failed = waves.flatMap(({ members }) => inPhase(snapshot, members, 'failed'));
  const { maxFailures = 0, onFailure } = snapshot.spec.rollout;
  if (failed.length > Math.floor(amountOf(maxFailures, snapshot.members.length))) {
    const causes = describeClusters(state, failed, MAX_CAUSE_LENGTH);
    const message = `Revision ${state.target} failed on ${count(failed.length, 'cluster')}. ${causes}`;
    return failRollout(state, message, onFailure);
  }
  return state.paused ? state : advanceWaves({ ...snapshot, state: renewTickets(snapshot) }, waves, processId);
}

/** Ends the current attempt, because the set has a new revision. */
export function closeAttempt(snapshot: RolloutSnapshot): RolloutState {
  // With no cluster left to protect, the next cluster should get the new revision and not an old one first.
  if (snapshot.members.length === 0)
    return { ...snapshot.state, lastGood: undefined, promotion: undefined, replaces: undefined };
  const state = recordStatuses(snapshot);
  return isInitialInstall(state) && isAnyHealthy({ ...snapshot, state }) ? completeRollout(state) : state;
}

/** The next time at which the rollout can advance without a change to any binding. */
export function nextDeadline(snapshot: RolloutSnapshot): number | undefined {
  const { state, now } = snapshot;
  if (isFullyPromoted(state)) return undefined;
  const deadlines = wavesOf(snapshot).flatMap(({ members, soakMs }) =>
    members.flatMap((member) => {
      const turn = state.turns[member.key];
      if (!turn) return [];
      const soakEnd = (turn.healthySince ?? Infinity) + soakMs;
      const stalls = [ticketDeadline(snapshot, turn), blockDeadline(snapshot, turn)];
      return [soakEnd, failureDeadline(snapshot, member), relapseDeadline(snapshot, turn), ...stalls];
    }),
  );
  // The status gives the next window of later waves too.
  const windows = wavesOf(snapshot).flatMap((wave) =>
    wave.windows.length > 0 ? recheckAt(waitOf(snapshot, wave)?.closed ?? {}, now) : [],
  );
  return [...deadlines, ...windows].filter((time) => time > now && time < Infinity).sort((a, b) => a - b)[0];
}

function isAnyHealthy({ state, members }: RolloutSnapshot): boolean {
  return members.some((member) => reportedPhase(state, member) === 'healthy');
}

/** Copies what the bindings report into the state, since a status can be lost and does not say how long it has held. */
function recordStatuses(snapshot: RolloutSnapshot): RolloutState {
  const { state: before, members } = snapshot;
  const offTarget = members.flatMap(({ key, binding }) => {
    const revision = binding?.status?.appliedRevision ?? before.laggards[key];
    return revision === undefined || revision === before.target ? [] : [[key, revision] as const];
  });
  const replacesOtherSet = members.some(({ binding }) => binding?.status?.replaces);
  const state: RolloutState = {
    ...(replacesOtherSet && isPromotedUntried(before) ? retryThroughWaves(before) : before),
    replaces: before.replaces ?? (offTarget.length > 0 || replacesOtherSet || undefined),
    laggards: Object.fromEntries(offTarget.filter(([, revision]) => revision !== before.lastGood)),
  };
  if (isFullyPromoted(state)) return state;
  const turns: RolloutState['turns'] = {};
  for (const wave of wavesOf(snapshot)) {
    for (const member of wave.members) {
      const turn = updateTurn({ ...snapshot, state }, member, wave);
      if (turn) turns[member.key] = turn;
    }
  }
  return { ...state, turns };
}

/** The cluster's turn, updated from its binding's status. Undefined if it has none, or is skipped before it began. */
function updateTurn(snapshot: RolloutSnapshot, member: Member, { soakMs }: Wave): Turn | undefined {
  const { state, now } = snapshot;
  const stored = state.turns[member.key];
  const begun = stored?.begun ?? (hasEchoed(member, state.tickets.first) || undefined);
  // A cluster that begins late gets its full timeout from then.
  const askedAt = begun && !stored?.begun ? now : stored?.askedAt;
  const turn = stored && detectRelapse(snapshot, member, detectStall(snapshot, member, { ...stored, begun, askedAt }));
  const phase = reportedPhase(state, member, turn);
  // A silent cluster keeps its turn, so that it can begin when its shard starts.
  if (!begun) return phase !== 'skipped' || turn?.stalled ? turn : undefined;
  const healthySince = phase === 'healthy' ? (turn?.healthySince ?? now) : undefined;
  const troubledSince = phase === 'failing' ? (turn?.troubledSince ?? now) : undefined;
  // Each cluster soaks on its own: in a large wave some node is always joining, so all are never healthy at once.
  const soaked = (!troubledSince && (turn?.soaked ?? now - (healthySince ?? Infinity) >= soakMs)) || undefined;
  const excused = healthySince && !turn?.relapsedAt ? undefined : turn?.excused;
  return { ticket: state.tickets.first, askedAt: now, ...turn, begun, healthySince, troubledSince, soaked, excused };
}

function advanceWaves(snapshot: RolloutSnapshot, waves: Wave[], processId: string): RolloutState {
  const { state } = snapshot;
  const wave = currentWave(state, waves);
  // Completing would send the revision to every cluster, also to those of a skipped wave that nobody has approved.
  if (!wave && !currentWaits(snapshot).some(({ needsApproval }) => needsApproval)) return completeRollout(state);
  if (!wave) return state;
  const eligible = reachedWaves(state, waves).flatMap(({ members }) => members);
  if (inPhase(snapshot, eligible, 'waiting', 'failing').length > 0) return admitClusters(snapshot, eligible);
  if (wave.chosen || wave.members.length > 0) {
    const active = inPhase(snapshot, wave.members, 'healthy', 'updating');
    const hasSoaked = active.length > 0 && active.every(({ key }) => state.turns[key]?.soaked);
    if (!hasSoaked) return { ...state, askedBy: undefined };
    // A shard can stop, and a status can predate this process. So each cluster must confirm its health once more.
    if (state.askedBy !== processId) return { ...issueTicket(snapshot, active), askedBy: processId };
    const hasConfirmed = (member: Member): boolean =>
      reportedPhase(state, member) === 'healthy' &&
      member.binding?.status?.rollout?.ticket === state.turns[member.key]?.ticket;
    if (!active.every(hasConfirmed)) return state;
  }
  const next = { ...state, passed: [...state.passed, wave.name], askedBy: undefined };
  return advanceWaves({ ...snapshot, state: next }, waves, processId);
}

/** Gives waiting clusters their turn, up to `maxConcurrent`, but none while a cluster may be about to count as failed. */
function admitClusters(snapshot: RolloutSnapshot, eligible: Member[]): RolloutState {
  const busy = inPhase(snapshot, eligible, 'updating', 'failing');
  const mayFailSoon = inPhase(snapshot, busy, 'failing').some(({ binding }) => !binding?.status?.rollout?.awaiting);
  const slots = mayFailSoon ? 0 : freeSlots(snapshot.spec.rollout, snapshot.members.length, busy.length);
  const held = new Set(currentWaits(snapshot).flatMap(({ wave }) => wave.members));
  const next = inPhase(snapshot, eligible, 'waiting').filter((member) => !held.has(member));
  return { ...issueTicket(snapshot, next.slice(0, slots)), askedBy: undefined };
}

/** A shard can stop in the middle of an update. Only a new ticket that goes unanswered reveals that. */
function renewTickets(snapshot: RolloutSnapshot): RolloutState {
  const overdue = inPhase(snapshot, snapshot.members, 'updating').filter((member) => {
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
