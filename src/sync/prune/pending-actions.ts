// Bindings report the prunes and first installs that await an approval. Those with the same cause make a group, which
// one approval covers.
import type { PendingApproval } from '../../api/approvals.js';
import { findCondition } from '../../api/conditions.js';
import type { Member } from '../../fleet/fleet-index.js';
import { digestOf } from '../../lib/json.js';
import { count, listNames } from '../../lib/text.js';
import { byClusterName } from './departures.js';

/** A prune or a first install that awaits an approval on one cluster. */
interface ReportedAction {
  action: PendingApproval['action'];
  clusterName: string;
  digest: string;
  since: string;
  /** Actions with the same text here are approved together. */
  group: string;
  /** The binding's report can be trusted to describe the set as it is now. */
  isFresh: boolean;
  /** The message for a group that this action is the first of, given how many clusters the group has and their names. */
  describe(amount: string, names: string): string;
}

export interface GroupedActions {
  pending: PendingApproval[];
  used: PendingApproval[];
  /** The digests of the actions that may go ahead, for the set's status. */
  allowed?: string[];
}

/** `before` is the last result's `allowed`, and `approved` has the ids of the unused AddonApprovals. */
export function guardPrunes(
  setUid: string,
  members: readonly Member[],
  before: readonly string[] | undefined,
  approved: ReadonlySet<string>,
): GroupedActions {
  const actions = members.map(readReportedPrune).filter((action) => action !== undefined);
  return groupActions(setUid, actions, before, approved);
}

/** Does for first installs what `guardPrunes` does for prunes. */
export function guardInstalls(
  setUid: string,
  members: readonly Member[],
  before: readonly string[] | undefined,
  approved: ReadonlySet<string>,
): GroupedActions {
  const actions = members.map(readReportedInstall).filter((action) => action !== undefined);
  return groupActions(setUid, actions, before, approved);
}

function readReportedPrune({ binding, clusterName, pause }: Member): ReportedAction | undefined {
  const { heldPrune, appliedRevision, conditions } = binding?.status ?? {};
  if (!heldPrune) return undefined;
  const { cause, objects } = heldPrune;
  // The status of a paused or unreachable cluster may describe a change that has been reverted since.
  const isFresh = !pause && findCondition(conditions, 'Applied')?.status === 'True';
  const describe = (amount: string, names: string): string =>
    `A prune is held on ${amount}, since ${cause}: ${names}. On ${clusterName} it deletes ${objects}`;
  return { ...heldPrune, action: 'Prune', clusterName, isFresh, group: `${appliedRevision} ${cause}`, describe };
}

function readReportedInstall({ binding, clusterName }: Member): ReportedAction | undefined {
  const heldInstall = binding?.status?.heldInstall;
  if (!heldInstall) return undefined;
  const { cause } = heldInstall;
  const describe = (amount: string, names: string): string =>
    `The install is held on ${amount} (${names}), since ${cause}`;
  return { ...heldInstall, clusterName, isFresh: true, group: cause, describe };
}

function groupActions(
  setUid: string,
  actions: ReportedAction[],
  before: readonly string[] | undefined,
  approved: ReadonlySet<string>,
): GroupedActions {
  const sorted = actions.toSorted(byClusterName);
  const allowed = new Set(before);
  const unapproved = sorted.filter(({ digest, isFresh }) => isFresh && !allowed.has(digest));
  const pending: PendingApproval[] = [];
  const used: PendingApproval[] = [];
  for (const first of firstOfEachGroup(unapproved)) {
    const group = unapproved.filter((action) => action.group === first.group);
    const approval = describeGroup(setUid, first, group);
    if (approved.has(approval.id)) {
      used.push(approval);
      for (const { digest } of group) allowed.add(digest);
    } else {
      pending.push(approval);
    }
  }
  // An approval is forgotten once no binding reports its action any more.
  const stillReported = sorted.map(({ digest }) => digest).filter((digest) => allowed.has(digest));
  return { pending, used, allowed: stillReported.length > 0 ? stillReported : undefined };
}

/** The groups come in the reverse order of their last actions. */
function firstOfEachGroup(actions: readonly ReportedAction[]): ReportedAction[] {
  const firsts = new Map<string, ReportedAction>();
  for (const action of actions.toReversed()) firsts.set(action.group, action);
  return [...firsts.values()];
}

function describeGroup(setUid: string, first: ReportedAction, group: readonly ReportedAction[]): PendingApproval {
  const id = digestOf([setUid, group.map(({ digest, since }) => [digest, since])]).slice(0, 10);
  const names = listNames(group.map(({ clusterName }) => clusterName));
  return { id, action: first.action, message: first.describe(count(group.length, 'cluster'), names) };
}
