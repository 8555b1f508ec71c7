// The guards that judge a set's deletions, and its risky installs, for its whole fleet.
// The set's controller stores their verdict in
// `status.deletions`, and each binding reads it in uninstall-verdict.ts.
import type { PendingApproval } from '../../api/approvals.js';
import type { Binding } from '../../api/binding.js';
import type { DeletionsStatus } from '../../api/deletion-guard.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { FleetIndex, Member } from '../../fleet/fleet-index.js';
import { isFoundationSet } from '../../fleet/roles.js';
import { earliest } from '../../runtime/reconcile.js';
import type { Departure, Departures } from './departures.js';
import { guardInstalls, guardPrunes } from './pending-actions.js';
import { guardUninstalls } from './uninstall-guard.js';
import { bindingId } from './uninstall-verdict.js';

const RECHECK_MS = 60_000;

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
export function judgeActions(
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

export function untilNextJudgement(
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

export interface CascadeFinder extends Pick<FleetIndex, 'bindingsOfSet'> {
  /** The CRD or the namespace that is being deleted, and takes one of these objects with it. */
  findCascadingDeletion(objects: readonly (ResourceSet | Binding)[]): Promise<{ name: string } | Problem | undefined>;
}

/** The ids of the departures that follow from the deletion of a CRD or a namespace, where nobody could approve them. */
export async function findCascading(
  fleet: CascadeFinder,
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
