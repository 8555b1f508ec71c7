import { installationOf } from '../../api/binding.js';
import { warning, type Event } from '../../api/conditions.js';
import { Annotation } from '../../api/names.js';
import { isAnnotated, relativeName } from '../../api/object.js';
import { isProblem, newProblem } from '../../api/reasons.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { pauseOf } from '../../fleet/pauses.js';
import { missingInventory } from '../../inventory/contention.js';
import { ConflictError, type Result, type Wait } from '../../runtime/reconcile.js';
import { deletionPolicyOf } from '../../sync/prune/uninstall-verdict.js';
import { mayUninstall, uninstall, type UninstallResult } from '../../sync/prune/uninstall.js';
import type { ClusterTarget } from '../../sync/target.js';
import { describeChanges, gaveUpEvent, uninstallEvent } from './events.js';
import { noteLeaving, withTarget, writeReport, type BindingOptions, type BindingRun } from './scope.js';
import { expectsInventory } from './status.js';

/** `isQueued`: it waits for the uninstall of another set, which has a timeout of its own. */
type Obstacle = Wait & { isQueued?: boolean };

const FINALIZE_BACKOFF_MS = 1000;

/** Takes a set off a cluster that it is no longer bound to, as its `deletionPolicy` says. */
export class BindingFinalizer {
  /** Counted from this process's first try, so that the controller's own downtime uses up no timeout. */
  private readonly finalizing = new Map<string, Record<'firstTriedAt' | 'startedAt' | 'answeredAt', number>>();

  constructor(private readonly options: BindingOptions) {}

  forget(pair: Pair): void {
    this.finalizing.delete(pairKey(pair));
  }

  /** Orphans or uninstalls the add-ons, within the timeouts. Resolves to undefined once the binding may go. */
  async finalize(subject: Omit<BindingRun, 'connection' | 'installation'>): Promise<Result | undefined> {
    const { connections, events, settings } = this.options;
    const { timings, clock, uninstallTimeoutMs } = settings;
    const { pair, set, cluster, binding } = subject;
    if ([set, cluster, binding].some((object) => isAnnotated(object, Annotation.deleteForMove))) return undefined;
    const deletes = deletionPolicyOf(set, cluster, binding) === 'Delete';
    const wasInstalled = binding.status?.resources !== undefined;
    const pause = pauseOf({ set, cluster, binding });
    if (pause && deletes && wasInstalled) events.record(set, gaveUpEvent(subject, pause));
    if (pause) return undefined;

    const link = connections.connect(pair, subject);
    if (link.phase === 'connecting') {
      await noteLeaving(this.options, binding, set);
      return { resyncAfter: timings.orphanUnreachableMs };
    }
    const times = this.finalizing.get(pairKey(pair)) ?? {
      firstTriedAt: clock(),
      startedAt: clock(),
      answeredAt: clock(),
    };
    this.finalizing.set(pairKey(pair), times);
    // The Cluster may be deleted a moment after the set, as by one `kubectl delete -f`. Its teardown then needs the binding.
    const graceLeft = set.spec.lifecycle?.teardown ? times.firstTriedAt + timings.pruneGraceMs - clock() : 0;
    if (graceLeft > 0) return { requeueAfter: graceLeft };
    const isOverdue = clock() - times.startedAt >= uninstallTimeoutMs;
    const scope = { ...subject, installation: installationOf(binding) };
    const hold: Obstacle | undefined =
      link.phase === 'down'
        ? link.problem
        : await this.removeAddons({ ...scope, connection: link.connection }, isOverdue);
    if (!hold) return undefined;

    if (hold.isQueued) times.startedAt = clock();
    if (hold.reason === 'Uninstalling') times.answeredAt = clock();
    else if (!wasInstalled && !deletes) return undefined;
    const unreachableMs = deletes ? timings.deleteUnreachableMs : timings.orphanUnreachableMs;
    if ((isOverdue && !hold.isQueued) || clock() - times.answeredAt >= unreachableMs) {
      events.record(set, gaveUpEvent(subject, hold.message));
      return undefined;
    }
    await writeReport(this.options, await noteLeaving(this.options, binding, set), {
      outcome: 'notSynced',
      problem: hold,
    });
    return { maxBackoff: FINALIZE_BACKOFF_MS, requeueAfter: hold.requeueAfter };
  }

  /** Carries out the `deletionPolicy`. Resolves to what is in the way, with the reason Uninstalling if the cluster answers. */
  private async removeAddons(scope: BindingRun, isOverdue: boolean): Promise<Obstacle | undefined> {
    const { engine, events } = this.options;
    const { pair, set, cluster, binding } = scope;
    const deletes = deletionPolicyOf(set, cluster, binding) === 'Delete';
    // The Events go on the set, since the binding is about to be deleted.
    const prefix = `Cluster ${relativeName(pair.cluster, pair.set.namespace)}: `;
    const record = (event: Event): void => {
      events.record(set, { ...event, message: prefix + event.message });
    };

    const remove = async (target: ClusterTarget): Promise<Obstacle | undefined> => {
      const lost = `Nothing was deleted. ${missingInventory(cluster)}`;
      if (deletes && !target.store.inventory && expectsInventory(binding.status))
        record(warning('UninstallIncomplete', lost));
      const mayDelete = deletes && mayUninstall(target, scope);
      const cascade = mayDelete ? await engine.fleet.cascadingDeletionOf([set, binding]) : undefined;
      if (cascade && isProblem(cascade)) return cascade;
      const why = cascade && `, since ${cascade.name} is being deleted`;
      const result = await uninstall(
        engine,
        scope,
        target,
        mayDelete && !cascade ? { policy: 'Delete', isOverdue } : { policy: 'Orphan', why },
      );
      scope.debug('plan', () => ({ changes: describeChanges(result.changes), uninstall: result.outcome }));
      const event = uninstallEvent(result);
      if (event) record(event);
      return obstacleOf(result);
    };
    return withTarget(this.options, scope, record, remove).catch((error: unknown) => {
      if (error instanceof ConflictError) return newProblem('Uninstalling', 'The inventory was changed meanwhile');
      throw error;
    });
  }
}

function obstacleOf(result: UninstallResult): Obstacle | undefined {
  if (result.outcome === 'queued') return { ...result.wait, isQueued: true };
  if (result.outcome !== 'blocked' && result.outcome !== 'deleting') return undefined;
  return { ...newProblem('Uninstalling', result.wait.message), requeueAfter: result.wait.requeueAfter };
}
