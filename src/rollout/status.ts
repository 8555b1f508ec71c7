// Describes a rollout for the set's status.
import { normal, timestamp, type Event } from '../api/conditions.js';
import { isFullyPromoted, isInitialInstall, type RolloutState } from '../api/rollout-state.js';
import type { RolloutStatus } from '../api/rollout.js';
import type { Member } from '../fleet/fleet-index.js';
import { count, firstFew, listNames, shorten } from '../lib/text.js';
import { describeClusters, inPhase, type RolloutSnapshot } from './cluster-phase.js';
import { soakMsOf } from './turns.js';
import { currentWaits, findWait, isApproved, isGated, isUnchanged, notUpdated, type WaveWait } from './wave-gates.js';
import { buildWaves, currentWave, type Wave } from './waves.js';
import { describeClosed, type ClosedWindows } from './windows.js';

type RolloutSummary = Pick<RolloutStatus, 'phase' | 'rollingBack' | 'message' | 'wave' | 'nextWindow'>;

const MAX_CAUSE_LENGTH = 300;

/** The set's `status.rollout`. */
export function buildRolloutStatus(snapshot: RolloutSnapshot): RolloutStatus {
  const { state } = snapshot;
  const waves = buildWaves(snapshot).filter(({ hasSelector, members }) => hasSelector || members.length > 0);
  return {
    ...summarizeRollout(snapshot, waves),
    revision: state.target,
    lastGoodRevision: state.lastGood,
    storedRevisions: state.history.map(({ revision }) => revision),
    waves: waves.map((wave) => ({
      name: wave.name,
      clusters: wave.members.length,
      healthy: inPhase(snapshot, wave.members, 'Healthy').length,
      failed: inPhase(snapshot, wave.members, 'Failed', 'Excused').length,
      skipped: inPhase(snapshot, wave.members, 'Skipped').length,
      unchanged: inPhase(snapshot, wave.members, 'Unchanged').length || undefined,
      approved: wave.isManual && isGated(state) && !isUnchanged(snapshot, wave) ? isApproved(state, wave) : undefined,
      nextWindow: formatOpening(findWait(snapshot, wave)?.closed),
    })),
  };
}

function summarizeRollout(snapshot: RolloutSnapshot, waves: Wave[]): RolloutSummary {
  const { state, members } = snapshot;
  if (isFullyPromoted(state) && state.observed !== state.target) return summarizeReturn(snapshot);
  if (isFullyPromoted(state) || members.length === 0) return summarizeComplete(snapshot);
  if (isInitialInstall(state)) return summarizeInitialInstall(snapshot);
  return summarizeWaves(snapshot, waves);
}

/** The clusters go back to the last good revision, after a failure or by `rollout undo`. */
function summarizeReturn(snapshot: RolloutSnapshot): RolloutSummary {
  const { state, members } = snapshot;
  const { target, observed, failure } = state;
  const underWay = inPhase(snapshot, members, 'Updating', 'Failing', 'Failed', 'Excused');
  const rest = appendix(state, underWay, 'Not back and healthy yet: ') + describeLeftObjects(members);
  if (failure) {
    const rollingBack = underWay.length > 0 || undefined;
    const opening = rollingBack ? 'Rolling back' : 'Rolled back';
    return { phase: 'RolledBack', rollingBack, message: `${opening} to revision ${target}. ${failure}${rest}` };
  }
  const message = `Revision ${observed} was undone. The clusters get revision ${target} until the set changes${rest}`;
  return { phase: 'Undone', message };
}

/** A sentence to append to a message, about the objects that could not go back. Empty if there are none. */
function describeLeftObjects(members: readonly Member[]): string {
  const sentences = members.flatMap(({ clusterName, binding }) =>
    (binding?.status?.leftAsIs ?? []).map((sentence) => `${clusterName}: ${shorten(sentence, MAX_CAUSE_LENGTH)}`),
  );
  return sentences.length > 0 ? `. ${firstFew(sentences.sort())}` : '';
}

function summarizeComplete(snapshot: RolloutSnapshot): RolloutSummary {
  const { state, members } = snapshot;
  const skipped = appendix(state, inPhase(snapshot, members, 'Skipped'), 'Skipped for now: ');
  const next = state.paused ? ', and the next is paused' : '';
  return {
    phase: 'Complete',
    message: `Revision ${state.target} is rolled out${next}${skipped}${describeLeftObjects(members)}`,
  };
}

function summarizeInitialInstall(snapshot: RolloutSnapshot): RolloutSummary {
  const { state, members } = snapshot;
  const behind = appendix(state, inPhase(snapshot, members, 'Updating', 'Failed', 'Skipped'));
  return {
    phase: 'Progressing',
    message: `Revision ${state.target} is the first, so no cluster waits for it${behind}`,
  };
}

function summarizeWaves(snapshot: RolloutSnapshot, waves: Wave[]): RolloutSummary {
  const { target, failure, paused } = snapshot.state;
  const wave = currentWave(snapshot.state, waves);
  if (failure) return { phase: 'Halted', wave: wave?.name, message: failure };
  if (paused) return { phase: 'Paused', wave: wave?.name, message: `The rollout of revision ${target} is paused` };
  const [wait] = currentWaits(snapshot);
  const isBusy = waves.some(({ members }) => inPhase(snapshot, members, 'Failing', 'Updating').length > 0);
  if (wait && (wait.needsApproval || !isBusy)) return summarizeWait(snapshot, wait);
  if (!wave) return { phase: 'Progressing', message: 'Every wave is done' };
  return { ...summarizeCurrentWave(snapshot, wave), wave: wave.name };
}

function summarizeWait(snapshot: RolloutSnapshot, { wave, needsApproval, closed }: WaveWait): RolloutSummary {
  const awaited: string[] = [];
  if (needsApproval) awaited.push('an approval');
  if (closed) awaited.push(describeClosed(closed));
  const left = notUpdated(snapshot, wave).length;
  return {
    phase: needsApproval ? 'WaitingForApproval' : 'WaitingForWindow',
    wave: wave.name,
    nextWindow: formatOpening(closed),
    message: `Wave ${wave.name} has ${count(left, 'cluster')} to update to revision ${snapshot.state.target}, and waits for ${awaited.join(', and for ')}`,
  };
}

function formatOpening({ opensAt }: ClosedWindows = {}): string | undefined {
  return opensAt === undefined ? undefined : timestamp(new Date(opensAt));
}

function summarizeCurrentWave(snapshot: RolloutSnapshot, wave: Wave): RolloutSummary {
  const { state } = snapshot;
  const { name, members } = wave;
  const healthy = inPhase(snapshot, members, 'Healthy');
  const busy = inPhase(snapshot, members, 'Failing', 'Updating');
  const skipped = appendix(state, inPhase(snapshot, members, 'Skipped'), 'Skipped: ');
  const affected = members.length - inPhase(snapshot, members, 'Unchanged').length;
  const tally = `Wave ${name}: ${healthy.length} of ${count(affected, 'cluster')} healthy at revision ${state.target}`;
  if (busy.length > 0 || inPhase(snapshot, members, 'Waiting').length > 0)
    return { phase: 'Progressing', message: `${tally}${appendix(state, busy)}${skipped}` };
  if (healthy.length === 0) {
    const why =
      members.length === 0
        ? `Wave ${name} has no clusters`
        : `No cluster of wave ${name} is healthy at revision ${state.target}`;
    return {
      phase: 'Held',
      message: `${why}, so the rollout does not go on${appendix(state, inPhase(snapshot, members, 'Skipped', 'Failed', 'Excused'))}`,
    };
  }
  const soakEnds: number[] = [];
  for (const member of healthy) {
    const { soaked, healthySince } = state.turns[member.key] ?? {};
    if (!soaked && healthySince !== undefined) soakEnds.push(healthySince + soakMsOf(snapshot, wave, member));
  }
  if (soakEnds.length === 0) return { phase: 'Progressing', message: `${tally}${skipped}` };
  const soakEnd = timestamp(new Date(Math.max(...soakEnds)));
  return { phase: 'Soaking', message: `${tally}, soaking until ${soakEnd}${skipped}` };
}

/** A sentence to append to a message, about these clusters. Empty if there are none. */
function appendix(state: RolloutState, members: readonly Member[], prefix = ''): string {
  return members.length === 0 ? '' : `. ${prefix}${describeClusters(state, members, MAX_CAUSE_LENGTH)}`;
}

/** The Events for a change of a rollout's stored state. */
export function rolloutEvents(before: RolloutState | undefined, state: RolloutState): Event[] {
  const { changes = [] } = state.history.find(({ revision }) => revision === state.target) ?? {};
  const what = changes.length > 0 ? `. Changed: ${listNames(changes)}` : '';
  const events: Event[] = [];
  if (before && before.observed !== state.observed && !isFullyPromoted(state))
    events.push(normal('RolloutStarted', `Rolling out revision ${state.target}${what}`));
  for (const wave of state.passed.filter((name) => !before?.passed.includes(name)))
    events.push(normal('WaveDone', `Wave ${wave} is done with revision ${state.target}`));
  if (before?.lastGood && before.lastGood !== state.lastGood && isFullyPromoted(state))
    events.push(normal('RolloutComplete', `Revision ${state.target} is rolled out`));
  return events;
}
