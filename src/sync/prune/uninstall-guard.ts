// Decides, for each cluster that is to lose a set, whether its uninstall is held for an approval, waits for its
// wave, or is allowed.
import { timestamp } from '../../api/conditions.js';
import type { DeletionGuard, DeletionsStatus, PendingApproval, Selectors } from '../../api/deletion-guard.js';
import { amountOf } from '../../api/fields.js';
import type { RolloutSpec } from '../../api/rollout.js';
import { describeEntry, entriesOf, type SetSpec } from '../../api/set.js';
import { digestOf, sameJson } from '../../lib/json.js';
import { count, namesOf } from '../../lib/text.js';
import { freeSlots, waveFor, wavesOf } from '../../rollout/waves.js';
import type { Departure } from './departures.js';
import { selectorsOf } from './uninstall-verdict.js';

export interface GuardInput {
  setUid: string;
  spec: SetSpec;
  /** The set is a CNI or a cloud provider, or may be. */
  isFoundation?: boolean;
  /** The ids of the departures that a deleted CRD or namespace causes. Those orphan, so they are never held. */
  cascading?: ReadonlySet<string>;
  /** The set's current `status.deletions`. */
  before: DeletionsStatus | undefined;
  departures: Departure[];
  /** How many clusters keep the set, and how many of those match the selectors both before and after an edit. */
  staying: { all: number; selected: number };
  /** The ids named by AddonApprovals that have not been used yet. */
  approved: ReadonlySet<string>;
  /** Clusters are still leaving, so the size of the change is not known yet. */
  isUnderWay: boolean;
  isRolloutPaused: boolean;
  /** In epoch milliseconds. */
  now: number;
}

export interface GuardResult {
  status: DeletionsStatus;
  pending?: PendingApproval;
  /** The approval that this result uses up. */
  used?: PendingApproval;
}

/** `maxClusters` counts the uninstalls within this window. */
const WINDOW_MS = 10 * 60_000;
const MAX_EDITS = 20;

/** An uninstall that takes longer, as when its shard does not run, stops holding up the others. */
const UNINSTALL_TIMEOUT_MS = 10 * 60_000;

export function guardUninstalls(input: GuardInput): GuardResult {
  const { spec, before = {}, departures, now } = input;
  if (spec.deletionPolicy !== 'Delete') return { status: {} };
  const isLimited = (departure: Departure): boolean => countsTowardLimit(input, departure);
  const [wasHeld, wasWaiting, wasAllowed] = [new Set(before.held), new Set(before.waiting), new Set(before.allowed)];
  const clearedEarlier = departures.filter(({ id }) => wasWaiting.has(id) || wasAllowed.has(id));
  const undecided = departures.filter(({ id }) => !wasWaiting.has(id) && !wasAllowed.has(id));
  const recent = (before.recent ?? []).filter(({ time }) => now - Date.parse(time) < WINDOW_MS);
  const guarded = undecided.filter((departure) => isLimited(departure) || departure.bySelector);
  const cause = causeOfHold(input, guarded, recent);
  // A hold never expires, or reverting a mistake cluster by cluster would uninstall from the last few.
  const held = guarded.filter(({ id }) => cause !== undefined || wasHeld.has(id));
  const heldSince = held.length > 0 ? (before.heldSince ?? timestamp(new Date(now))) : undefined;
  const approval = heldSince === undefined ? undefined : approvalFor(input, held, heldSince, cause);
  const used = approval && input.approved.has(approval.id) ? approval : undefined;
  const clearedNow = undecided.filter(
    (departure) => !held.includes(departure) && !(input.isUnderWay && isLimited(departure)),
  );
  const counted = clearedNow.filter(isLimited).length;
  if (counted > 0) recent.push({ time: timestamp(new Date(now)), clusters: counted });
  const cleared = [...clearedEarlier, ...clearedNow, ...(used ? held : [])];
  const { allowed, ...wave } = allowByWave(input, cleared, wasAllowed);
  const areEditsDone = departures.every(({ id, bySelector }) => !bySelector || allowed.has(id));
  return {
    status: {
      ...(areEditsDone ? { selectors: selectorsOf(spec) } : withEdit(before, selectorsOf(spec))),
      ...(!used && { held: nonEmpty(held.map(({ id }) => id).sort()), heldSince }),
      allowed: nonEmpty([...allowed].sort()),
      ...wave,
      recent: nonEmpty(recent),
    },
    pending: used ? undefined : approval,
    used,
  };
}

/** The number or share of clusters that may lose the set within the window, if there is a limit. */
function maxClustersOf({ spec, isFoundation }: GuardInput): DeletionGuard['maxClusters'] {
  return spec.deletionGuard?.maxClusters ?? (isFoundation ? 1 : undefined);
}

/** Deleting a set or a written binding is taken as meant, except for a CNI or a cloud provider. */
function countsTowardLimit(input: GuardInput, { id, byDeletion }: Departure): boolean {
  if (!byDeletion) return maxClustersOf(input) !== undefined;
  return input.isFoundation === true && !input.cascading?.has(id);
}

/** Remembers every selector edit: a cluster may have got the set under one edit, and lose it by the next. */
function withEdit(
  { selectors, edits = [] }: DeletionsStatus,
  current: Selectors,
): Pick<DeletionsStatus, 'selectors' | 'edits'> {
  return { selectors, edits: [...edits.filter((edit) => !sameJson(edit, current)), current].slice(-MAX_EDITS) };
}

/** Why these uninstalls need an approval, if they do. */
function causeOfHold(
  input: GuardInput,
  guarded: Departure[],
  recent: NonNullable<DeletionsStatus['recent']>,
): string | undefined {
  const { spec, before, departures, staying } = input;
  const bySelector = departures.filter((one) => one.bySelector).length;
  if (bySelector >= 2 && staying.selected === 0 && guarded.some((one) => one.bySelector))
    return 'A selector edit takes the set off all of its clusters';
  const max = maxClustersOf(input);
  if (max === undefined) return undefined;
  const recentCount = recent.reduce((sum, { clusters }) => sum + clusters, 0);
  const limit = Math.max(Math.floor(amountOf(max, staying.all + guarded.length + recentCount)), 1);
  if (guarded.length + recentCount <= limit) {
    // These may be the rest of a hold, or follow others that have just left. A share of 100% would allow that too.
    const isLost = before?.selectors === undefined;
    return isLost && max !== '100%'
      ? "The set's status was lost, so it is not known how many others have left"
      : undefined;
  }
  const recentNote = recentCount > 0 ? `, and ${count(recentCount, 'other')} left in the last ten minutes` : '';
  const rule =
    spec.deletionGuard?.maxClusters === undefined
      ? 'Only one cluster in ten minutes may lose a CNI or a cloud provider without an approval'
      : `deletionGuard.maxClusters is ${max}`;
  return rule + recentNote;
}

function approvalFor(
  { setUid, spec, departures, staying }: GuardInput,
  held: Departure[],
  since: string,
  cause = 'It is what remains of a larger change that was held',
): PendingApproval {
  const names = namesOf(held.map(({ clusterName }) => clusterName).sort());
  const total = count(staying.all + departures.length, 'cluster');
  const stopsMatching = held.length === 1 ? 'no longer matches' : 'no longer match';
  const change = held.some(({ byDeletion }) => byDeletion) ? 'would lose the set' : stopsMatching;
  return {
    id: digestOf([setUid, since, held.map(({ id }) => id).sort()]).slice(0, 10),
    action: 'Uninstall',
    message: `${held.length} of ${total} ${change}: ${names}. ${cause}. ${describeLoss(spec, held)}`,
  };
}

/** Names the objects on one of the clusters. Until a binding has reported them, it names the entries that they come from. */
function describeLoss(spec: SetSpec, held: Departure[]): string {
  const reported = held.filter(({ objects }) => objects !== undefined);
  const [first] = reported.sort((a, b) => (a.clusterName < b.clusterName ? -1 : 1));
  return first
    ? `On ${first.clusterName} it deletes up to ${first.objects}`
    : `It deletes the objects of ${namesOf(entriesOf(spec).map(describeEntry))}`;
}

type WaveStatus = Pick<DeletionsStatus, 'waiting' | 'wave' | 'allowedAt' | 'soakUntil'>;

/** Uninstalls after a selector edit go wave by wave. A wave starts once the previous one is done and has soaked. */
function allowByWave(
  input: GuardInput,
  cleared: Departure[],
  wasAllowed: ReadonlySet<string>,
): WaveStatus & { allowed: Set<string> } {
  const { rollout } = input.spec;
  const queued = rollout ? cleared.filter(({ id, bySelector }) => bySelector && !wasAllowed.has(id)) : [];
  const inProgress = cleared.filter((one) => !queued.includes(one));
  const { admitted = [], ...progress } =
    rollout && queued.length > 0 ? nextWave(input, rollout, queued, inProgress) : {};
  const waiting = nonEmpty(queued.flatMap((one) => (admitted.includes(one) ? [] : one.id)).sort());
  const allowed = new Set([...inProgress, ...admitted].map(({ id }) => id));
  return waiting ? { allowed, waiting, ...progress } : { allowed };
}

function nextWave(
  { spec, before = {}, departures, staying, isRolloutPaused, now }: GuardInput,
  rollout: RolloutSpec,
  queued: Departure[],
  inProgress: Departure[],
): Omit<WaveStatus, 'waiting'> & { admitted?: Departure[] } {
  const waves = wavesOf({ spec, members: [] });
  const inWave = (name: string | undefined): Departure[] =>
    queued.filter(({ labels }) => waveFor(rollout, labels).name === name);
  const wave = waves.find(({ name }) => inWave(name).length > 0)?.name;
  const { allowedAt } = before;
  const isOverdue = now - Date.parse(allowedAt ?? '') >= UNINSTALL_TIMEOUT_MS;
  // A paused cluster is uninstalled from once it is resumed, and holds up no other.
  const busy = isOverdue ? 0 : inProgress.filter(({ paused }) => !paused).length;
  const previous = waves.find(({ name }) => name === before.wave && name !== wave);
  if (isRolloutPaused || (previous && busy > 0)) return { wave: before.wave, allowedAt, soakUntil: before.soakUntil };
  if (previous && previous.soakMs > 0) {
    // Round up, since a timestamp has whole seconds.
    const soakUntil = before.soakUntil ?? timestamp(new Date(now + previous.soakMs + 999));
    if (now < Date.parse(soakUntil)) return { wave: previous.name, allowedAt, soakUntil };
  }
  const slots = freeSlots(rollout, staying.all + departures.length, busy);
  const next = inWave(wave).sort((a, b) => (a.clusterName < b.clusterName ? -1 : 1));
  const running = next.filter(({ paused }) => !paused).slice(0, slots);
  const admitted = [...running, ...next.filter(({ paused }) => paused)];
  return { wave, admitted, allowedAt: running.length > 0 || !allowedAt ? timestamp(new Date(now)) : allowedAt };
}

function nonEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}
