import { findCondition } from '../api/conditions.js';
import type { PendingApproval } from '../api/deletion-guard.js';
import { digestOf } from '../api/json.js';
import { count, namesOf } from '../api/reasons.js';
import type { Member } from '../fleet/fleet-index.js';

/** The prunes that the set's bindings hold, grouped into actions, and the digests of those that may go ahead. */
export function guardPrunes(
  setUid: string,
  members: readonly Member[],
  before: readonly string[] = [],
  approved: ReadonlySet<string>,
): { pending: PendingApproval[]; used: PendingApproval[]; prunes?: string[] } {
  const holds = members
    .flatMap(({ binding, ...member }) => {
      const { heldPrune, appliedRevision, conditions } = binding?.status ?? {};
      // What a paused or an unreachable cluster last said may have been undone since.
      const isFresh = !member.pause && findCondition(conditions, 'Applied')?.status === 'True';
      return heldPrune ? { ...heldPrune, ...member, isFresh, group: `${appliedRevision} ${heldPrune.cause}` } : [];
    })
    .sort((a, b) => (a.clusterName < b.clusterName ? -1 : 1));
  const allowed = new Set(before);
  const open = holds.filter(({ digest, isFresh }) => isFresh && !allowed.has(digest));
  const [pending, used]: [PendingApproval[], PendingApproval[]] = [[], []];
  for (const first of new Map(open.toReversed().map((one) => [one.group, one])).values()) {
    const group = open.filter((one) => one.group === first.group);
    const id = digestOf([setUid, group.map(({ digest, since }) => [digest, since])]).slice(0, 10);
    const where = `${count(group.length, 'cluster')}, since ${first.cause}: ${namesOf(group.map(({ clusterName }) => clusterName))}`;
    const message = `A prune is held on ${where}. On ${first.clusterName} it deletes ${first.objects}`;
    (approved.has(id) ? used : pending).push({ id, action: 'Prune', message });
    if (approved.has(id)) for (const { digest } of group) allowed.add(digest);
  }
  const prunes = holds.map(({ digest }) => digest).filter((digest) => allowed.has(digest));
  return { pending, used, prunes: prunes.length > 0 ? prunes : undefined };
}
