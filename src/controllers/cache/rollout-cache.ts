import { keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { onlyStatusChanged } from '../../kube/store.js';
import type { RolloutPositions } from '../../rollout/assignments.js';
import { findReorderedClusters, isRolloutState, type CachedRollout } from '../../rollout/desired-revision.js';
import { readRollout, rolloutSecretOf } from '../../rollout/store.js';
import type { Track } from '../../runtime/dependencies.js';
import type { ReconcileContext, ReconcileResult } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import { dataKey } from '../../sources/data/data-objects.js';
import type { ManagerParts } from '../context.js';

const CONCURRENCY = 8;

/** Follows each rollout's stored position, whoever writes it, and wakes only the bindings that a change is for. */
export class RolloutCache implements RolloutPositions {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly known = new Map<string, { uid: string; position: CachedRollout }>();

  constructor(private readonly options: ManagerParts<'client' | 'fleet' | 'dependencies' | 'log'>) {
    const { dependencies, log } = options;
    const reconcile = this.reconcile.bind(this);
    this.queue = new WorkQueue({ name: 'rollout', keyOf, reconcile, concurrency: CONCURRENCY, dependencies, log });
    options.fleet.sets.onChange((change) => {
      if (!onlyStatusChanged(change)) this.queue.add(nameOf(change.object), 'the set changed');
    });
  }

  positionOf({ metadata }: ResourceSet, cluster: NamespacedName, track: Track): CachedRollout {
    track(inputKey(metadata));
    track(inputKey(metadata, keyOf(cluster)));
    const known = this.known.get(keyOf(metadata));
    return known?.uid === metadata.uid ? known.position : 'unread';
  }

  private async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<ReconcileResult> {
    const { client, fleet } = this.options;
    const set = fleet.sets.get(name);
    if (!set?.spec.rollout) {
      this.known.delete(keyOf(name));
      return {};
    }
    track(dataKey({ kind: 'Secret', ...rolloutSecretOf(name) }));
    const stored = await readRollout(client, set);
    const position = isProblem(stored) ? stored : (stored.state ?? 'absent');
    const before = this.known.get(keyOf(name));
    this.known.set(keyOf(name), { uid: set.metadata.uid, position });
    if (before?.uid === set.metadata.uid && isRolloutState(before.position) && isRolloutState(position))
      this.wake(name, findReorderedClusters(before.position, position));
    else this.wake(name, 'all');
    return {};
  }

  /** Wakes the set's bindings on these clusters, which are given by key. */
  private wake(set: NamespacedName, clusters: Iterable<string> | 'all'): void {
    const { dependencies } = this.options;
    if (clusters === 'all') dependencies.changed(inputKey(set));
    else for (const cluster of clusters) dependencies.changed(inputKey(set, cluster));
  }
}

function inputKey(set: NamespacedName, cluster = ''): string {
  return `the rollout of ${keyOf(set)}${cluster && ` for ${cluster}`}`;
}
