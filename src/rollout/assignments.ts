import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { Inventory } from '../api/inventory.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { isPromotedUntried, type RolloutState } from '../api/rollout-state.js';
import type { RolloutPosition, WaveSpec } from '../api/rollout.js';
import type { ResourceSet } from '../api/set.js';
import { overstepOf } from '../fleet/overrides.js';
import type { RevisionStanding } from '../inventory/last-good.js';
import { sourcesOf, type Revision, type RevisionReader } from '../revisions/revision.js';
import type { Track } from '../runtime/dependencies.js';
import type { Clock } from '../runtime/timings.js';
import { isGood, isReturnFrom, isState, orderFor, type Order, type Position } from './desired-revision.js';
import { isAhead, positionOf } from './rebuild.js';
import type { RevisionStore } from './revision-store.js';
import { isGated } from './wave-gates.js';
import { waveFor } from './waves.js';
import { closedAt, describeClosed, recheckAt, type Closed } from './windows.js';

export interface AssignmentRequest {
  set: ResourceSet;
  cluster: Cluster;
  binding?: Binding;
  inventory: Inventory | undefined;
  track: Track;
}

/** The revision that a rollout or a pin assigns to one cluster. With neither it is empty, and the set's own counts. */
export interface Assignment extends Pick<Order, 'turn'> {
  /** A stored revision, or why there is none to apply. */
  frozen?: Revision | Problem;
  /** The rollout has not reached the cluster yet. */
  waiting?: Problem;
  /** The cluster is to have another revision than the set's newest. */
  behind?: boolean;
  /** The cluster is going back to the last good revision. */
  isRollback?: boolean;
  /** That of the revision which the cluster has now. */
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
  positionOf(set: ResourceSet, cluster: NamespacedName, track: Track): Position;
}

export interface AssignmentsOptions {
  rollouts: RolloutPositions;
  revisions: RevisionReader;
  store: RevisionStore;
  clock: Clock;
}

/** Says which of a set's revisions a cluster is to have. */
export class Assignments {
  constructor(private readonly options: AssignmentsOptions) {}

  /** Undefined: not known yet. The caller is woken when it is. */
  async of(request: AssignmentRequest): Promise<Assignment | undefined> {
    const assignment = await this.choose(request);
    return assignment && { standing: request.set.spec.rollout ? 'unproven' : 'noRollout', ...assignment };
  }

  private choose(request: AssignmentRequest): Promise<Assignment | undefined> {
    const overstep = overstepOf(request.set, request.binding);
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
    const frozen = await this.options.store.load(set, pin, track);
    return isProblem(frozen) && (await this.options.revisions.read(set, track)).id === pin
      ? {}
      : { frozen, behind: true };
  }

  private async byRollout(request: AssignmentRequest): Promise<Assignment | undefined> {
    const { set, cluster, inventory, track } = request;
    const { rollouts, revisions } = this.options;
    const { rollout } = set.spec;
    if (!rollout) return {};
    const state = rollouts.positionOf(set, cluster.metadata, track);
    if (state === 'unread') return undefined;
    if (state === 'absent') {
      const sources = sourcesOf(await revisions.read(set, track));
      const message = 'The set has not stored its first revision yet. If this lasts, its status says why';
      return { frozen: isProblem(sources) ? sources : newProblem('WaitingForRollout', message) };
    }
    if (!isState(state)) return { frozen: state };
    if (inventory?.position && !inventory.released && isAhead(inventory.position, state)) {
      const message = "The rollout's stored state is older than what this cluster has seen, and is being rebuilt";
      return { frozen: newProblem('WaitingForRollout', message) };
    }
    const assignment = await this.byState(request, state, waveFor(rollout, cluster.metadata.labels));
    return { ...assignment, position: positionOf(state) };
  }

  private async byState(
    { set, cluster, inventory, track }: AssignmentRequest,
    state: RolloutState,
    wave: WaveSpec,
  ): Promise<Assignment> {
    const { store, clock } = this.options;
    const order = orderFor(state, keyOf(cluster.metadata), inventory);
    const { turn } = order;
    const isRollback = isReturnFrom(state, inventory?.revision);
    // The rollout gives turns only inside a window. But a cluster that it skipped, or that had to wait, starts later.
    const replaced = isRollback ? undefined : replacedBy(order.revision, inventory);
    const now = clock();
    const closed = replaced ? closedAt(wave.windows ?? [], now) : undefined;
    const [revision, awaited] = replaced && closed ? [replaced, order.revision] : [order.revision, order.awaited];
    const frozen = await store.load(set, revision, track);
    const behind = revision !== state.observed;
    const standing = isGood(state, inventory?.revision) ? 'good' : 'unproven';
    const waveOnTrial = turn && isGated(state) && !state.passed.includes(wave.name) ? wave.name : undefined;
    const firstRevisionWave = state.lastGood && !isPromotedUntried(state) ? undefined : wave.name;
    if (!awaited) return { frozen, turn, behind, isRollback, standing, waveOnTrial, firstRevisionWave };
    const waiting = waitFor(awaited, wave, closed);
    // What a cluster got before its set had a rollout was never stored.
    const wasNeverStored =
      isProblem(frozen) && frozen.reason === 'RevisionNotFound' && revision === inventory?.revision;
    const requeueAfter = closed && recheckAt(closed, now) - now;
    // A cluster that has kept a halted revision is still on trial, whatever the new target is.
    const isOnTrial = state.lastGood !== undefined && standing !== 'good' && revision === inventory?.revision;
    const trial = { standing, waveOnTrial: isOnTrial ? wave.name : undefined } as const;
    return {
      frozen: wasNeverStored ? waiting : frozen,
      turn,
      waiting,
      behind,
      requeueAfter,
      firstRevisionWave,
      ...trial,
    };
  }
}

/** The revision that the cluster has, if getting `revision` would start an update. One that has begun is finished. */
function replacedBy(revision: string, inventory: Inventory | undefined): string | undefined {
  if (!inventory || inventory.released || inventory.revision === revision) return undefined;
  return inventory.entries.every(({ applied }) => applied) ? inventory.revision : undefined;
}

function waitFor(revision: string, { name, approval, windows = [] }: WaveSpec, closed: Closed | undefined): Problem {
  if (closed) return newProblem('WaitingForWindow', `Revision ${revision} waits for ${describeClosed(closed)}`);
  const gates = [approval === 'Manual' && 'manual approval', windows.length > 0 && 'windows']
    .filter(Boolean)
    .join(' and ');
  const message = `It gets revision ${revision} in the wave "${name}"${gates && `, which has ${gates}`}`;
  return newProblem('WaitingForRollout', message);
}

/** The set as that revision has it. Its guard, roles, holds and health checks are no part of a revision, and count at once. */
export function asOf(set: ResourceSet, { frozen }: Assignment): ResourceSet {
  const { deletionGuard, provides, lifecycle, healthChecks } = set.spec;
  return frozen && !isProblem(frozen)
    ? { ...set, spec: { ...frozen.spec, deletionGuard, provides, lifecycle, healthChecks } }
    : set;
}
