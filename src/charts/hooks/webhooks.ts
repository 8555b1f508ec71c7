// A chart installs a placeholder for its webhook, and the real one as a hook, because the real one would deny the
// webhook's own Pods until they run. Such a chart needs `helm --wait`, so its post hooks wait for its workloads.
import type { HookRun } from '../../api/inventory.js';
import { describeObject, isWorkload } from '../../api/object.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import { isWebhookOrPolicy } from '../../inventory/stages.js';
import { readLive, type ApplyContext } from '../../workload/context.js';
import { hooksFor, type DesiredRelease } from '../release/releases.js';
import { recordWait } from './waits.js';

/**
 * Why the run's hooks may not start yet, if they may not. After `healthTimeout` that is a failure, though they still
 * start as soon as they can.
 */
export async function waitForWebhookServer(
  context: ApplyContext,
  release: DesiredRelease,
  run: HookRun,
  save: (run: HookRun) => Promise<void>,
): Promise<Problem | undefined> {
  const why = await findUnreadyWorkload(context, release);
  if (!why) {
    await save({ ...run, hasReadyWorkloads: true, waitingSince: undefined });
    return undefined;
  }
  const reason = await recordWait(context, run, save);
  const message = `The post-${run.event} hooks turn a webhook on, so they wait for ${why}`;
  return newProblem(reason, message);
}

/** Whether one of the run's hooks replaces a webhook's placeholder, and the chart's workloads have not been seen ready. */
export function awaitsWebhookServer({ objects, hooks }: DesiredRelease, run: HookRun): boolean {
  if (run.phase !== 'post' || run.hasReadyWorkloads) return false;
  const due = new Set(hooksFor(hooks, run).map(({ hash }) => hash));
  return objects
    .filter(isWebhookOrPolicy)
    .some(({ forms }) => forms?.takesTurns && forms.hooks.some(({ hash }) => due.has(hash)));
}

async function findUnreadyWorkload(
  { connection, policy }: ApplyContext,
  { objects }: DesiredRelease,
): Promise<string | undefined> {
  for (const workload of objects.filter(isWorkload)) {
    const live = await readLive(connection, workload);
    const health = live ? policy.healthChecks.check(workload, live) : { why: 'it does not exist', idle: false };
    if (health && !health.idle) return `${describeObject(workload)}: ${health.why}`;
  }
  return undefined;
}
