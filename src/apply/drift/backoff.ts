/** The history of one object's repairs. Times are in milliseconds. */
export interface DriftBackoff {
  /** How many repairs in a row were undone. */
  strikes: number;
  repairedAt: number;
  /** The last drift, in words, and how long the repair before it had lasted. */
  change: string;
  lastedMs: number;
  /** When the drift that is there now may be repaired. */
  due?: number;
}

const AT_ONCE_MS = 10_000;

/** An autoscaler looks every 15 s, and GitOps tools every few minutes. */
const PERIODIC_MS = 11 * 60_000;

const FREE_STRIKES = { atOnce: 8, periodic: 3 };
const FIRST_WAIT_MS = 1000;
const MAX_WAIT_MS = 5 * 60_000;

/**
 * The fight after drift is seen. Whoever undoes every repair gets longer and longer waits: at once in any way, or
 * later with the same edit. `isEdit` is false for a deletion, which must not wait for having happened before.
 */
export function afterDrift(
  fight: DriftBackoff | undefined,
  change: string,
  isEdit: boolean,
  now: number,
): Required<DriftBackoff> {
  if (fight?.due !== undefined) return { ...fight, due: fight.due };
  const lastedMs = fight ? now - fight.repairedAt : Infinity;
  const isUndone = lastedMs < (isEdit && change === fight?.change ? PERIODIC_MS : AT_ONCE_MS);
  const next = {
    strikes: fight && isUndone ? fight.strikes + 1 : 0,
    repairedAt: fight?.repairedAt ?? now,
    change,
    lastedMs,
  };
  return { ...next, due: now + waitOf(next) };
}

/** Until when a fight that is backing off still counts as a Conflict after a repair: the other side has yet to come back. */
export function contestedUntil(fight: DriftBackoff): number {
  return waitOf(fight) > 0 ? fight.repairedAt + Math.max(AT_ONCE_MS, 2 * fight.lastedMs) : 0;
}

function waitOf({ strikes, lastedMs }: DriftBackoff): number {
  const [free, firstMs] =
    lastedMs < AT_ONCE_MS ? [FREE_STRIKES.atOnce, FIRST_WAIT_MS] : [FREE_STRIKES.periodic, lastedMs];
  return strikes < free ? 0 : Math.min(firstMs * 2 ** (strikes - free), MAX_WAIT_MS);
}
