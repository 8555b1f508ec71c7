// Decides which of the clusters that a set no longer selects are uninstalled from, and which wait.
import { timestamp } from '../api/conditions.js';
import type { DeletionsStatus, PendingApproval, Selectors } from '../api/deletion-guard.js';
import { amountOf } from '../api/fields.js';
import { digestOf, sameJson } from '../api/json.js';
import { count, namesOf } from '../api/reasons.js';
import type { RolloutSpec } from '../api/rollout.js';
import type { SetSpec } from '../api/set.js';
import { selectorsOf, type Departure } from '../fleet/uninstall-holds.js';
import { waveNameOf, wavesOf } from './waves.js';

export interface GuardInput {
  setUid: string;
  spec: SetSpec;
  before: DeletionsStatus | undefined;
  departures: Departure[];
  /** The clusters that have the set and keep it, and how many of those match the selectors both before and after an edit. */
  staying: { all: number; selected: number };
  /** The ids in the approvals that are not spent. */
  approved: ReadonlySet<string>;
  /** Clusters are still leaving, so the size of the change is not known yet. */
  isUnderWay: boolean;
  isRolloutPaused: boolean;
  /** In milliseconds. */
  now: number;
}

export interface GuardResult {
  status: DeletionsStatus;
  pending?: PendingApproval;
  /** The approval that this result uses up. */
  used?: PendingApproval;
}

const WINDOW_MS = 10 * 60_000;
const MAX_EDITS = 20;

/** An uninstall that takes longer, as in a shard that does not run, holds the others back no more. */
const WAVE_PATIENCE_MS = 10 * 60_000;

export function guardUninstalls(input: GuardInput): GuardResult {
  const { spec, before = {}, departures, now } = input;
  if (spec.deletionPolicy !== 'Delete') return { status: {} };
  const isGuarded = spec.deletionGuard?.maxClusters !== undefined;
  const [wasHeld, wasWaiting, wasAllowed] = [new Set(before.held), new Set(before.waiting), new Set(before.allowed)];
  const passed = departures.filter(({ id }) => wasWaiting.has(id) || wasAllowed.has(id));
  const open = departures.filter(({ id }) => !wasWaiting.has(id) && !wasAllowed.has(id));
  const recent = (before.recent ?? []).filter(({ time }) => now - Date.parse(time) < WINDOW_MS);
  // A hold does not lapse, or undoing a mistake cluster by cluster would uninstall from the last few.
  const judged = open.filter(({ bySelector }) => isGuarded || bySelector);
  const cause = causeOfHold(input, judged, recent);
  const held = judged.filter(({ id }) => cause !== undefined || wasHeld.has(id));
  const heldSince = held.length > 0 ? (before.heldSince ?? timestamp(new Date(now))) : undefined;
  const action = heldSince === undefined ? undefined : approvalFor(input, held, heldSince, cause);
  const used = action && input.approved.has(action.id) ? action : undefined;
  const free = isGuarded && input.isUnderWay ? [] : open.filter((one) => !held.includes(one));
  if (isGuarded && free.length > 0) recent.push({ time: timestamp(new Date(now)), clusters: free.length });
  const { allowed, ...wave } = throughWaves(input, [...passed, ...free, ...(used ? held : [])], wasAllowed);
  const isSettled = departures.every(({ id, bySelector }) => !bySelector || allowed.has(id));
  return {
    status: {
      ...(isSettled ? { selectors: selectorsOf(spec) } : withEdit(before, selectorsOf(spec))),
      ...(!used && { held: listed(held.map(({ id }) => id).sort()), heldSince }),
      allowed: listed([...allowed].sort()),
      ...wave,
      recent: listed(recent),
    },
    pending: used ? undefined : action,
    used,
  };
}

/** A cluster may have got the set under any of the edits, and lose it by the next. */
function withEdit(
  { selectors, edits = [] }: DeletionsStatus,
  now: Selectors,
): Pick<DeletionsStatus, 'selectors' | 'edits'> {
  return { selectors, edits: [...edits.filter((edit) => !sameJson(edit, now)), now].slice(-MAX_EDITS) };
}

/** Why these uninstalls need an approval, if they do. */
function causeOfHold(
  { spec, departures, staying }: GuardInput,
  judged: Departure[],
  recent: NonNullable<DeletionsStatus['recent']>,
): string | undefined {
  const bySelector = departures.filter((one) => one.bySelector).length;
  if (bySelector >= 2 && staying.selected === 0 && judged.some((one) => one.bySelector))
    return 'A selector edit takes the set off all of its clusters';
  const max = spec.deletionGuard?.maxClusters;
  if (max === undefined) return undefined;
  const earlier = recent.reduce((sum, { clusters }) => sum + clusters, 0);
  const limit = Math.max(Math.floor(amountOf(max, staying.all + judged.length + earlier)), 1);
  if (judged.length + earlier <= limit) return undefined;
  const lately = earlier > 0 ? `, and ${count(earlier, 'other')} left in the last ten minutes` : '';
  return `deletionGuard.maxClusters is ${max}${lately}`;
}

function approvalFor(
  { setUid, departures, staying }: GuardInput,
  held: Departure[],
  since: string,
  cause = 'It is what remains of a larger change that was held',
): PendingApproval {
  const names = namesOf(held.map(({ clusterName }) => clusterName).sort());
  const total = count(staying.all + departures.length, 'cluster');
  return {
    id: digestOf([setUid, since, held.map(({ id }) => id).sort()]).slice(0, 10),
    action: 'Uninstall',
    message: `${held.length} of ${total} no longer ${held.length === 1 ? 'matches' : 'match'}: ${names}. ${cause}`,
  };
}

type WaveStatus = Pick<DeletionsStatus, 'waiting' | 'wave' | 'allowedAt' | 'soakUntil'>;

/** Uninstalls after a selector edit go wave by wave, each once the one before is gone and has soaked. */
function throughWaves(
  input: GuardInput,
  cleared: Departure[],
  wasAllowed: ReadonlySet<string>,
): WaveStatus & { allowed: Set<string> } {
  const { rollout } = input.spec;
  const queued = rollout ? cleared.filter(({ id, bySelector }) => bySelector && !wasAllowed.has(id)) : [];
  const going = cleared.filter((one) => !queued.includes(one));
  const { admitted = [], ...position } = rollout && queued.length > 0 ? nextWave(input, rollout, queued, going) : {};
  const waiting = listed(queued.flatMap((one) => (admitted.includes(one) ? [] : one.id)).sort());
  return { allowed: new Set([...going, ...admitted].map(({ id }) => id)), ...(waiting && { waiting, ...position }) };
}

function nextWave(
  { spec, before = {}, departures, staying, isRolloutPaused, now }: GuardInput,
  rollout: RolloutSpec,
  queued: Departure[],
  going: Departure[],
): Omit<WaveStatus, 'waiting'> & { admitted?: Departure[] } {
  const waves = wavesOf({ spec: { ...spec, rollout }, members: [] });
  const inWave = (name: string | undefined): Departure[] =>
    queued.filter(({ labels }) => waveNameOf(rollout, labels) === name);
  const wave = waves.find(({ name }) => inWave(name).length > 0)?.name;
  // A paused cluster is uninstalled from when it is resumed, and holds no other back.
  const { allowedAt } = before;
  const isOverdue = now - Date.parse(allowedAt ?? '') >= WAVE_PATIENCE_MS;
  const busy = isOverdue ? 0 : going.filter(({ paused }) => !paused).length;
  const previous = waves.find(({ name }) => name === before.wave && name !== wave);
  if (isRolloutPaused || (previous && busy > 0)) return { wave: before.wave, allowedAt, soakUntil: before.soakUntil };
  if (previous && previous.soakMs > 0) {
    const soakUntil = before.soakUntil ?? timestamp(new Date(now + previous.soakMs + 999));
    if (now < Date.parse(soakUntil)) return { wave: previous.name, allowedAt, soakUntil };
  }
  const room = Math.ceil(amountOf(rollout.maxConcurrent ?? Infinity, staying.all + departures.length)) - busy;
  const next = inWave(wave).sort((a, b) => (a.clusterName < b.clusterName ? -1 : 1));
  const running = next.filter(({ paused }) => !paused).slice(0, Math.max(room, 0));
  const admitted = [...running, ...next.filter(({ paused }) => paused)];
  return { wave, admitted, allowedAt: running.length > 0 || !allowedAt ? timestamp(new Date(now)) : allowedAt };
}

function listed<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}
