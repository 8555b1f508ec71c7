import { ConflictError } from '../runtime/reconcile.js';
import { hasCode } from './errors.js';

const MAX_TRIES = 5;

/** For `.catch` on a write that names a resourceVersion, or creates an object. */
export function conflictIfStale(error: unknown): never {
  throw hasCode(error, 404, 409) ? new ConflictError(error.message) : error;
}

/** Repeats a read and the write that names its resourceVersion, since a status update can come between the two. */
export async function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(hasCode(error, 409) || error instanceof ConflictError) || tries === MAX_TRIES) throw error;
    }
  }
}
