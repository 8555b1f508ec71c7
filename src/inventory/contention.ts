// Two controllers that keep one inventory, as after the restore of a management cluster whose original still runs. A restore
// copies every UID, so nothing tells the two apart but that each finds the inventory changed by the other.

/** Times are in milliseconds. */
export interface Contention {
  /** How often the inventory was changed by someone else, with a write of ours between each two times. */
  strikes: number;
  since: number;
  /** We have written since the last strike. */
  answered: boolean;
}

const FIRST_WAIT_MS = 10_000;
const MAX_WAIT_MS = 30 * 60_000;
const MIN_MEMORY_MS = 30 * 60_000;

/** The first strike is free: a restored or a rebuilt workload cluster looks the same. */
function waitAfter(strikes: number): number {
  return strikes < 2 ? 0 : Math.min(FIRST_WAIT_MS * 2 ** (strikes - 2), MAX_WAIT_MS);
}

export function isCurrent(contention: Contention | undefined, now: number): contention is Contention {
  return (
    contention !== undefined && now - contention.since < Math.max(MIN_MEMORY_MS, 4 * waitAfter(contention.strikes))
  );
}

export function afterForeignWrite(before: Contention | undefined, now: number): Contention {
  if (!isCurrent(before, now)) return { strikes: 1, since: now, answered: false };
  return before.answered ? { strikes: before.strikes + 1, since: now, answered: false } : before;
}

export function writesResumeAt({ strikes, since }: Contention): number {
  return since + waitAfter(strikes);
}

/** Later than the other controller's next write can come, so that it can take back what we have dropped. */
export function deletesResumeAt(contention: Contention): number {
  return writesResumeAt(contention) + 2 * waitAfter(contention.strikes + 1);
}
