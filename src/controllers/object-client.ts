import { findCondition, warning } from '../api/conditions.js';
import type { Condition } from '../api/fields.js';
import { FINALIZER, hasFinalizer } from '../api/names.js';
import type { KubeObject, ObjectMeta } from '../api/object.js';
import { isFailure } from '../api/reasons.js';
import type { Reporter } from '../api/reporter.js';
import type { KubeClient } from '../kube/client.js';
import { conflictIfStale } from '../kube/conflicts.js';
import { hasCode } from '../kube/errors.js';
import type { EventRecorder } from '../kube/events.js';
import type { Informer } from '../kube/informer.js';
import { pathOf, type ResourceType } from '../kube/paths.js';
import { onlyStatusChanged } from '../kube/store.js';
import { isJsonObject, sameJson } from '../lib/json.js';

interface Reporting extends KubeObject {
  spec?: object;
  status?: { conditions?: Condition[] };
}

export interface NewObject extends Pick<KubeObject, 'apiVersion' | 'kind'> {
  metadata: Pick<ObjectMeta, 'name'> & Partial<ObjectMeta>;
  spec: object;
}

/** Writes Outfitter's own kinds. Each write names the resourceVersion, and none is sent if it would change nothing. */
export class ObjectClient<T extends Reporting> {
  constructor(
    private readonly client: KubeClient,
    private readonly type: ResourceType,
    readonly cache: Informer<T>,
    private readonly events: EventRecorder,
    /** Added to each status, if the kind has `reportedBy`. */
    private readonly reporter?: Reporter,
  ) {}

  async create(namespace: string, body: NewObject): Promise<T> {
    const { name, annotations } = body.metadata;
    const creating = this.cache.during(
      { namespace, name },
      this.client.request<T>('POST', pathOf(this.type, { namespace }), { body }),
      ({ before, after }) => !before && sameJson([after.spec, after.metadata.annotations], [body.spec, annotations]),
    );
    return this.cache.wrote(undefined, await this.guarded(undefined, creating));
  }

  async updateMetadata(object: T, changes: Partial<ObjectMeta>): Promise<T> {
    if (sameJson(object.metadata, { ...object.metadata, ...changes })) return object;
    return this.patch(object, '', changes, {});
  }

  async removeFinalizer(object: T): Promise<T> {
    if (!hasFinalizer(object)) return object;
    return this.updateMetadata(object, {
      finalizers: object.metadata.finalizers?.filter((name) => name !== FINALIZER),
    });
  }

  /** The cache learns of the deletion from its watch. */
  async delete(object: T): Promise<void> {
    await this.guarded(object, this.client.deleteIfUnchanged(pathOf(this.type, object.metadata), object));
  }

  /** Also posts an Event when Ready turns to a new failure. */
  async updateStatus(object: T, report: NonNullable<T['status']>): Promise<T> {
    const status = this.reporter ? { ...report, reportedBy: this.reporter } : report;
    if (sameJson(object.status, status)) return object;
    const updated = await this.cache.during(
      object.metadata,
      this.patch(object, '/status', {}, { status: patchToReplace(object.status, status) }),
      (change) =>
        onlyStatusChanged(change) && sameJson([change.before?.status, change.after.status], [object.status, status]),
    );
    const before = findCondition(object.status?.conditions, 'Ready');
    const ready = findCondition(status.conditions, 'Ready');
    if (ready && isFailure(ready.reason) && ready.reason !== before?.reason) {
      this.events.record(object, warning(ready.reason, ready.message));
    }
    return updated;
  }

  private async patch(object: T, subresource: string, metadata: object, rest: object): Promise<T> {
    const path = pathOf(this.type, object.metadata) + subresource;
    const patching = this.client.patchIfUnchanged(path, object, { metadata, ...rest });
    return this.cache.wrote(object, await this.guarded(object, patching));
  }

  /** Turns a stale write into a ConflictError, and tells the cache of an object that turns out to be gone. */
  private async guarded<R>(object: T | undefined, writing: Promise<R>): Promise<R> {
    try {
      return await writing;
    } catch (error) {
      if (object && hasCode(error, 404)) this.cache.gone(object);
      return conflictIfStale(error);
    }
  }
}

/** The merge patch that turns `before` into `after`. A merge patch removes a field only if it names it with null. */
function patchToReplace(before: unknown, after: unknown): unknown {
  if (!isJsonObject(before) || !isJsonObject(after)) return after ?? null;
  return Object.fromEntries(
    Object.keys({ ...before, ...after }).map((key) => [key, patchToReplace(before[key], after[key])]),
  );
}
