import { findCondition } from '../../api/conditions.js';
import { durationText } from '../../api/duration.js';
import { SET_KIND } from '../../api/names.js';
import { keyOf } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { isFullyPromoted, type RolloutState } from '../../api/rollout-state.js';
import type { RolloutStatus } from '../../api/rollout.js';
import type { ResourceSet } from '../../api/set.js';
import { ownFaultOf } from '../../fleet/member-state.js';
import { retryOnConflict } from '../../kube/conflicts.js';
import { pathOf } from '../../kube/paths.js';
import { count, messageOf } from '../../lib/text.js';
import { requireRollout } from '../../reports/revision-diff.js';
import { RevisionStore } from '../../rollout/revision-store.js';
import { writeRollout } from '../../rollout/store.js';
import { findRevision, pauseRollout, resumed, undoRollout } from '../../rollout/transitions.js';
import { currentWave, wavesOf } from '../../rollout/waves.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { approveCommand } from '../../sync/approvals.js';
import { followCollection } from '../../workspace/fleet-reader.js';
import { printData } from '../shared/data-output.js';
import type { ServerFlags } from '../shared/flags.js';
import { lookUntil, readSet, withManagement } from '../shared/server.js';
import { fittedTable, print, styleOf, table, wrap } from '../shared/terminal.js';

export interface Flags extends ServerFlags {
  output?: string;
  watch?: boolean;
  timeout?: number;
  revision?: string;
  skipWave?: boolean;
  toRevision?: string;
}

const RETRY_ADVICE = 'Apply a correction. Or, to try the same revision again:\n  outfitter rollout resume SET';

const NOTHING_GOOD_ADVICE =
  'No revision has been good yet, so there is none to roll back to. Apply a correction. Or:\n  outfitter rollout undo SET --to-revision N   # one from outfitter rollout history SET\n  outfitter rollout resume SET   # go on regardless';

/** What the user can do about a rollout that has stopped. */
const ADVICE: Partial<Record<RolloutStatus['phase'], string>> = {
  Halted:
    'Apply a correction. Or:\n  outfitter rollout undo SET     # return to the last good revision\n  outfitter rollout resume SET   # go on regardless',
  Held: 'Give the wave a healthy cluster. Or:\n  outfitter rollout resume SET --skip-wave',
  RolledBack: RETRY_ADVICE,
  Undone: RETRY_ADVICE,
};

export function status(name: string, flags: Flags): Promise<void> {
  return withManagement(flags, async (server) => {
    const { client, namespace } = server;
    const key = keyOf({ namespace, name });
    let set = await readSet(server, name);
    const sets = { path: pathOf(SET_KIND, { namespace }), objects: new Map([[key, set]]) };
    let lastMessage = '';
    const check = (): boolean => {
      const current = sets.objects.get(key);
      if (!current) throw new Error(`the set ${name} has been deleted`);
      set = current;
      const { message, ended } = progressOf(set);
      const text = [...wrap(message, styleOf()), ...approvalLines(set)].join('\n');
      if (text !== lastMessage && !flags.output) print((lastMessage = text));
      return ended !== undefined || !flags.watch;
    };
    await lookUntil(check, (signal, onChange) => followCollection(client, sets, signal, onChange), flags.timeout);
    const { rollout } = set.status ?? {};
    if (progressOf(set).ended === 'failure') process.exitCode = 1;
    if (flags.output) return printData(rollout ?? set.status, flags.output);
    if (rollout?.waves.length) print(`\n${waveTable(rollout.waves)}`);
    const advice =
      rollout?.phase === 'Halted' && !rollout.lastGoodRevision ? NOTHING_GOOD_ADVICE : rollout && ADVICE[rollout.phase];
    if (advice) print(`\n${advice.replaceAll('SET', flags.namespace ? `${name} -n ${namespace}` : name)}`);
  });
}

/** The commands are not wrapped, so that they can be copied. */
function approvalLines(set: ResourceSet): string[] {
  if (set.status?.observedGeneration !== set.metadata.generation) return [];
  return (set.status?.approvals ?? []).flatMap(({ id, wave }) =>
    wave ? [`To approve the wave ${wave}:`, `  ${approveCommand(set)} --id ${id}`] : [],
  );
}

function waveTable(waves: RolloutStatus['waves']): string {
  const gates = waves.map(({ approved, nextWindow }) =>
    [approved === false && 'approval', nextWindow && `window at ${nextWindow}`].filter(Boolean).join(', '),
  );
  const column = (text: string | undefined): string[] => (gates.some(Boolean) ? [text || '-'] : []);
  const rows = waves.map(({ name, clusters, healthy, failed, skipped }, index) =>
    [name, clusters, healthy, failed, skipped, ...column(gates[index])].map(String),
  );
  return table([['WAVE', 'CLUSTERS', 'HEALTHY', 'FAILED', 'SKIPPED', ...column('NEEDS')], ...rows]);
}

export function history(name: string, flags: Flags): Promise<void> {
  return withManagement(flags, async (server) => {
    const set = await readSet(server, name);
    const { state } = await requireRollout(server.client, set);
    if (flags.revision !== undefined) {
      const id = findRevision(state, flags.revision);
      const found = id ? await new RevisionStore(server.client).load(set, id, UNTRACKED) : undefined;
      if (!found || isProblem(found))
        throw new Error(found?.message ?? `revision ${flags.revision} is not in the history of ${name}`);
      return printData({ revision: id, spec: found.spec }, flags.output ?? 'yaml');
    }
    if (flags.output)
      return printData({ current: state.target, lastGood: state.lastGood, revisions: state.history }, flags.output);
    const rows = state.history.map(({ number, revision, time, changes, result = 'Rolling out' }) => [
      `${number}`,
      revision,
      durationText(Date.now() - Date.parse(time)),
      revision === state.target && result === 'Good' ? 'Current' : result,
      changes.join(', ') || '-',
    ]);
    print(fittedTable([['REVISION', 'ID', 'AGE', 'RESULT', 'CHANGED'], ...rows], styleOf()));
  });
}

export function pause(name: string, flags: Flags): Promise<void> {
  return updateRollout(name, flags, pauseRollout, () => 'is paused. No more clusters get their turn');
}

export function resume(name: string, flags: Flags): Promise<void> {
  const transition = (state: RolloutState, { spec }: ResourceSet): RolloutState => {
    const wave = isFullyPromoted(state) ? undefined : currentWave(state, wavesOf({ spec, members: [] }));
    const next = resumed(state, flags.skipWave ? wave?.name : undefined);
    if (next !== state) return next;
    throw new Error(`the rollout is ${isFullyPromoted(state) ? 'complete' : 'neither paused nor halted'}`);
  };
  return updateRollout(name, flags, transition, ({ failure, target }) =>
    failure ? 'is no longer paused, but its rollout has still failed' : `goes on with revision ${target}`,
  );
}

export function undo(name: string, flags: Flags): Promise<void> {
  const outcome = (state: RolloutState): string =>
    `goes back to revision ${state.target}${isFullyPromoted(state) ? ' on all clusters at once' : ', wave by wave'}`;
  return updateRollout(name, flags, (state) => undoRollout(state, flags.toRevision), outcome);
}

/** Applies a transition to the stored state, and prints the outcome. A transition throws to refuse. */
function updateRollout(
  name: string,
  flags: Flags,
  transition: (state: RolloutState, set: ResourceSet) => RolloutState,
  outcome: (state: RolloutState) => string,
): Promise<void> {
  return withManagement(flags, async (server) => {
    const set = await readSet(server, name);
    const state = await retryOnConflict(async () => {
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
    print(`${name} ${outcome(state)}`);
  });
}

/** A set with no rollout is done when it is Ready. A rollout does not wait for the clusters that it has skipped. */
function progressOf(set: ResourceSet): { message: string; ended?: 'success' | 'failure' } {
  const { conditions, rollout, observedGeneration } = set.status ?? {};
  const [ready, pause] = [findCondition(conditions, 'Ready'), findCondition(conditions, 'Paused')];
  if (!ready || observedGeneration !== set.metadata.generation)
    return { message: 'Waiting for the controller to see the change' };
  if (pause?.status === 'True') return { message: pause.message };
  const fault = ownFaultOf(set);
  if (fault && fault.message !== rollout?.message) return { message: fault.message, ended: 'failure' };
  if (!rollout) return { message: ready.message, ended: ready.status === 'True' ? 'success' : undefined };
  const { phase, message, revision, waves } = rollout;
  if (phase === 'Halted') return { message, ended: 'failure' };
  if (!['Complete', 'Undone', 'RolledBack'].includes(phase)) return { message };
  const remaining = waves.reduce((sum, wave) => sum + wave.clusters - wave.healthy - wave.failed - wave.skipped, 0);
  if (remaining > 0)
    return { message: `Waiting for ${count(remaining, 'cluster')} to be healthy at revision ${revision}` };
  return { message, ended: phase === 'RolledBack' ? 'failure' : 'success' };
}
