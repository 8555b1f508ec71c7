// In a set with a rollout, the uninstalls after a selector edit go wave by wave. A wave starts once the previous wave is
// done and has soaked.
import { timestamp } from '../../api/conditions.js';
import type { DeletionsStatus } from '../../api/deletion-guard.js';
import type { RolloutSpec } from '../../api/rollout.js';
import type { SetSpec } from '../../api/set.js';
import { buildWaves, findWaveForLabels, freeSlots } from '../../rollout/waves.js';
import { byClusterName, sortedIds, type Departure, type Departures } from './departures.js';

export interface UninstallWaveInput extends Departures {
  spec: SetSpec;
  /** The set's current `status.deletions`. */
  before: DeletionsStatus | undefined;
  isRolloutPaused: boolean;
  /** In epoch milliseconds. */
  now: number;
}

type WaveProgress = Pick<DeletionsStatus, 'wave' | 'allowedAt' | 'soakUntil'>;

export interface AllowedUninstalls {
  /** The ids of the departures whose uninstall may go ahead. */
  allowed: Set<string>;
  /** The fields of `status.deletions` about the uninstalls that wait for their wave. Empty if none waits. */
  queue: WaveProgress & Pick<DeletionsStatus, 'waiting'>;
}

/** An uninstall that takes longer, as when its shard does not run, stops delaying the others. */
const UNINSTALL_TIMEOUT_MS = 10 * 60_000;

/** Says which of the `cleared` uninstalls, those that await no approval, may go ahead now. */
export function allowByWave(input: UninstallWaveInput, cleared: Departure[]): AllowedUninstalls {
  const { rollout } = input.spec;
  const allowedEarlier = new Set(input.before?.allowed);
  const needsWave = ({ id, bySelector }: Departure): boolean => bySelector && !allowedEarlier.has(id);
  const queued = cleared.filter(needsWave);
  if (!rollout || queued.length === 0) return { allowed: new Set(sortedIds(cleared)), queue: {} };

  const inProgress = cleared.filter((departure) => !needsWave(departure));
  const { admitted, progress } = advanceQueue(input, rollout, queued, countBusy(input, inProgress));
  const waiting = queued.filter((departure) => !admitted.includes(departure));
  const queue = waiting.length > 0 ? { waiting: sortedIds(waiting), ...progress } : {};
  return { allowed: new Set(sortedIds([...inProgress, ...admitted])), queue };
}

/** A paused cluster is uninstalled from once it is resumed, and delays no other. */
function countBusy({ before, now }: UninstallWaveInput, inProgress: Departure[]): number {
  const isOverdue = now - Date.parse(before?.allowedAt ?? '') >= UNINSTALL_TIMEOUT_MS;
  return isOverdue ? 0 : inProgress.filter(({ paused }) => !paused).length;
}

/** Admits uninstalls of the first wave that has any queued, unless the previous wave is still busy or soaking. */
function advanceQueue(
  { spec, before = {}, departures, staying, isRolloutPaused, now }: UninstallWaveInput,
  rollout: RolloutSpec,
  queued: Departure[],
  busy: number,
): { admitted: Departure[]; progress: WaveProgress } {
  const waves = buildWaves({ spec, members: [] });
  const queuedIn = (name: string | undefined): Departure[] =>
    queued.filter(({ labels }) => findWaveForLabels(rollout, labels).name === name);
  const wave = waves.find(({ name }) => queuedIn(name).length > 0)?.name;
  const previous = waves.find(({ name }) => name === before.wave && name !== wave);
  const { allowedAt } = before;

  if (isRolloutPaused || (previous && busy > 0)) {
    return { admitted: [], progress: { wave: before.wave, allowedAt, soakUntil: before.soakUntil } };
  }
  if (previous?.soakMs) {
    // Round up, since a timestamp has whole seconds.
    const soakUntil = before.soakUntil ?? timestamp(new Date(now + previous.soakMs + 999));
    if (now < Date.parse(soakUntil)) return { admitted: [], progress: { wave: previous.name, allowedAt, soakUntil } };
  }

  const slots = freeSlots(rollout, staying.all + departures.length, busy);
  const next = queuedIn(wave).sort(byClusterName);
  const starting = next.filter(({ paused }) => !paused).slice(0, slots);
  const restartsTimeout = starting.length > 0 || !allowedAt;
  return {
    admitted: [...starting, ...next.filter(({ paused }) => paused)],
    progress: { wave, allowedAt: restartsTimeout ? timestamp(new Date(now)) : allowedAt },
  };
}
