import { buildConditions, normal, stampFor, warning, type ConditionState, type Event } from '../../api/conditions.js';
import type { Approval, DeletionsStatus, PendingApproval } from '../../api/deletion-guard.js';
import { isLive, keyOf, type NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Member } from '../../fleet/fleet-index.js';
import { isFoundationSet } from '../../fleet/roles.js';
import { earliest } from '../../runtime/reconcile.js';
import { approvalAdvice } from '../../sync/approvals.js';
import { findDepartures, type Departure, type Departures } from '../../sync/prune/departures.js';
import { guardInstalls, guardPrunes } from '../../sync/prune/pending-actions.js';
import { guardUninstalls } from '../../sync/prune/uninstall-guard.js';
import { bindingId } from '../../sync/prune/uninstall-verdict.js';
import { FleetCache } from '../cache/fleet-cache.js';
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

const RECHECK_MS = 60_000;

const NO_DEPARTURES: Departures = { departures: [], staying: { all: 0, selected: 0 } };

export function setOfApproval({ metadata, spec }: Approval): NamespacedName {
  return { namespace: metadata.namespace, name: spec.setName };
}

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
    const verdict = judgeDeletions(set, { members, leaving, cascading, approved, isRolloutPaused, quietAt }, now);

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

/** What the guards go by, besides the set. */
interface GuardedFleet {
  members: Member[];
  leaving: Departures;
  /** The result of `findCascading`, for a foundation set. */
  cascading: Set<string> | undefined;
  /** The ids of the set's unspent approvals. */
  approved: Set<string>;
  isRolloutPaused: boolean;
  /** Until this time, more clusters may be about to leave the set in the same change. */
  quietAt: number;
}

/** Runs the guards on uninstalls, prunes and installs. */
function judgeDeletions(
  set: ResourceSet,
  { members, leaving, cascading, approved, isRolloutPaused, quietAt }: GuardedFleet,
  now: number,
): { deletions: DeletionsStatus; pending: PendingApproval[]; used: PendingApproval[] } {
  const setUid = set.metadata.uid;
  const before = set.status?.deletions;
  const uninstalls = guardUninstalls({
    ...leaving,
    setUid,
    spec: set.spec,
    before,
    approved,
    isRolloutPaused,
    now,
    isFoundation: isFoundationSet(set),
    cascading,
    isUnderWay: now < quietAt,
  });
  const prunes = guardPrunes(setUid, members, before?.prunes, approved);
  const installs = guardInstalls(setUid, members, before?.installs, approved);
  return {
    deletions: { ...uninstalls.status, prunes: prunes.allowed, installs: installs.allowed },
    pending: [uninstalls.pending, prunes.pending, installs.pending].flat().filter((action) => action !== undefined),
    used: [uninstalls.used, prunes.used, installs.used].flat().filter((action) => action !== undefined),
  };
}

function untilNextJudgement(
  set: ResourceSet,
  deletions: DeletionsStatus,
  quietAt: number,
  now: number,
): number | undefined {
  // Nothing watches the CRDs or the namespace, whose deletion ends a deleted set's wait for approval.
  const isPolled = deletions.waiting ?? (set.metadata.deletionTimestamp && deletions.held);
  const recheckAt = isPolled ? now + RECHECK_MS : 0;
  const soakedAt = Date.parse(deletions.soakUntil ?? '');
  return earliest(...[quietAt, recheckAt, soakedAt].filter((time) => time > now).map((time) => time - now));
}

/** The ids of the departures that follow from the deletion of a CRD or a namespace, where nobody could approve them. */
async function findCascading(
  fleet: Pick<FleetCache, 'bindingsOfSet' | 'findCascadingDeletion'>,
  set: ResourceSet,
  departures: Departure[],
): Promise<Set<string>> {
  const deleted = new Set(departures.filter(({ byDeletion }) => byDeletion).map(({ id }) => id));
  const isCascadingByGroup = new Map<string, boolean>();
  const cascading = new Set<string>();
  for (const binding of fleet.bindingsOfSet(set.metadata).filter((bound) => deleted.has(bindingId(bound)))) {
    // The answer is the same for all live bindings, and for all deleted ones in a namespace.
    const group = binding.metadata.deletionTimestamp ? binding.metadata.namespace : '';
    if (!isCascadingByGroup.has(group)) {
      const cause = await fleet.findCascadingDeletion([set, binding]);
      isCascadingByGroup.set(group, cause !== undefined && !isProblem(cause));
    }
    if (isCascadingByGroup.get(group)) cascading.add(bindingId(binding));
  }
  return cascading;
}

/** The Events for the actions that newly await approval, and for those that have been approved. */
function approvalEvents(set: ResourceSet, pending: PendingApproval[], used: PendingApproval[]): Event[] {
  const unreported = pending.filter((action) => !isReported(set, action));
  return [
    ...unreported.map((action) => waitingEvent(set, action)),
    ...used.map(({ id, message }) => normal('Approved', `${id}: ${message}`)),
  ];
}

/** A deletion's id changes with each cluster that joins it, so only a wave is recognised by its id. */
function isReported({ status }: ResourceSet, { id, action }: PendingApproval): boolean {
  const reported = status?.approvals ?? [];
  return reported.some((other) => (action === 'Wave' ? other.id === id : other.action === action));
}

function waitingEvent(set: ResourceSet, pending: PendingApproval): Event {
  const message = `${pending.message}. ${approvalAdvice(set, [pending])}`;
  return pending.action === 'Wave' ? normal('WaitingForApproval', message) : warning('WaitingForApproval', message);
}

function spentCondition({ spec }: Approval, used: PendingApproval[]): ConditionState {
  const message = used.find(({ id }) => id === spec.id)?.message;
  if (message) return { status: 'True', reason: 'Used', message };
  return { status: 'False', reason: 'NothingHeld', message: "No action had this id. See the set's status.approvals" };
}
