/** The history of one object's repairs. Times are in milliseconds. */
export interface Fight {
  /** How many repairs in a row were undone at once. */
  strikes: number;
  repairedAt: number;
  /** When the drift that is there now may be repaired. */
  due?: number;
}

const UNDONE_WITHIN_MS = 10_000;
const FREE_STRIKES = 8;
const FIRST_WAIT_MS = 1000;
const MAX_WAIT_MS = 5 * 60_000;

/** The fight after drift is seen. Someone who undoes every repair gets longer and longer waits. */
export function afterDrift(fight: Fight | undefined, now: number): Required<Fight> {
  if (fight?.due !== undefined) return { ...fight, due: fight.due };
  const strikes = fight && now - fight.repairedAt < UNDONE_WITHIN_MS ? fight.strikes + 1 : 0;
  const waitMs = strikes < FREE_STRIKES ? 0 : Math.min(FIRST_WAIT_MS * 2 ** (strikes - FREE_STRIKES), MAX_WAIT_MS);
  return { strikes, repairedAt: fight?.repairedAt ?? now, due: now + waitMs };
}
