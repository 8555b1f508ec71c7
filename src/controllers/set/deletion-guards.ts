import { conditionsOf, normal, stampFor, warning, type ConditionState } from '../../api/conditions.js';
import type { Approval, DeletionsStatus, PendingApproval } from '../../api/deletion-guard.js';
import { isLive, keyOf, type NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Member } from '../../fleet/fleet-index.js';
import { isFoundationSet } from '../../fleet/roles.js';
import { approvalAdvice } from '../../sync/approvals.js';
import { findDepartures, type Departure, type Departures } from '../../sync/prune/departures.js';
import { guardInstalls, guardPrunes } from '../../sync/prune/pending-actions.js';
import { guardUninstalls } from '../../sync/prune/uninstall-guard.js';
import { bindingId } from '../../sync/prune/uninstall-verdict.js';
import type { Needs } from '../context.js';
import type { ObjectClient } from '../object-client.js';
import type { RolloutResult } from './rollouts.js';

/** The guard's part of the set's status. */
export interface GuardDecision {
  deletions?: DeletionsStatus;
  approvals: PendingApproval[];
  /** When to decide again, in milliseconds. */
  afterMs?: number;
  /** To call once that status is stored. It posts Events, and marks the approvals that were read as used. */
  commit(): Promise<void>;
}

type RolloutPart = Pick<RolloutResult, 'isPaused' | 'pending' | 'used'>;

const RECHECK_MS = 60_000;

export function setOfApproval({ metadata, spec }: Approval): NamespacedName {
  return { namespace: metadata.namespace, name: spec.setName };
}

/** Holds a set's deletions, and lets them go ahead once they are approved. The set reconciler calls it. */
export class DeletionGuards {
  private readonly approvalsOf: (set: string) => Approval[];
  private readonly lastDepartures = new Map<string, { ids: Set<string>; grewAt: number }>();

  constructor(
    private readonly options: Needs<'fleet' | 'events' | 'timings' | 'clock'>,
    private readonly writer: ObjectClient<Approval>,
  ) {
    this.approvalsOf = writer.cache.index((approval) => keyOf(setOfApproval(approval)));
  }

  /** `set` must have its current `status.inheritedRoles`. */
  async decide(set: ResourceSet, members: Member[], unspent: Approval[], rollout: RolloutPart): Promise<GuardDecision> {
    const { metadata, spec, status } = set;
    const { isPaused: isRolloutPaused = false } = rollout;
    const approved = new Set(unspent.map((one) => one.spec.id));
    const fleet = spec.deletionPolicy === 'Delete' ? findDepartures(this.options.fleet, set) : NOBODY;
    const isFoundation = isFoundationSet(set);
    const cascading = isFoundation ? await this.cascadingAmong(set, fleet.departures) : undefined;
    const now = this.options.clock();
    const quietAt = this.grewAt(set, fleet.departures, now) + this.options.timings.guardQuietMs;
    const input = { ...fleet, setUid: metadata.uid, spec, before: status?.deletions, approved, isRolloutPaused, now };
    const uninstalls = guardUninstalls({ ...input, isFoundation, cascading, isUnderWay: now < quietAt });
    const prunes = guardPrunes(metadata.uid, members, status?.deletions?.prunes, approved);
    const installs = guardInstalls(metadata.uid, members, status?.deletions?.installs, approved);
    const deletions = { ...uninstalls.status, prunes: prunes.allowed, installs: installs.allowed };
    const approvals = [uninstalls.pending ?? [], prunes.pending, installs.pending, rollout.pending ?? []].flat();
    const used = [uninstalls.used ?? [], prunes.used, installs.used, rollout.used ?? []].flat();
    // Nothing watches the CRDs or the namespace, whose deletion ends the hold on a deleted set.
    const isPolled = deletions.waiting ?? (metadata.deletionTimestamp && deletions.held);
    const recheckAt = isPolled ? now + RECHECK_MS : 0;
    const next = Math.min(...[quietAt, recheckAt, Date.parse(deletions.soakUntil ?? '')].filter((time) => time > now));
    return {
      deletions: Object.values(deletions).some(Boolean) ? deletions : undefined,
      approvals,
      afterMs: next === Infinity ? undefined : next - now,
      commit: () => this.commit(set, approvals, used, unspent),
    };
  }

  /** For a set that does not exist. */
  async forget(set: NamespacedName): Promise<void> {
    this.lastDepartures.delete(keyOf(set));
    const message = `ClusterResourceSet ${set.name} does not exist in namespace ${set.namespace}`;
    for (const approval of this.unspent(set))
      await this.spend(approval, { status: 'False', reason: 'SetNotFound', message });
  }

  unspent(set: NamespacedName): Approval[] {
    return this.approvalsOf(keyOf(set)).filter((one) => isLive(one) && !one.status);
  }

  private async spend(approval: Approval, Ready: ConditionState): Promise<void> {
    const conditions = conditionsOf(undefined, { Ready }, stampFor(approval, this.options.clock()));
    await this.writer.updateStatus(approval, { conditions });
  }

  /** The ids of the departures that follow from the deletion of a CRD or a namespace, where nobody could approve them. */
  private async cascadingAmong(set: ResourceSet, departures: Departure[]): Promise<Set<string>> {
    const { fleet } = this.options;
    const deleted = new Set(departures.filter(({ byDeletion }) => byDeletion).map(({ id }) => id));
    const causes = new Map<string, boolean>();
    const cascading = new Set<string>();
    for (const binding of fleet.bindingsOfSet(set.metadata).filter((bound) => deleted.has(bindingId(bound)))) {
      // The answer is the same for all live bindings, and for all deleted ones in a namespace.
      const group = binding.metadata.deletionTimestamp ? binding.metadata.namespace : '';
      if (!causes.has(group)) {
        const cause = await fleet.cascadingDeletionOf([set, binding]);
        causes.set(group, cause !== undefined && !isProblem(cause));
      }
      if (causes.get(group)) cascading.add(bindingId(binding));
    }
    return cascading;
  }

  private grewAt({ metadata }: ResourceSet, departures: Departure[], now: number): number {
    const before = this.lastDepartures.get(keyOf(metadata));
    const grewAt = departures.some(({ id }) => !before?.ids.has(id)) ? now : (before?.grewAt ?? 0);
    this.lastDepartures.set(keyOf(metadata), { ids: new Set(departures.map(({ id }) => id)), grewAt });
    return grewAt;
  }

  private async commit(
    set: ResourceSet,
    pending: PendingApproval[],
    used: PendingApproval[],
    read: Approval[],
  ): Promise<void> {
    const { events } = this.options;
    for (const one of pending) {
      const isWave = one.action === 'Wave';
      // A deletion's id changes with each cluster that joins it.
      if (set.status?.approvals?.some(({ id, action }) => (isWave ? id === one.id : action === one.action))) continue;
      const message = `${one.message}. ${approvalAdvice(set, [one])}`;
      events.record(set, (isWave ? normal : warning)('WaitingForApproval', message));
    }
    for (const { id, message } of used) events.record(set, normal('Approved', `${id}: ${message}`));
    for (const approval of read) {
      const { message } = used.find(({ id }) => id === approval.spec.id) ?? {};
      const Ready: ConditionState = message
        ? { status: 'True', reason: 'Used', message }
        : { status: 'False', reason: 'NothingHeld', message: "No action had this id. See the set's status.approvals" };
      await this.spend(approval, Ready);
    }
  }
}

const NOBODY: Departures = { departures: [], staying: { all: 0, selected: 0 } };
