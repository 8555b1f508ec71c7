// Chooses the revision of a set that one cluster is to have, from the binding's pin or from the set's rollout.
import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { Inventory } from '../api/inventory.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { isPromotedUntried, type RolloutState } from '../api/rollout-state.js';
import type { RolloutPosition, WaveSpec } from '../api/rollout.js';
import { IMMEDIATE_FIELDS, type ResourceSet } from '../api/set.js';
import { checkOverrides } from '../fleet/overrides.js';
import type { RevisionStanding } from '../inventory/last-good.js';
import { sameJson } from '../lib/json.js';
import { describeSelection, forCluster, hasSameEffect } from '../revisions/cluster-revision.js';
import type { RevisionReader } from '../revisions/reader.js';
import { selectSources, type Revision } from '../revisions/revision.js';
import type { Track } from '../runtime/dependencies.js';
import type { Clock } from '../runtime/timings.js';
import {
  decideRevisionOrder,
  isGood,
  isReturnFrom,
  isRolloutState,
  type CachedRollout,
  type RevisionOrder,
} from './desired-revision.js';
import { isAheadOfState, positionOf } from './rebuild.js';
import type { StoredRevisions } from './revision-store.js';
import { isGated } from './wave-gates.js';
import { findWaveForLabels } from './waves.js';
import { closedAt, describeClosed, recheckAt, type ClosedWindows } from './windows.js';

export interface AssignmentRequest {
  set: ResourceSet;
  cluster: Cluster;
  binding?: Binding;
  inventory: Inventory | undefined;
  track: Track;
}

/** The revision that a rollout or a pin assigns to one cluster. With neither it is empty, and the set's own counts. */
export interface Assignment extends Pick<RevisionOrder, 'turn'> {
  /** A stored revision, or why there is none to apply. */
  frozen?: Revision | Problem;
  /** The rollout has not reached the cluster yet. */
  waiting?: Problem;
  /** The revision that the rollout has yet to bring, if that changes nothing here. */
  sameAs?: string;
  /** The cluster is to have another revision than the set's newest. */
  behind?: boolean;
  /** The cluster is going back to the last good revision. */
  isRollback?: boolean;
  /** Whether the revision that the cluster has now has passed the waves. */
  standing?: RevisionStanding;
  /** The cluster's wave, while it has the revision and the wave has yet to pass. */
  waveOnTrial?: string;
  /** Where the rollout stands, for the cluster to store. */
  position?: RolloutPosition;
  /** The cluster's wave, while no revision of the set has passed the waves. */
  firstRevisionWave?: string;
  /** The binding sets what its set does not allow, so nothing may be applied or pruned. */
  overstep?: Problem;
  /** When the answer may change although no input has, in milliseconds from now. */
  requeueAfter?: number;
}

export interface RolloutPositions {
  /** The reconcile that `track` belongs to runs again when the answer changes for that cluster. */
  positionOf(set: ResourceSet, cluster: NamespacedName, track: Track): CachedRollout;
}

export interface AssignmentsOptions {
  rollouts: RolloutPositions;
  revisions: RevisionReader;
  store: StoredRevisions;
  clock: Clock;
}

/** Says which of a set's revisions a cluster is to have. */
export class Assignments {
  constructor(private readonly options: AssignmentsOptions) {}

  /** Resolves to undefined while the rollout's state has not been read. The caller is woken once it has. */
  async of(request: AssignmentRequest): Promise<Assignment | undefined> {
    const assignment = await this.choose(request);
    if (!assignment) return undefined;
    const defaultStanding = request.set.spec.rollout ? 'unproven' : 'noRollout';
    return { standing: defaultStanding, ...assignment };
  }

  private choose(request: AssignmentRequest): Promise<Assignment | undefined> {
    const overstep = checkOverrides(request.set, request.binding);
    if (overstep) return this.overstepped(request, overstep);
    const pin = request.binding?.spec.revision;
    return pin ? this.pinned(request, pin) : this.byRollout(request);
  }

  /** The cluster is repaired to the revision that it has, if that is stored. */
  private async overstepped({ set, inventory, track }: AssignmentRequest, overstep: Problem): Promise<Assignment> {
    const installed = set.spec.rollout && inventory?.revision;
    const frozen = installed ? await this.options.store.load(set, installed, track) : undefined;
    return { frozen: frozen && !isProblem(frozen) ? frozen : undefined, behind: true, overstep };
  }

  private async pinned({ set, track }: AssignmentRequest, pin: string): Promise<Assignment> {
    const { store, revisions } = this.options;
    const frozen = await store.load(set, pin, track);
    // A pin on the set's newest revision needs no stored copy.
    const isNewest = isProblem(frozen) && (await revisions.read(set, track)).id === pin;
    return isNewest ? {} : { frozen, behind: true };
  }

  private async byRollout(request: AssignmentRequest): Promise<Assignment | undefined> {
    const { set, cluster, inventory, track } = request;
    const { rollouts, revisions } = this.options;
    const { rollout } = set.spec;
    if (!rollout) return {};
    const state = rollouts.positionOf(set, cluster.metadata, track);
    if (state === 'unread') return undefined;
    if (state === 'absent') {
      const sources = selectSources(await revisions.read(set, track));
      const message = 'The set has not stored its first revision yet. If this lasts, its status says why';
      return { frozen: isProblem(sources) ? sources : newProblem('WaitingForRollout', message) };
    }
    if (!isRolloutState(state)) return { frozen: state };
    if (inventory?.position && !inventory.released && isAheadOfState(inventory.position, state)) {
      const message = "The rollout's stored state is older than what this cluster has seen, and is being rebuilt";
      return { frozen: newProblem('WaitingForRollout', message) };
    }
    const assignment = await this.byState(request, state, findWaveForLabels(rollout, cluster.metadata.labels));
    return { ...assignment, position: positionOf(state) };
  }

  private async byState(request: AssignmentRequest, state: RolloutState, wave: WaveSpec): Promise<Assignment> {
    const { set, cluster, inventory, track } = request;
    const { store, clock } = this.options;
    const installed = inventory?.revision;
    const isRollback = isReturnFrom(state, installed);
    const now = clock();
    const order = decideRevisionOrder(state, keyOf(cluster.metadata), inventory);
    const bringsNothing = await this.bringsNothing(request, order.awaited ?? order.revision);
    const timed: TimedOrder = isRollback || bringsNothing ? order : waitForWindow(order, inventory, wave, now);
    const { revision, turn, awaited, closed } = timed;

    const loaded = await store.load(set, revision, track);
    const frozen = isProblem(loaded)
      ? explainUnloaded(loaded, revision, state)
      : (checkRelabelling(request, loaded, state, wave) ?? loaded);
    const assignment: Assignment = {
      frozen,
      turn,
      behind: revision !== state.observed,
      standing: isGood(state, installed) ? 'good' : 'unproven',
      firstRevisionWave: findFirstRevisionWave(state, wave),
    };
    if (!awaited) return { ...assignment, isRollback, waveOnTrial: findWaveOnTrial(state, order, wave) };

    const waiting = describeWait(awaited, wave, closed);
    const staysAsItIs = revision === installed;
    // What a cluster got before its set had a rollout was never stored.
    const wasNeverStored = staysAsItIs && isProblem(frozen) && frozen.reason === 'RevisionNotFound';
    // A cluster that stays at a halted revision is still on trial, whatever the new target is.
    const isOnTrial = staysAsItIs && state.lastGood !== undefined && assignment.standing !== 'good';
    return {
      ...assignment,
      frozen: wasNeverStored ? waiting : frozen,
      waiting: bringsNothing ? undefined : waiting,
      sameAs: bringsNothing ? awaited : undefined,
      waveOnTrial: isOnTrial ? wave.name : undefined,
      requeueAfter: closed && recheckAt(closed, now) - now,
    };
  }

  /** Whether the cluster has another revision that gives it the same as this one, and so has nothing to wait for. */
  private async bringsNothing({ set, cluster, inventory, track }: AssignmentRequest, id: string): Promise<boolean> {
    const installed = replacedBy(id, inventory);
    if (!installed) return false;
    const { store } = this.options;
    const running = await store.load(set, installed, track);
    const next = await store.load(set, id, track);
    return !isProblem(running) && !isProblem(next) && hasSameEffect(running, next, cluster);
  }
}

/** The set's latest revision is stored anew as soon as its sources can be read. Its loss is no failure of that revision. */
function explainUnloaded(problem: Problem, revision: string, { observed }: RolloutState): Problem {
  if (problem.reason !== 'RevisionNotFound' || revision !== observed) return problem;
  const message = `The stored copy of revision ${revision} is lost. It is stored anew once the set's sources can be read`;
  return newProblem('WaitingForSource', message);
}

/**
 * A cluster that got a revision in an early wave has every layer of it at hand. If it is relabelled into a Manual wave, it
 * must not get that wave's layers before they are approved.
 */
function checkRelabelling(
  { cluster, inventory }: AssignmentRequest,
  revision: Revision,
  state: RolloutState,
  wave: WaveSpec,
): Problem | undefined {
  const isUnapproved = wave.approval === 'Manual' && !state.approved?.includes(wave.name);
  const isOnTrial = isGated(state) && inventory?.revision === revision.id && !isGood(state, revision.id);
  if (!isUnapproved || !isOnTrial) return undefined;
  if (sameJson(inventory.selection, describeSelection(forCluster(revision, cluster)))) return undefined;
  const message = `Its labels now choose other layers or value files. It gets those once the wave "${wave.name}" is approved, since its revision ${revision.id} has not passed that wave`;
  return newProblem('WaitingForApproval', message);
}

/** What a cluster is to have once its wave's windows are taken into account. */
interface TimedOrder extends RevisionOrder {
  /** The windows are closed, and the update waits for them. */
  closed?: ClosedWindows;
}

/**
 * The rollout gives turns only inside a window. But a cluster that it skipped, or that had to wait, starts later. If the
 * window has closed by then, the cluster stays at the revision that it has.
 */
function waitForWindow(
  order: RevisionOrder,
  inventory: Inventory | undefined,
  wave: WaveSpec,
  now: number,
): TimedOrder {
  const replaced = replacedBy(order.revision, inventory);
  if (!replaced) return order;
  const closed = closedAt(wave.windows ?? [], now);
  return closed ? { turn: order.turn, revision: replaced, awaited: order.revision, closed } : order;
}

/** The revision that the cluster has, if getting `revision` would start an update. An update that has begun is finished. */
function replacedBy(revision: string, inventory: Inventory | undefined): string | undefined {
  if (!inventory || inventory.released || inventory.revision === revision) return undefined;
  return inventory.entries.every(({ applied }) => applied) ? inventory.revision : undefined;
}

/** The wave's name, if the cluster has the target by its turn and the wave has yet to pass. */
function findWaveOnTrial(state: RolloutState, { turn }: RevisionOrder, { name }: WaveSpec): string | undefined {
  return turn && isGated(state) && !state.passed.includes(name) ? name : undefined;
}

/** The wave's name, if no revision of the set has passed the waves. */
function findFirstRevisionWave(state: RolloutState, { name }: WaveSpec): string | undefined {
  return state.lastGood && !isPromotedUntried(state) ? undefined : name;
}

function describeWait(revision: string, wave: WaveSpec, closed: ClosedWindows | undefined): Problem {
  if (closed) return newProblem('WaitingForWindow', `Revision ${revision} waits for ${describeClosed(closed)}`);
  const gates: string[] = [];
  if (wave.approval === 'Manual') gates.push('manual approval');
  if (wave.windows?.length) gates.push('windows');
  const detail = gates.length > 0 ? `, which has ${gates.join(' and ')}` : '';
  return newProblem('WaitingForRollout', `It gets revision ${revision} in the wave "${wave.name}"${detail}`);
}

/** The set as the assigned revision has it, except for the fields that count at once. */
export function setAsAssigned(set: ResourceSet, { frozen }: Assignment): ResourceSet {
  if (!frozen || isProblem(frozen)) return set;
  const immediate = Object.fromEntries(IMMEDIATE_FIELDS.map((name) => [name, set.spec[name]]));
  return { ...set, spec: { ...frozen.spec, ...immediate } };
}
