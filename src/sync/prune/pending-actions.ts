// Bindings hold prunes and first installs, and report them. Those with one cause make a group, which one approval covers.
import { findCondition } from '../../api/conditions.js';
import type { PendingApproval } from '../../api/deletion-guard.js';
import type { Member } from '../../fleet/fleet-index.js';
import { digestOf } from '../../lib/json.js';
import { count, namesOf } from '../../lib/text.js';

interface HeldAction {
  action: PendingApproval['action'];
  clusterName: string;
  digest: string;
  since: string;
  group: string;
  /** The binding's report can be trusted to describe the set as it is now. */
  isFresh: boolean;
  /** The message for a group that this is the first of, given how many clusters it has and their names. */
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
  const held = members.flatMap(({ binding, clusterName, pause }): HeldAction | [] => {
    const { heldPrune, appliedRevision, conditions } = binding?.status ?? {};
    if (!heldPrune) return [];
    const { cause, objects } = heldPrune;
    // The status of a paused or unreachable cluster may describe a change that has been reverted since.
    const isFresh = !pause && findCondition(conditions, 'Applied')?.status === 'True';
    const describe = (amount: string, names: string): string =>
      `A prune is held on ${amount}, since ${cause}: ${names}. On ${clusterName} it deletes ${objects}`;
    return { ...heldPrune, action: 'Prune', clusterName, isFresh, group: `${appliedRevision} ${cause}`, describe };
  });
  return groupActions(setUid, held, before, approved);
}

export function guardInstalls(
  setUid: string,
  members: readonly Member[],
  before: readonly string[] | undefined,
  approved: ReadonlySet<string>,
): GroupedActions {
  const held = members.flatMap(({ binding, clusterName }): HeldAction | [] => {
    const { heldInstall } = binding?.status ?? {};
    if (!heldInstall) return [];
    const { cause } = heldInstall;
    const describe = (amount: string, names: string): string =>
      `The install is held on ${amount} (${names}), since ${cause}`;
    return { ...heldInstall, clusterName, isFresh: true, group: cause, describe };
  });
  return groupActions(setUid, held, before, approved);
}

function groupActions(
  setUid: string,
  held: HeldAction[],
  before: readonly string[] | undefined,
  approved: ReadonlySet<string>,
): GroupedActions {
  const sorted = held.toSorted((a, b) => (a.clusterName < b.clusterName ? -1 : 1));
  const allowed = new Set(before);
  const unapproved = sorted.filter(({ digest, isFresh }) => isFresh && !allowed.has(digest));
  const pending: PendingApproval[] = [];
  const used: PendingApproval[] = [];
  for (const first of new Map(unapproved.toReversed().map((action) => [action.group, action])).values()) {
    const group = unapproved.filter((action) => action.group === first.group);
    const id = digestOf([setUid, group.map(({ digest, since }) => [digest, since])]).slice(0, 10);
    const message = first.describe(
      count(group.length, 'cluster'),
      namesOf(group.map(({ clusterName }) => clusterName)),
    );
    (approved.has(id) ? used : pending).push({ id, action: first.action, message });
    if (approved.has(id)) for (const { digest } of group) allowed.add(digest);
  }
  const stillHeld = sorted.map(({ digest }) => digest).filter((digest) => allowed.has(digest));
  return { pending, used, allowed: stillHeld.length > 0 ? stillHeld : undefined };
}
