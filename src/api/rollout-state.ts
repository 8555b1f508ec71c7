// The stored state of a rollout. Its keys are published, so their spelling must not change.
import * as z from 'zod';
import { revisionId } from './rollout.js';
import { sourceMark } from './source-marks.js';

export const ROLLOUT_FORMAT = 1;

const historyEntry = z.object({
  revision: revisionId,
  /** The revision's digest, if its id has a salt. The id stays the same when the salt changes, as it does in a move. */
  digest: revisionId.optional(),
  /** The revision's serial number, which counts up as a Deployment's does. */
  number: z.int(),
  time: z.string(),
  /** The revision that `changes` compares with: the last good one at the time. If absent, the one before in the history. */
  base: revisionId.optional(),
  /** What differs from `base`, for `rollout history` to show. */
  changes: z.array(z.string()),
  /** Absent while the revision is being rolled out. */
  result: z.enum(['Good', 'Failed', 'Undone', 'Superseded']).optional(),
});

/** A turn is one cluster's admission to the target revision, and its progress since. Times are epoch milliseconds. */
const turn = z.object({
  /**
   * A ticket is a serial number that requests a fresh status. The binding echoes it in `status.rollout.ticket`, much
   * like an `observedGeneration`, so a stale status cannot pass a wave.
   */
  ticket: z.int(),
  /** When the ticket was issued. */
  askedAt: z.int().optional(),
  /** Since when the binding has been waiting for another set, a prune or an approval. */
  blockedSince: z.int().optional(),
  /** `silent`: the binding has not echoed the ticket in time. `blocked`: it has been blocked for too long. */
  stalled: z.enum(['silent', 'blocked']).optional(),
  /** The cluster may have been written to, so from here on it counts as failed if it becomes unreachable. */
  begun: z.literal(true).optional(),
  healthySince: z.int().optional(),
  /** The cluster has stayed healthy for its wave's `soak`. */
  soaked: z.literal(true).optional(),
  /**
   * When the cluster lost its health during its soak. This moves later by the time that the cluster has been healthy
   * since.
   */
  relapsedAt: z.int().optional(),
  /**
   * The cluster has lost its health too often: since its first relapse, its unhealthy time exceeds its healthy time by
   * `healthTimeout`.
   */
  unstable: z.literal(true).optional(),
  /** Since when the cluster has been failing. */
  troubledSince: z.int().optional(),
  /** `rollout resume` was run while the cluster was failing, so it does not count towards `maxFailures`. */
  excused: z.literal(true).optional(),
});

/**
 * The progress and the history of one set's rollout, stored in a Secret that the set owns. Each change of `target`
 * starts a new attempt, which clears `passed`, `approved`, `guarded` and `turns`.
 */
export const rolloutState = z.object({
  format: z.literal(ROLLOUT_FORMAT),
  /** The latest revision of the set's spec and sources. Only a change of this starts a rollout. */
  observed: revisionId,
  /** The revision that the clusters are being updated to. It differs from `observed` after an undo or a rollback. */
  target: revisionId,
  /** The last revision to pass every wave: what Argo Rollouts calls the stable one. */
  lastGood: revisionId.optional(),
  /**
   * The last ticket that had been issued when `lastGood` changed. Absent if `lastGood` is a first revision, which has
   * passed no wave.
   */
  promotion: z.int().optional(),
  /** The copies of repositories that `observed` was read from. */
  sources: z.array(sourceMark).optional(),
  /** Some cluster has had another revision than the target, or another set's form of its objects. */
  replaces: z.literal(true).optional(),
  /** The stored revisions record the controller's mirrors, and their digests cover those. */
  coversMirrors: z.literal(true).optional(),
  paused: z.literal(true).optional(),
  /** Why the rollout was halted or rolled back. */
  failure: z.string().optional(),
  /** The revisions, oldest first. The content of each is stored in a Secret of its own. */
  history: z.array(historyEntry),
  /** The last ticket issued, and the first of this attempt. A status with an earlier ticket is not about the target. */
  tickets: z.object({ last: z.int(), first: z.int() }),
  /** The names of the waves that are done. */
  passed: z.array(z.string()),
  /** The names of the Manual waves that are approved for this attempt. */
  approved: z.array(z.string()).optional(),
  /** The names of the Manual waves that have had a cluster to update in this attempt. */
  guarded: z.array(z.string()).optional(),
  /** The controller process that has asked the current wave's clusters to confirm their health after the soak. */
  askedBy: z.string().optional(),
  /** The turns of this attempt, by the Cluster's `namespace/name`. */
  turns: z.record(z.string(), turn),
  /**
   * The revision of each cluster that runs neither `target` nor `lastGood`, by Cluster. Those revisions stay stored.
   */
  laggards: z.record(z.string(), z.string()),
});

export type RolloutState = z.infer<typeof rolloutState>;
export type RevisionRecord = z.infer<typeof historyEntry>;
export type Turn = z.infer<typeof turn>;

/** Whether the target is the last good revision, which every cluster gets without waiting for a turn. */
export function isFullyPromoted({ target, lastGood }: RolloutState): boolean {
  return target === lastGood;
}

/** Whether the target replaces nothing on any cluster, and so needs no waves. */
export function isInitialInstall({ lastGood, replaces }: RolloutState): boolean {
  return !lastGood && !replaces;
}

/** Whether `lastGood` is the set's only revision, and skipped the waves because it seemed to replace nothing. */
export function isPromotedUntried({ lastGood, promotion, history }: RolloutState): boolean {
  return lastGood !== undefined && promotion === undefined && history.length === 1;
}

/** The revision that a record's `changes` are from, or else the one before it, if the history still has either. */
export function findBase(history: readonly RevisionRecord[], record: RevisionRecord): RevisionRecord | undefined {
  return history.find(({ revision }) => revision === record.base) ?? history[history.indexOf(record) - 1];
}
