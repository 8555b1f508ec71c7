import type { Approval, PendingApproval } from '../../api/approvals.js';
import { buildConditions, stampFor, type ConditionState } from '../../api/conditions.js';
import type { DeletionsStatus } from '../../api/deletion-guard.js';
import { isLive, keyOf, type NamespacedName } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import type { Member } from '../../fleet/fleet-index.js';
import { isFoundationSet } from '../../fleet/roles.js';
import { approvalEvents, setOfApproval, spentCondition } from '../../sync/approvals.js';
import { findDepartures, type Departure, type Departures } from '../../sync/prune/departures.js';
import { findCascading, judgeActions, untilNextJudgement } from '../../sync/prune/set-guards.js';
import type { ManagerParts } from '../context.js';
import type { ObjectClient } from '../object-client.js';
import type { RolloutResult } from './rollouts.js';

/** The guard's part of the set's status. */
export interface GuardDecision {
  deletions?: DeletionsStatus;
  approvals: PendingApproval[];
  /** When to decide again, in milliseconds. */
  afterMs?: number;
  /** Call this once that status is stored. It posts Events, and marks the approvals that were read as used. */
  commit(): Promise<void>;
}

type RolloutPart = Pick<RolloutResult, 'isPaused' | 'pending' | 'used'>;

const NO_DEPARTURES: Departures = { departures: [], staying: { all: 0, selected: 0 } };

/** Makes a set's deletions await approval, and lets them go ahead once they have it. The set reconciler calls it. */
export class DeletionGuards {
  private readonly approvalsOf: (set: string) => Approval[];
  private readonly lastDepartures = new Map<string, { ids: Set<string>; grewAt: number }>();

  constructor(
    private readonly options: ManagerParts<'fleet' | 'events' | 'timings' | 'clock'>,
    private readonly writer: ObjectClient<Approval>,
  ) {
    this.approvalsOf = writer.cache.index((approval) => keyOf(setOfApproval(approval)));
  }

  /** `set` must have its current `status.inheritedRoles`. */
  async decide(set: ResourceSet, members: Member[], unspent: Approval[], rollout: RolloutPart): Promise<GuardDecision> {
    const { fleet, timings, clock } = this.options;
    const leaving = set.spec.deletionPolicy === 'Delete' ? findDepartures(fleet, set) : NO_DEPARTURES;
    const cascading = isFoundationSet(set) ? await findCascading(fleet, set, leaving.departures) : undefined;
    const now = clock();
    const quietAt = this.lastDepartureAt(set, leaving.departures, now) + timings.guardQuietMs;
    const approved = new Set(unspent.map(({ spec }) => spec.id));
    const isRolloutPaused = rollout.isPaused ?? false;
    const verdict = judgeActions(set, { members, leaving, cascading, approved, isRolloutPaused, quietAt }, now);

    const { deletions } = verdict;
    const approvals = [...verdict.pending, ...(rollout.pending ?? [])];
    const used = [...verdict.used, ...(rollout.used ?? [])];
    return {
      deletions: Object.values(deletions).some(Boolean) ? deletions : undefined,
      approvals,
      afterMs: untilNextJudgement(set, deletions, quietAt, now),
      commit: () => this.commit(set, approvals, used, unspent),
    };
  }

  /** Forgets a set that does not exist, and spends the approvals that name it. */
  async forget(set: NamespacedName): Promise<void> {
    this.lastDepartures.delete(keyOf(set));
    const message = `ClusterResourceSet ${set.name} does not exist in namespace ${set.namespace}`;
    for (const approval of this.unspent(set))
      await this.spend(approval, { status: 'False', reason: 'SetNotFound', message });
  }

  unspent(set: NamespacedName): Approval[] {
    return this.approvalsOf(keyOf(set)).filter((approval) => isLive(approval) && !approval.status);
  }

  private async spend(approval: Approval, Ready: ConditionState): Promise<void> {
    const conditions = buildConditions(undefined, { Ready }, stampFor(approval, this.options.clock()));
    await this.writer.updateStatus(approval, { conditions });
  }

  /** When a cluster last joined those that leave the set. */
  private lastDepartureAt({ metadata }: ResourceSet, departures: Departure[], now: number): number {
    const before = this.lastDepartures.get(keyOf(metadata));
    const hasGrown = departures.some(({ id }) => !before?.ids.has(id));
    const grewAt = hasGrown ? now : (before?.grewAt ?? 0);
    this.lastDepartures.set(keyOf(metadata), { ids: new Set(departures.map(({ id }) => id)), grewAt });
    return grewAt;
  }

  private async commit(
    set: ResourceSet,
    pending: PendingApproval[],
    used: PendingApproval[],
    read: Approval[],
  ): Promise<void> {
    for (const event of approvalEvents(set, pending, used)) this.options.events.record(set, event);
    for (const approval of read) await this.spend(approval, spentCondition(approval, used));
  }
}
