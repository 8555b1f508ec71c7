import type { DriftBackoff } from '../../workload/observations.js';

const AT_ONCE_MS = 10_000;

/** An autoscaler looks every 15 s, and GitOps tools every few minutes. */
const PERIODIC_MS = 11 * 60_000;

const FREE_STRIKES = { atOnce: 8, periodic: 3 };
const FIRST_WAIT_MS = 1000;
const MAX_WAIT_MS = 5 * 60_000;

/**
 * The back-off after drift is seen. A repair counts as undone if any drift follows at once, or the same edit follows
 * within minutes. `isEdit` is false for a deletion, whose repair must not wait because of an earlier one.
 */
export function afterDrift(
  backoff: DriftBackoff | undefined,
  change: string,
  isEdit: boolean,
  now: number,
): Required<DriftBackoff> {
  if (backoff?.due !== undefined) return { ...backoff, due: backoff.due };
  const lasted = backoff ? now - backoff.repairedAt : Infinity;
  const isUndone = backoff && lasted < (isEdit && change === backoff.change ? PERIODIC_MS : AT_ONCE_MS);
  // A repair that lands just before a periodic writer's next look says nothing new about that writer.
  const lastedMs = isUndone && backoff.strikes > 0 ? Math.max(lasted, backoff.lastedMs) : lasted;
  const next = {
    strikes: isUndone ? backoff.strikes + 1 : 0,
    repairedAt: backoff?.repairedAt ?? now,
    change,
    lastedMs,
  };
  return { ...next, due: now + waitOf(next) };
}

/** Until when an object that is backing off is still a Conflict after its repair, since the other writer may come back. */
export function contestedUntil(backoff: DriftBackoff): number {
  return waitOf(backoff) > 0 ? backoff.repairedAt + Math.max(AT_ONCE_MS, 2 * backoff.lastedMs) : 0;
}

function waitOf({ strikes, lastedMs }: DriftBackoff): number {
  const [free, firstMs] =
    lastedMs < AT_ONCE_MS ? [FREE_STRIKES.atOnce, FIRST_WAIT_MS] : [FREE_STRIKES.periodic, lastedMs];
  return strikes < free ? 0 : Math.min(firstMs * 2 ** (strikes - free), MAX_WAIT_MS);
}
