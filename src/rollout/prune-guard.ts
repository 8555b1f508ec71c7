import { findCondition } from '../api/conditions.js';
import type { PendingApproval } from '../api/deletion-guard.js';
import { digestOf } from '../api/json.js';
import { count, namesOf } from '../api/reasons.js';
import type { Member } from '../fleet/fleet-index.js';

/**
 * Groups the prunes that the set's bindings hold by revision and cause, so that one approval covers a group. `prunes`
 * lists the digests of those that may go ahead, and `before` is that list from the set's status.
 */
export function guardPrunes(
  setUid: string,
  members: readonly Member[],
  before: readonly string[] = [],
  approved: ReadonlySet<string>,
): { pending: PendingApproval[]; used: PendingApproval[]; prunes?: string[] } {
  const holds = members
    .flatMap(({ binding, clusterName, pause }) => {
      const { heldPrune, appliedRevision, conditions } = binding?.status ?? {};
      // The status of a paused or unreachable cluster may describe a change that has been reverted since.
      const isFresh = !pause && findCondition(conditions, 'Applied')?.status === 'True';
      return heldPrune ? { ...heldPrune, clusterName, isFresh, group: `${appliedRevision} ${heldPrune.cause}` } : [];
    })
    .sort((a, b) => (a.clusterName < b.clusterName ? -1 : 1));
  const allowed = new Set(before);
  const unapproved = holds.filter(({ digest, isFresh }) => isFresh && !allowed.has(digest));
  const [pending, used]: [PendingApproval[], PendingApproval[]] = [[], []];
  for (const first of new Map(unapproved.toReversed().map((hold) => [hold.group, hold])).values()) {
    const group = unapproved.filter((hold) => hold.group === first.group);
    const id = digestOf([setUid, group.map(({ digest, since }) => [digest, since])]).slice(0, 10);
    const where = `${count(group.length, 'cluster')}, since ${first.cause}: ${namesOf(group.map(({ clusterName }) => clusterName))}`;
    const message = `A prune is held on ${where}. On ${first.clusterName} it deletes ${first.objects}`;
    (approved.has(id) ? used : pending).push({ id, action: 'Prune', message });
    if (approved.has(id)) for (const { digest } of group) allowed.add(digest);
  }
  const prunes = holds.map(({ digest }) => digest).filter((digest) => allowed.has(digest));
  return { pending, used, prunes: prunes.length > 0 ? prunes : undefined };
}
