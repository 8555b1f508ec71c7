// `outfitter rollout pause`, `resume` and `undo`. Each applies a transition to the rollout's stored state.
import { isFullyPromoted, type RolloutState } from '../../api/rollout-state.js';
import type { ResourceSet } from '../../api/set.js';
import { retryOnConflict } from '../../kube/conflicts.js';
import { messageOf } from '../../lib/text.js';
import { requireRollout } from '../../reports/revision-diff.js';
import { RevisionStore } from '../../rollout/revision-store.js';
import { writeRollout } from '../../rollout/store.js';
import { pauseRollout, resumeRollout, undoRollout } from '../../rollout/transitions.js';
import { buildWaves, currentWave } from '../../rollout/waves.js';
import type { ServerFlags } from '../shared/flags.js';
import { readSet, withManagement } from '../shared/server.js';
import { print } from '../shared/terminal.js';
import type { ResumeFlags, UndoFlags } from './flags.js';

export async function runPause(name: string, flags: ServerFlags): Promise<void> {
  await updateRollout(name, flags, pauseRollout);
  print(`${name} is paused. No more clusters get their turn`);
}

export async function runResume(name: string, flags: ResumeFlags): Promise<void> {
  const { failure, target } = await updateRollout(name, flags, (state, { spec }) => {
    const isComplete = isFullyPromoted(state);
    const wave = isComplete ? undefined : currentWave(state, buildWaves({ spec, members: [] }));
    const next = resumeRollout(state, flags.skipWave ? wave?.name : undefined);
    if (next === state) throw new Error(`the rollout is ${isComplete ? 'complete' : 'neither paused nor halted'}`);
    return next;
  });
  if (failure) print(`${name} is no longer paused, but its rollout has still failed`);
  else print(`${name} goes on with revision ${target}`);
}

export async function runUndo(name: string, flags: UndoFlags): Promise<void> {
  const next = await updateRollout(name, flags, (state) => undoRollout(state, flags.toRevision));
  const pace = isFullyPromoted(next) ? ' on all clusters at once' : ', wave by wave';
  print(`${name} goes back to revision ${next.target}${pace}`);
}

/** Applies a transition to the stored state, and returns the new state. A transition throws to refuse. */
function updateRollout(
  name: string,
  flags: ServerFlags,
  transition: (state: RolloutState, set: ResourceSet) => RolloutState,
): Promise<RolloutState> {
  return withManagement(flags, async (server) => {
    const set = await readSet(server, name);
    return retryOnConflict(async () => {
      const stored = await requireRollout(server.client, set);
      let next: RolloutState;
      try {
        next = transition(stored.state, set);
      } catch (error) {
        throw new Error(`${name}: ${messageOf(error)}`);
      }
      const isNewTarget = next.target !== stored.state.target;
      if (isNewTarget && !(await new RevisionStore(server.client).has(set, next.target)))
        throw new Error(`${name}: revision ${next.target} is no longer stored. Apply its files again instead`);
      await writeRollout(server.client, set, stored, next);
      return next;
    });
  });
}
