// Slows the repairs of an object down when another writer undoes each of them. Each undone repair is a strike.
import type { DriftBackoff } from '../../workload/observations.js';

/** A repair that lasts for less than this was undone at once. */
const AT_ONCE_MS = 10_000;

/**
 * A periodic writer comes back within this time. An autoscaler looks every 15 s, and GitOps tools every few minutes.
 */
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
  // Seeing the same drift again does not put its repair off.
  if (backoff?.due !== undefined) return { ...backoff, due: backoff.due };
  const next = countStrike(backoff, change, isEdit, now);
  return { ...next, due: now + repairDelayMs(next) };
}

/** Adds a strike if the last repair was undone, and otherwise starts the count again. */
function countStrike(backoff: DriftBackoff | undefined, change: string, isEdit: boolean, now: number): DriftBackoff {
  if (!backoff) return { strikes: 0, repairedAt: now, change, lastedMs: Infinity };

  const { strikes, repairedAt } = backoff;
  const lastedMs = now - repairedAt;
  const isSameEdit = isEdit && change === backoff.change;
  const isUndone = lastedMs < (isSameEdit ? PERIODIC_MS : AT_ONCE_MS);
  if (!isUndone) return { strikes: 0, repairedAt, change, lastedMs };

  // A repair that lands just before a periodic writer's next look says nothing new about that writer.
  const longestMs = strikes > 0 ? Math.max(lastedMs, backoff.lastedMs) : lastedMs;
  return { strikes: strikes + 1, repairedAt, change, lastedMs: longestMs };
}

/**
 * Until when an object that is backing off is still a Conflict after its repair, since the other writer may come back.
 */
export function contestedUntil(backoff: DriftBackoff): number {
  return repairDelayMs(backoff) > 0 ? backoff.repairedAt + Math.max(AT_ONCE_MS, 2 * backoff.lastedMs) : 0;
}

/**
 * The delay doubles with each strike beyond the free ones. Against a periodic writer it starts at that writer's period.
 */
function repairDelayMs({ strikes, lastedMs }: DriftBackoff): number {
  const isUndoneAtOnce = lastedMs < AT_ONCE_MS;
  const freeStrikes = isUndoneAtOnce ? FREE_STRIKES.atOnce : FREE_STRIKES.periodic;
  if (strikes < freeStrikes) return 0;
  const firstMs = isUndoneAtOnce ? FIRST_WAIT_MS : lastedMs;
  return Math.min(firstMs * 2 ** (strikes - freeStrikes), MAX_WAIT_MS);
}
