// What an approval lets through: all that differs between the rollout's target and what the wave's clusters run.
import { describeEntry, sameEntry } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { canonicalJson, sameJson } from '../lib/json.js';
import { digestsOfParts } from '../revisions/changes.js';
import { describeSelection, forCluster, type ClusterRevision } from '../revisions/cluster-revision.js';
import { offeredVersions, type Revision } from '../revisions/revision.js';
import type { RolloutSnapshot } from './cluster-phase.js';

/** By id. One that is no longer stored is undefined. */
type LoadedRevisions = ReadonlyMap<string, Revision | undefined>;

export interface WaveChanges {
  /** The stored revisions that the clusters run. */
  from: string[];
  /** The versions that move, such as `Addon cilium 1.19.6 -> 1.20.0`. */
  moves: string[];
  /** The inputs that differ, by name. */
  inputs: string[];
}

/** The revisions that `listWaveChanges` needs. */
export function listRevisionsInUse({ state, members }: RolloutSnapshot): Set<string> {
  const ids = [state.target, state.lastGood, ...members.map(({ binding }) => binding?.status?.appliedRevision)];
  return new Set(ids.filter((id) => id !== undefined));
}

export function listWaveChanges(
  { state }: RolloutSnapshot,
  members: Member[],
  revisions: LoadedRevisions,
): WaveChanges {
  const target = revisions.get(state.target);
  const from = new Set<string>();
  const moves = new Set<string>();
  const inputsByCase = new Map<string, string[]>();
  for (const member of members) {
    const { cluster, binding } = member;
    const runningId = binding?.status?.appliedRevision ?? state.lastGood;
    if (runningId && runningId !== state.target && revisions.get(runningId)) from.add(runningId);
    if (!target || !cluster || !runningId) continue;
    const next = forCluster(target, cluster);
    for (const move of describeVersionMoves(next, member)) moves.add(move);
    const stored = revisions.get(runningId);
    const running = stored && forCluster(stored, cluster);
    const installed = binding?.status?.selection;
    // Most clusters of a wave are alike, and hashing a revision is not cheap.
    const key = canonicalJson([runningId, installed, running && describeSelection(running), describeSelection(next)]);
    if (inputsByCase.has(key)) continue;
    const inputs = running
      ? differingInputs(running, next)
      : [`whatever differs from revision ${runningId}, which is no longer stored`];
    const isRelabelled =
      running && binding?.status?.appliedRevision && !sameJson(installed, describeSelection(running));
    inputsByCase.set(key, isRelabelled ? [...inputs, 'the layers or value files of a relabelled cluster'] : inputs);
  }
  return { from: [...from].sort(), moves: [...moves], inputs: [...new Set([...inputsByCase.values()].flat())] };
}

function differingInputs(running: ClusterRevision, next: ClusterRevision): string[] {
  const before = digestsOfParts(running);
  const after = digestsOfParts(next);
  return Object.keys({ ...after, ...before }).filter((name) => before[name] !== after[name]);
}

function describeVersionMoves(next: ClusterRevision, { binding }: Member): string[] {
  return offeredVersions(next).flatMap(({ entry, versions }) => {
    const running = binding?.status?.resources?.find((reported) => sameEntry(reported, entry))?.version;
    if (!running || versions.includes(running)) return [];
    return `${describeEntry(entry)} ${running} -> ${versions.join(' or ')}`;
  });
}
