import type { KubeObject } from '../api/object.js';
import type { ObjectId, PlacedObject } from '../inventory/objects.js';

/** What was done to one object, or in a dry run what would be. */
export interface ChangeSetEntry {
  /**
   * `run` is for a hook, and `takeOver` for a Helm release. `keep` and `orphan` both leave an object that has left the
   * set in the cluster: `keep` because something protects it, and `orphan` because the set does not delete.
   */
  action: 'create' | 'update' | 'recreate' | 'repair' | 'run' | 'takeOver' | 'delete' | 'keep' | 'orphan';
  object: ObjectId;
  /** Why, or what else a user should know. */
  note?: string;
  /** Only in a dry run. `live` and `merged` are there if the API server could preview an update. */
  preview?: { desired: PlacedObject; live?: KubeObject; merged?: KubeObject };
}

/** In the order in which things happened. */
export type ChangeSet = ChangeSetEntry[];
