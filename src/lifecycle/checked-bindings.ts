import type { Cluster } from '../api/cluster.js';
import type { KubeObject } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import { pairKey, type Pair } from '../fleet/fleet-index.js';
import type { Dependencies, Track } from '../runtime/dependencies.js';
import type { BindingScope } from '../sync/scope.js';

/** How the last reconcile of a binding ended. */
export interface Checked {
  /** In a teardown, what the set has yet to clean up, if anything. */
  left?: Problem;
  /** The cluster could not be reached. */
  isDown?: boolean;
}

/**
 * The bindings with lifecycle holds whose status this process has just confirmed. A hold is lifted only on such a
 * status, since a status from before a restart or a change may be out of date.
 */
export class CheckedBindings {
  private readonly byPair = new Map<string, Checked & { inputs: string }>();

  constructor(private readonly dependencies: Pick<Dependencies, 'changed'>) {}

  /** Undefined unless the binding was checked against this set and this Cluster, and no reconcile has begun since. */
  get(pair: Pair, set: ResourceSet, cluster: Cluster, track: Track): Checked | undefined {
    track(inputKey(pair));
    const checked = this.byPair.get(pairKey(pair));
    return checked?.inputs === fingerprint(set, cluster) ? checked : undefined;
  }

  set({ pair, set, cluster }: Pick<BindingScope, 'pair' | 'set' | 'cluster'>, checked: Checked): void {
    if (!set.spec.lifecycle) return;
    this.byPair.set(pairKey(pair), { ...checked, inputs: fingerprint(set, cluster) });
    this.dependencies.changed(inputKey(pair));
  }

  delete(pair: Pair): void {
    this.byPair.delete(pairKey(pair));
  }
}

function inputKey(pair: Pair): string {
  return `the check of ${pairKey(pair)}`;
}

function fingerprint(...objects: KubeObject[]): string {
  return objects
    .map(({ metadata: { uid, generation, deletionTimestamp } }) => [uid, generation, deletionTimestamp])
    .join();
}
