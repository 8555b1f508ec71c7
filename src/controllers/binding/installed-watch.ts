import { keyOf, type NamespacedName } from '../../api/object.js';
import { driftPolicyOf, type SetSpec } from '../../api/set.js';
import { installedObjects } from '../../inventory/delta.js';
import { objectKey, type ObjectId } from '../../inventory/objects.js';
import { sameJson } from '../../lib/json.js';
import type { ReconcileContext } from '../../runtime/reconcile.js';
import type { ClusterTarget } from '../../sync/target.js';
import type { ObservedMetadata, WatchView } from '../../workload/managed-watch.js';

/** A Pod's status changes in bursts, so watch events are batched for this long. */
export const BATCH_MS = 50;

export const UNWATCHED: WatchView = { of: () => undefined, whole: false };

/** One sync's use of the watch on its set's objects. */
export class InstalledWatch {
  private readonly set: string;
  private readonly release: (hasSeen: (key: string) => boolean) => void;
  /** What the watch showed before drift and health were checked, by `objectKey`. */
  private readonly shown = new Map<string, { object: ObjectId; then?: ObservedMetadata }>();

  constructor(
    private readonly target: ClusterTarget,
    set: NamespacedName,
  ) {
    this.set = keyOf(set);
    this.release = target.cache.watch.holdWakes(this.set);
  }

  /** This sync has created every object, and none is watched yet. None can have drifted, so the report need not wait for a watch. */
  get isFirstInstall(): boolean {
    const { store, cache, changes } = this.target;
    const created = changes.filter(({ action }) => action === 'create').length;
    return !cache.watch.isSubscribed(this.set) && created > 0 && created === installedObjects(store.inventory).length;
  }

  async subscribe(spec: SetSpec, enqueue: ReconcileContext['enqueue']): Promise<WatchView> {
    const { store, cache, policy } = this.target;
    const installed = installedObjects(store.inventory);
    const watched =
      driftPolicyOf(spec) === 'Ignore'
        ? installed.filter((one) => policy.healthChecks.has(one, store.inventory))
        : installed;
    cache.forgetAllBut(new Set(watched.map(objectKey)));
    const view = await cache.watch.subscribe(this.set, watched, wakeBy(enqueue));
    for (const object of watched) this.shown.set(objectKey(object), { object, then: view.of(object) });
    return view;
  }

  /** `isSettled`: the sync found nothing to wait for, so a change that its checks have covered needs no other. */
  finish(isSettled: boolean): void {
    const { cache } = this.target;
    this.release((key) => {
      const { object, then } = this.shown.get(key) ?? {};
      const now = object && cache.watch.observed(object);
      if (!isSettled || !then || !now) return false;
      const onlyStatusChanged = sameJson(then, { ...now, resourceVersion: then.resourceVersion });
      return then === now || (onlyStatusChanged && cache.health.get(key)?.resourceVersion === now.resourceVersion);
    });
  }
}

/** The watch outlasts the reconcile, so its callback is made here, where it keeps nothing of the reconcile in memory. */
function wakeBy(enqueue: ReconcileContext['enqueue']): () => void {
  return () => enqueue('an installed object changed', { afterMs: BATCH_MS });
}
