import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { Inventory } from '../api/inventory.js';
import { keyOf } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import type { RolloutCache } from '../controllers/cache/rollout-cache.js';
import type { Track } from '../runtime/dependencies.js';
import { sourcesOf, type Revision, type RevisionReader } from '../sources/revision.js';
import { isReturnFrom, isState, orderFor, type Order } from './desired-revision.js';
import type { RevisionStore } from './revision-store.js';
import { waveNameOf } from './waves.js';

export interface AssignmentRequest {
  set: ResourceSet;
  cluster: Cluster;
  binding?: Binding;
  inventory: Inventory | undefined;
  track: Track;
}

/** What a rollout or a pin has one cluster get. With neither it is empty, and the cluster follows the set. */
export interface Assignment extends Pick<Order, 'turn'> {
  /** A stored revision, or why there is none to apply. */
  frozen?: Revision | Problem;
  /** The set's revision has not come to it yet. */
  waiting?: Problem;
  /** It is to have another revision than the set's newest. */
  behind?: boolean;
  /** It is going back to the last good revision. */
  returning?: boolean;
}

export interface AssignmentParts {
  feed: Pick<RolloutCache, 'positionOf'>;
  revisions: RevisionReader;
  store: RevisionStore;
}

/** Says which of a set's revisions a cluster is to have. */
export class Assignments {
  constructor(private readonly parts: AssignmentParts) {}

  /** Undefined: not known yet. The caller is woken when it is. */
  of(request: AssignmentRequest): Promise<Assignment | undefined> {
    const pin = request.binding?.spec.revision;
    return pin ? this.pinned(request, pin) : this.inTurn(request);
  }

  private async pinned({ set, track }: AssignmentRequest, pin: string): Promise<Assignment> {
    const frozen = await this.parts.store.load(set, pin, track);
    return isProblem(frozen) && (await this.parts.revisions.read(set, track)).id === pin
      ? {}
      : { frozen, behind: true };
  }

  private async inTurn({ set, cluster, inventory, track }: AssignmentRequest): Promise<Assignment | undefined> {
    const { feed, revisions, store } = this.parts;
    const { rollout } = set.spec;
    if (!rollout) return {};
    const position = feed.positionOf(set, cluster.metadata, track);
    if (position === 'unread') return undefined;
    if (position === 'absent') {
      const sources = sourcesOf(await revisions.read(set, track));
      const message = 'The set has not stored its first revision yet. If this lasts, its status says why';
      return { frozen: isProblem(sources) ? sources : { reason: 'WaitingForRollout', message } };
    }
    if (!isState(position)) return { frozen: position };
    const { revision, turn, awaited } = orderFor(position, keyOf(cluster.metadata), inventory);
    const frozen = await store.load(set, revision, track);
    const behind = revision !== position.observed;
    if (!awaited) return { frozen, turn, behind, returning: isReturnFrom(position, inventory?.revision) };
    const message = `It gets revision ${awaited} in the wave "${waveNameOf(rollout, cluster.metadata.labels)}"`;
    const waiting: Problem = { reason: 'WaitingForRollout', message };
    // What a cluster got before its set had a rollout was never stored.
    const wasNeverStored =
      isProblem(frozen) && frozen.reason === 'RevisionNotFound' && revision === inventory?.revision;
    return { frozen: wasNeverStored ? waiting : frozen, waiting, behind };
  }
}

/** The set as that revision has it. A guard is no part of a revision, and counts at once. */
export function asOf(set: ResourceSet, { frozen }: Assignment): ResourceSet {
  return frozen && !isProblem(frozen)
    ? { ...set, spec: { ...frozen.spec, deletionGuard: set.spec.deletionGuard } }
    : set;
}
