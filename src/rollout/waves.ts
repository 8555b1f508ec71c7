// Sorts a set's clusters into the waves of its rollout.
import { durationMs } from '../api/duration.js';
import { resolveAmount } from '../api/fields.js';
import type { RolloutState } from '../api/rollout-state.js';
import { LAST_WAVE, type MaintenanceWindow, type RolloutSpec, type WaveSpec } from '../api/rollout.js';
import { selects } from '../api/selector.js';
import type { SetSpec } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';

export interface Wave {
  name: string;
  /** Undefined if the spec gives no `soak`. */
  soakMs: number | undefined;
  hasSelector: boolean;
  /** The wave has a `clusterSelector` and is not `optional`, so it holds the rollout while it has no clusters. */
  needsClusters: boolean;
  isManual: boolean;
  windows: MaintenanceWindow[];
  /** The wave's clusters, sorted by name. A pinned cluster is in no wave. */
  members: Member[];
}

/** The wave of a cluster with these labels. */
export function findWaveForLabels({ waves = [] }: RolloutSpec, labels: Record<string, string> | undefined): WaveSpec {
  return (
    waves.find(({ clusterSelector }) => !clusterSelector || selects(clusterSelector, labels)) ?? { name: LAST_WAVE }
  );
}

/** The waves in order, including the implicit last one. */
export function buildWaves({ spec: { rollout = {} }, members }: { spec: SetSpec; members: Member[] }): Wave[] {
  const declared = rollout.waves ?? [];
  const coversEveryCluster = declared.some(({ clusterSelector }) => !clusterSelector);
  const all: WaveSpec[] = coversEveryCluster ? declared : [...declared, { name: LAST_WAVE }];
  const unpinned = members.filter(({ binding }) => !binding?.spec.revision).sort((a, b) => (a.key < b.key ? -1 : 1));
  return all.map(({ name, soak, clusterSelector, optional, approval, windows = [] }) => ({
    name,
    soakMs: soak === undefined ? undefined : durationMs(soak),
    hasSelector: clusterSelector !== undefined,
    needsClusters: clusterSelector !== undefined && !optional,
    isManual: approval === 'Manual',
    windows,
    members: unpinned.filter(({ labels }) => findWaveForLabels(rollout, labels).name === name),
  }));
}

export function currentWave(state: RolloutState, waves: readonly Wave[]): Wave | undefined {
  return waves.find(({ name }) => !state.passed.includes(name));
}

/** The current wave and those before it. A cluster may have come back to one of those, or been labelled for it. */
export function reachedWaves(state: RolloutState, waves: readonly Wave[]): Wave[] {
  const current = currentWave(state, waves);
  return current ? waves.slice(0, waves.indexOf(current) + 1) : [...waves];
}

/** How many more of the set's `total` clusters may start under `maxConcurrent`, while `busy` are in progress. */
export function freeSlots({ maxConcurrent = Infinity }: RolloutSpec, total: number, busy: number): number {
  return Math.max(Math.ceil(resolveAmount(maxConcurrent, total)) - busy, 0);
}
