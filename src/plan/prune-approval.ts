import type { DeletionGuard, HeldPrune, PendingApproval } from '../api/deletion-guard.js';
import { amountOf } from '../api/fields.js';
import { digestOf } from '../api/json.js';
import { describeObject } from '../api/object.js';
import { count, firstFew, namesOf } from '../api/reasons.js';
import type { InstallRecord, RecordedObject } from '../api/record.js';
import { findCondition } from './conditions.js';
import type { Member } from './set-status.js';

/** What decides whether a prune needs an approval. */
export interface PruneLimits extends Pick<DeletionGuard, 'maxObjects'> {
  /** The sources and `valuesFrom` objects that have no content now. */
  emptyInputs: readonly string[];
}

const NAMED = 10;

/** The hold on deleting `doomed`, if that needs an approval which it does not have. */
export function pruneToApprove(
  record: InstallRecord,
  doomed: readonly RecordedObject[],
  { maxObjects, emptyInputs }: PruneLimits,
): Omit<HeldPrune, 'since'> | undefined {
  const open = doomed.filter(({ approved }) => !approved);
  if (open.length === 0) return undefined;
  const emptied = newlyEmpty(record, emptyInputs);
  const size = record.sizeBeforeDrop ?? record.objects.length;
  const isOver = maxObjects !== undefined && open.length > amountOf(maxObjects, size);
  if (!emptied && !isOver) return undefined;
  return {
    digest: digestOf(open.map(({ uid }) => uid ?? '').sort()),
    cause: emptied ?? `deletionGuard.maxObjects is ${maxObjects}`,
    objects: `${open.length} of ${count(size, 'object')}: ${firstFew(open.map(describeObject), NAMED)}`,
  };
}

/** Says which inputs had content before the record's objects were dropped and have none now, if any. */
export function newlyEmpty(record: InstallRecord | undefined, emptyInputs: readonly string[]): string | undefined {
  const emptied = emptyInputs.filter((input) => !record?.emptyInputs?.includes(input));
  if (emptied.length === 0) return undefined;
  return `${emptied.join(' and ')} ${emptied.length > 1 ? 'have' : 'has'} become empty`;
}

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
