import { timestamp } from '../api/conditions.js';
import { isFullyPromoted, isInitialInstall, type RolloutState } from '../api/rollout-state.js';
import type { RolloutStatus } from '../api/rollout.js';
import type { Member } from '../fleet/fleet-index.js';
import { count } from '../lib/text.js';
import { describeClusters, inPhase, type RolloutSnapshot } from './cluster-phase.js';
import { currentWaits, isApproved, isGated, notUpdated, waitOf, type WaveWait } from './wave-gates.js';
import { currentWave, wavesOf, type Wave } from './waves.js';
import { describeClosed, type Closed } from './windows.js';

type Summary = Pick<RolloutStatus, 'phase' | 'message' | 'wave' | 'nextWindow'>;

const MAX_CAUSE_LENGTH = 300;

/** The set's `status.rollout`. */
export function rolloutStatusOf(snapshot: RolloutSnapshot): RolloutStatus {
  const { state } = snapshot;
  const waves = wavesOf(snapshot).filter(({ chosen, members }) => chosen || members.length > 0);
  return {
    ...summarizeRollout(snapshot, waves),
    revision: state.target,
    lastGoodRevision: state.lastGood,
    waves: waves.map((wave) => ({
      name: wave.name,
      clusters: wave.members.length,
      healthy: inPhase(snapshot, wave.members, 'healthy').length,
      failed: inPhase(snapshot, wave.members, 'failed', 'excused').length,
      skipped: inPhase(snapshot, wave.members, 'skipped').length,
      approved: wave.isManual && isGated(state) ? isApproved(state, wave) : undefined,
      nextWindow: openingOf(waitOf(snapshot, wave)?.closed),
    })),
  };
}

function summarizeRollout(snapshot: RolloutSnapshot, waves: Wave[]): Summary {
  const { state, members } = snapshot;
  const { target, observed, failure, paused } = state;
  if (isFullyPromoted(state) && observed !== target) {
    if (failure) return { phase: 'RolledBack', message: `Rolled back to revision ${target}. ${failure}` };
    const message = `Revision ${observed} was undone. The clusters get revision ${target} until the set changes`;
    return { phase: 'Undone', message };
  }
  if (isFullyPromoted(state) || members.length === 0) {
    const skipped = details(state, inPhase(snapshot, members, 'skipped'), 'Skipped for now: ');
    const next = paused ? ', and the next is paused' : '';
    return { phase: 'Complete', message: `Revision ${target} is rolled out${next}${skipped}` };
  }
  if (isInitialInstall(state)) {
    const behind = details(state, inPhase(snapshot, members, 'updating', 'failed', 'skipped'));
    return { phase: 'Progressing', message: `Revision ${target} is the first, so no cluster waits for it${behind}` };
  }
  const wave = currentWave(state, waves);
  if (failure) return { phase: 'Halted', wave: wave?.name, message: failure };
  if (paused) return { phase: 'Paused', wave: wave?.name, message: `The rollout of revision ${target} is paused` };
  const [wait] = currentWaits(snapshot);
  const isBusy = waves.some((one) => inPhase(snapshot, one.members, 'failing', 'updating').length > 0);
  if (wait && (wait.needsApproval || !isBusy)) return summarizeWait(snapshot, wait);
  if (!wave) return { phase: 'Progressing', message: 'Every wave is done' };
  return { ...summarizeWave(snapshot, wave), wave: wave.name };
}

function summarizeWait(snapshot: RolloutSnapshot, { wave, needsApproval, closed }: WaveWait): Summary {
  const awaited = [needsApproval ? 'an approval' : [], closed ? describeClosed(closed) : []].flat().join(', and for ');
  const left = notUpdated(snapshot, wave).length;
  return {
    phase: needsApproval ? 'WaitingForApproval' : 'WaitingForWindow',
    wave: wave.name,
    nextWindow: openingOf(closed),
    message: `Wave ${wave.name} has ${count(left, 'cluster')} to update to revision ${snapshot.state.target}, and waits for ${awaited}`,
  };
}

function openingOf({ opensAt }: Closed = {}): string | undefined {
  return opensAt === undefined ? undefined : timestamp(new Date(opensAt));
}

function summarizeWave(snapshot: RolloutSnapshot, { name, members, soakMs }: Wave): Summary {
  const { state } = snapshot;
  const healthy = inPhase(snapshot, members, 'healthy');
  const busy = inPhase(snapshot, members, 'failing', 'updating');
  const skipped = details(state, inPhase(snapshot, members, 'skipped'), 'Skipped: ');
  const tally = `Wave ${name}: ${healthy.length} of ${count(members.length, 'cluster')} healthy at revision ${state.target}`;
  if (busy.length > 0 || inPhase(snapshot, members, 'waiting').length > 0)
    return { phase: 'Progressing', message: `${tally}${details(state, busy)}${skipped}` };
  if (healthy.length === 0) {
    const why =
      members.length === 0
        ? `Wave ${name} has no clusters`
        : `No cluster of wave ${name} is healthy at revision ${state.target}`;
    return { phase: 'Held', message: `${why}, so the rollout does not go on${details(state, members)}` };
  }
  const soakStarts = healthy
    .map(({ key }) => state.turns[key])
    .flatMap((turn) => (turn?.soaked ? [] : (turn?.healthySince ?? [])));
  if (soakStarts.length === 0) return { phase: 'Progressing', message: `${tally}${skipped}` };
  const soakEnd = timestamp(new Date(Math.max(...soakStarts) + soakMs));
  return { phase: 'Soaking', message: `${tally}, soaking until ${soakEnd}${skipped}` };
}

/** A sentence to append to a message, about these clusters. Empty if there are none. */
function details(state: RolloutState, members: readonly Member[], prefix = ''): string {
  return members.length === 0 ? '' : `. ${prefix}${describeClusters(state, members, MAX_CAUSE_LENGTH)}`;
}
