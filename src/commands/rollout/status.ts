import { findCondition } from '../../api/conditions.js';
import { SET_KIND } from '../../api/names.js';
import { keyOf } from '../../api/object.js';
import { isFailure } from '../../api/reasons.js';
import type { RolloutStatus } from '../../api/rollout.js';
import type { ResourceSet } from '../../api/set.js';
import { findOwnObstacle } from '../../fleet/member-state.js';
import { pathOf } from '../../kube/paths.js';
import { count } from '../../lib/text.js';
import { suggestRemedies } from '../../rollout/remedies.js';
import { approveCommand } from '../../sync/approvals.js';
import { followCollection } from '../../workspace/fleet-reader.js';
import { printData } from '../shared/data-output.js';
import { remedyLines } from '../shared/remedy-text.js';
import { lookUntil, readSet, withManagement, type ManagementAccess } from '../shared/server.js';
import { detectStyle, print, table, wrap } from '../shared/terminal.js';
import type { RolloutStatusFlags } from './flags.js';

export function runRolloutStatus(name: string, flags: RolloutStatusFlags): Promise<void> {
  return withManagement(flags, async (server) => {
    const set = await watchRollout(server, name, flags);
    if (assessRollout(set).state === 'failed') process.exitCode = 1;
    const { rollout } = set.status ?? {};
    if (flags.output) return printData(rollout ?? set.status, flags.output);
    if (!rollout) return;
    if (rollout.waves.length > 0) print(`\n${waveTable(rollout.waves)}`);
    const remedies = remedyLines(suggestRemedies(set.metadata, rollout));
    if (remedies.length > 0) print(['', 'Apply a correction. Or:', ...remedies].join('\n'));
  });
}

/** Prints the progress until the rollout ends, or once without --watch. Returns the set as it was last seen. */
async function watchRollout(server: ManagementAccess, name: string, flags: RolloutStatusFlags): Promise<ResourceSet> {
  const { client, namespace } = server;
  const key = keyOf({ namespace, name });
  let set = await readSet(server, name);
  const sets = { path: pathOf(SET_KIND, { namespace }), objects: new Map([[key, set]]) };
  let printed = '';
  const check = (): boolean => {
    const current = sets.objects.get(key);
    if (!current) throw new Error(`the set ${name} has been deleted`);
    set = current;
    const { state, message } = assessRollout(set);
    const text = [...wrap(message, detectStyle()), ...approvalLines(set)].join('\n');
    if (text !== printed && !flags.output) print(text);
    printed = text;
    return state !== 'underWay' || !flags.watch;
  };
  await lookUntil(
    check,
    (signal, onChange) => followCollection(client, sets, signal, onChange),
    Date.now,
    flags.timeout,
  );
  return set;
}

/** The commands are not wrapped, so that they can be copied. */
function approvalLines(set: ResourceSet): string[] {
  if (set.status?.observedGeneration !== set.metadata.generation) return [];
  return (set.status?.approvals ?? [])
    .filter(({ wave }) => wave)
    .flatMap(({ id, wave }) => [`To approve the wave ${wave}:`, `  ${approveCommand(set)} --id ${id}`]);
}

function waveTable(waves: RolloutStatus['waves']): string {
  const rows = [
    ['WAVE', 'CLUSTERS', 'HEALTHY', 'FAILED', 'SKIPPED', 'NEEDS'],
    ...waves.map((wave) =>
      [wave.name, wave.clusters, wave.healthy, wave.failed, wave.skipped, describeNeeds(wave) || '-'].map(String),
    ),
  ];
  return table(waves.some(describeNeeds) ? rows : rows.map((row) => row.slice(0, -1)));
}

function describeNeeds({ clusters, unchanged, approved, nextWindow }: RolloutStatus['waves'][number]): string {
  if (unchanged === clusters) return 'nothing: no change';
  const needs: string[] = [];
  if (approved === false) needs.push('approval');
  if (nextWindow) needs.push(`window at ${nextWindow}`);
  return needs.join(', ');
}

interface RolloutAssessment {
  state: 'underWay' | 'succeeded' | 'failed';
  message: string;
}

/** Whether `rollout status` goes on waiting. A set with no rollout has succeeded when it is Ready. */
export function assessRollout(set: ResourceSet): RolloutAssessment {
  const { conditions, rollout, observedGeneration } = set.status ?? {};
  const ready = findCondition(conditions, 'Ready');
  if (!ready || observedGeneration !== set.metadata.generation)
    return { state: 'underWay', message: 'Waiting for the controller to see the change' };
  const pause = findCondition(conditions, 'Paused');
  if (pause?.status === 'True') return { state: 'underWay', message: pause.message };
  const own = findOwnObstacle(set);
  if (own && own.message !== rollout?.message)
    return { state: isFailure(own.reason) ? 'failed' : 'underWay', message: own.message };
  if (rollout) return assessWaves(rollout);
  return { state: ready.status === 'True' ? 'succeeded' : 'underWay', message: ready.message };
}

/** A rollout does not wait for the clusters that it has skipped. */
function assessWaves({ phase, message, revision, waves }: RolloutStatus): RolloutAssessment {
  if (phase === 'Halted') return { state: 'failed', message };
  if (!['Complete', 'Undone', 'RolledBack'].includes(phase)) return { state: 'underWay', message };
  const remaining = waves.reduce((sum, wave) => sum + wave.clusters - wave.healthy - wave.failed - wave.skipped, 0);
  if (remaining > 0)
    return {
      state: 'underWay',
      message: `Waiting for ${count(remaining, 'cluster')} to be healthy at revision ${revision}`,
    };
  return { state: phase === 'RolledBack' ? 'failed' : 'succeeded', message };
}
