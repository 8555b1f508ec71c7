import { LRUCache } from 'lru-cache';
import { Label } from '../api/names.js';
import { describeObject, type DataObject, type KubeObject } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../kube/paths.js';
import type { Log } from '../runtime/log.js';
import type { ReconcileResult } from '../runtime/reconcile.js';
import { WorkQueue } from '../runtime/work-queue.js';

/** Labels what sets refer to, so that `clusterctl move` takes it along. An owner reference would get it deleted. */
export class MoveLabels {
  readonly queue: WorkQueue<KubeObject>;
  private readonly seen = new LRUCache<string, true>({ max: 10_000 });

  constructor(
    private readonly client: KubeClient,
    log: Log,
  ) {
    this.queue = new WorkQueue({
      name: 'labels',
      keyOf: versionKey,
      reconcile: (object) => this.label(object),
      concurrency: 4,
      log,
    });
  }

  ensure({ apiVersion, kind, metadata }: DataObject): void {
    const object = { apiVersion, kind, metadata };
    if (metadata.labels?.[Label.move] !== undefined || this.seen.has(versionKey(object))) return;
    this.seen.set(versionKey(object), true);
    this.queue.add(object, 'a set uses it');
  }

  private async label({ kind, metadata }: KubeObject): Promise<ReconcileResult> {
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, labels: { [Label.move]: '' } } };
    const path = pathOf(kind === 'Secret' ? SECRETS : CONFIG_MAPS, metadata);
    // An object that has changed meanwhile is read again by its sets, which brings it back here.
    await this.client.mergePatch(path, patch, { metadata: 'object' }).catch(ignoring(404, 409));
    return {};
  }
}

function versionKey({ kind, metadata }: KubeObject): string {
  return `${describeObject({ kind, ...metadata })} at ${metadata.resourceVersion}`;
}
