// Times a run whose next hook cannot start yet.
import type { HookRun } from '../../api/inventory.js';
import type { ApplyContext } from '../../workload/context.js';

/** Stores since when the run has waited, and gives the reason to report: after `healthTimeout` the wait is a failure. */
export async function recordWait(
  { cache, policy }: ApplyContext,
  run: HookRun,
  save: (run: HookRun) => Promise<void>,
): Promise<'Progressing' | 'HookFailed'> {
  const now = cache.now();
  const { waitingSince = new Date(now).toISOString() } = run;
  await save({ ...run, waitingSince });
  return now - Date.parse(waitingSince) > policy.healthTimeoutMs ? 'HookFailed' : 'Progressing';
}
