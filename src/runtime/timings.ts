/** The time, in milliseconds since the epoch. */
export type Clock = () => number;

/** The waits that tests shorten, in milliseconds. They do so with the hidden flag `--timing NAME=MS`. */
export const DEFAULT_TIMINGS = {
  /** Before a delete. Moving an object between sets, or renaming a set, takes two changes that come in either order. */
  pruneGraceMs: 3000,
  /** Before a Conflict is reported. Sets that make the same change to a shared object make it a moment apart. */
  conflictGraceMs: 1000,
  /** After the last cluster left a set, so that the deletion guard judges all of a `kubectl label --all` at once. */
  guardQuietMs: 2000,
  /** After the last edit of a set with a rollout or of its sources, so that one `kubectl apply` makes one revision. */
  editQuietMs: 1000,
  /** From a change to a cluster until it is copied to the cluster's AddonHistory, so that one write has several. */
  historyDelayMs: 30_000,
  /** How long a failure, or the recovery from it, must last before a notifier tells of it. */
  notifySettleMs: 30_000,
  /** How long a notifier's receiver may take to answer. */
  notifyTimeoutMs: 10_000,
  /** How long the sets must stay Ready before a held upgrade starts. A set's change may come after the Cluster's. */
  upgradeSettleMs: 10_000,
  /** The soak of a wave that has none in its spec, on a cluster where it changed a workload. A crashing Pod shows in it. */
  defaultSoakMs: 30_000,
  /** Between reads of the Leases that show whether the other controllers run. */
  leasePollMs: 15_000,
  /** How long an unreachable cluster delays the deletion of a binding, under each `deletionPolicy`. */
  orphanUnreachableMs: 10_000,
  deleteUnreachableMs: 30_000,
  /** The longest back-off for each kind of `Retry`. */
  retrySoonMs: 5000,
  retryBackoffMs: 2 * 60_000,
  /** Between reconciles of a binding that has objects which no watch covers. */
  pollMs: 30_000,
  /** Between reconciles of a binding at rest. */
  resyncMs: 10 * 60_000,
};

export type Timings = typeof DEFAULT_TIMINGS;
