import type { Problem } from '../api/reasons.js';
import type { Track } from './dependencies.js';

/** When to reconcile again if no input changes. The earliest counts, and `{}` waits for the next change. */
export interface ReconcileResult {
  /** Something falls due in this many milliseconds. */
  requeueAfter?: number;
  /** The reconcile failed: retry with exponential back-off, up to this many milliseconds. */
  maxBackoff?: number;
  /** A periodic check, which queues behind all real changes. The check is ignored beside `maxBackoff`. */
  resyncAfter?: number;
}

/** Why a step does not go ahead, and when to try it again if no watch would tell. */
export type Wait = Problem & Pick<ReconcileResult, 'requeueAfter'>;

/** What the work queue gives one reconcile. */
export interface ReconcileContext {
  priority: number;
  /** Reconciles again when this input changes. */
  track: Track;
  /** Wakes the other reconciles that track this input. */
  changed: (input: string) => void;
  /** Whether an input has changed since this reconcile began, so that another is sure to follow. */
  superseded: () => boolean;
  /** Queues the item again. The watches that a reconcile starts may call this after the reconcile has ended. */
  enqueue: (cause: string, when?: { afterMs?: number; priority?: number }) => void;
  /** Logs at the level debug, with the controller's name and the key. `fields` is called only at that level. */
  debug: (message: string, fields: () => object) => void;
}

/** A write found the object changed since it was read. The work queue retries the reconcile and logs no error. */
export class ConflictError extends Error {}

export function earliest(...delays: (number | undefined)[]): number | undefined {
  const defined = delays.filter((ms) => ms !== undefined);
  return defined.length > 0 ? Math.min(...defined) : undefined;
}
