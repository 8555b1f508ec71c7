import { setTimeout as sleep } from 'node:timers/promises';
import type { InventoryObject } from '../../api/inventory.js';
import type { KubeObject } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { Strategy } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { conditionWith } from '../../health/checks.js';
import type { Applied, Ownership } from '../../inventory/delta.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../inventory/objects.js';
import { hasValues, withValuesFrom } from '../../inventory/values.js';
import { Body } from '../../kube/body.js';
import { retryOnConflict } from '../../kube/conflicts.js';
import { ApiError, hasCode, ignoring } from '../../kube/errors.js';
import { isAppliedBy } from '../../kube/managed-fields.js';
import { pathOf } from '../../kube/paths.js';
import { parseExactJson, stringAt } from '../../lib/json.js';
import type { ApplyContext } from '../../workload/context.js';
import { observedMetadataOf } from '../../workload/managed-watch.js';
import {
  applyErrorOf,
  catchRefusal,
  isOnlyImmutable,
  leftoverAdvice,
  notYet,
  refused,
  type ApplyError,
} from '../../workload/refusals.js';
import { fingerprintOf, stateOf } from '../drift/check.js';
import { pathsToPreserve, withLiveValues } from './ignored-fields.js';
import { deleteForRecreate, type ImmutableChange } from './recreate.js';
import type { Writer, WriteResult } from './staged-writes.js';
import { claimDefaults } from './stale-defaults.js';
import { OwnerUnknown, Takeover } from './takeover.js';

const ESTABLISH_MS = 10_000;

/** How the body of every rendered object opens. */
const OPENING = '{"metadata":{';

/** Runs `work` with the object's URL path. A failure that is about this one object becomes an ApplyError. */
export async function atPathOf<T>(
  { client, discovery }: Connection,
  object: PlacedObject,
  work: (path: string) => Promise<T>,
): Promise<T | ApplyError> {
  const { apiVersion, kind, plural } = object;
  if (plural === undefined) return notYet(object, `the cluster does not serve ${kind} in ${apiVersion}`);
  const path = pathOf({ apiVersion, plural }, object);
  try {
    return await work(path);
  } catch (thrown) {
    if (thrown instanceof OwnerUnknown) return { ...notYet(object, thrown.message), reason: 'RecordUnreadable' };
    const error = catchRefusal(thrown);
    if (error.code === 404) discovery.forget(apiVersion);
    const live = error.code === 422 ? await client.get<KubeObject>(path, { metadata: 'object' }) : undefined;
    return applyErrorOf(object, error, leftoverAdvice(error.causes, live?.metadata.managedFields));
  }
}

/** Writes one set's objects to one cluster. It throws only if the cluster stops answering or rejects the credentials. */
export class ObjectWriter implements Writer {
  private readonly recorded: ReadonlyMap<string, InventoryObject>;
  private readonly takeover: Takeover;
  private readonly created = new Set<string>();
  /** The bodies that were sent with live values in them. */
  private readonly merged = new Map<string, string>();

  constructor(
    private readonly context: ApplyContext,
    private readonly strategy: Strategy,
  ) {
    this.recorded = byObjectKey(context.store.inventory?.objects ?? []);
    this.takeover = new Takeover(context);
  }

  /** No content is written, but fields may be taken over and a found object marked. */
  check(object: PlacedObject): Promise<ApplyError | undefined> {
    return atPathOf(this.context.connection, object, async (path) => {
      const result = await this.update(path, object, 'All');
      return 'error' in result ? deleteForRecreate(this.context, result, true) : undefined;
    });
  }

  write(object: PlacedObject): Promise<WriteResult | ApplyError> {
    return atPathOf(this.context.connection, object, async (path) => {
      const result = await (this.strategy === 'Reconcile' ? this.apply(path, object) : this.create(path, object));
      if (isProblem(result)) return result;
      const applied = this.applied(object, result);
      if (this.strategy === 'ApplyOnce' && applied.ownership === 'found') return applied;
      const action = this.strategy === 'ApplyOnce' || this.created.has(objectKey(object)) ? 'create' : 'update';
      return (await untilEstablished(this.context, path, object)) ?? { ...applied, change: { action, object } };
    });
  }

  private applied(object: PlacedObject, { metadata }: KubeObject): Applied {
    const { context } = this;
    const observed = observedMetadataOf(metadata);
    // The set's own write is no drift, and the cached health is that of the old content.
    if (observed.deleting) context.cache.drift.delete(objectKey(object));
    else context.cache.drift.set(objectKey(object), { state: stateOf(context, object, observed) });
    context.cache.health.delete(objectKey(object));
    if (hasValues(object)) {
      const sent = parseExactJson(this.merged.get(objectKey(object)) ?? object.body);
      context.store.contents.put({ ...withValuesFrom(object, sent), renew: undefined });
    }
    return {
      uid: metadata.uid,
      fields: fingerprintOf(context, object, observed),
      writtenAt: observed.writtenAt[context.policy.manager],
      ownership: this.ownershipOf(object, metadata),
    };
  }

  private ownershipOf(object: PlacedObject, metadata: KubeObject['metadata']): Ownership | undefined {
    const key = objectKey(object);
    const recorded = this.recorded.get(key);
    const isKnown = recorded?.uid === metadata.uid;
    if (this.strategy === 'ApplyOnce') {
      // The field manager shows that the set created it, if a crash came before the inventory's update.
      if (isKnown ? recorded.foreign : !isAppliedBy(metadata, this.context.policy.manager)) return 'found';
      return isKnown ? undefined : 'owned';
    }
    if (this.takeover.ownerships.has(key)) return this.takeover.ownerships.get(key);
    // A found object that a repair recreates still counts as found: whoever made it needs it.
    return isKnown || recorded?.foreign ? undefined : 'owned';
  }

  private async apply(path: string, object: PlacedObject): Promise<KubeObject | ApplyError> {
    const isNew = this.recorded.get(objectKey(object))?.uid === undefined;
    const created = isNew ? await this.createOnly(path, object).catch(ignoring(409, 422)) : undefined;
    const result = created ?? (await this.update(path, object));
    if (!('error' in result)) return result;
    return (await deleteForRecreate(this.context, result, false)) ?? this.createOnly(path, object);
  }

  private async create(path: string, object: PlacedObject): Promise<KubeObject> {
    const { connection, policy } = this.context;
    const read = (): Promise<KubeObject | undefined> => connection.client.get<KubeObject>(path, { metadata: 'object' });
    return (
      (await read()) ??
      (await this.createOnly(path, object).catch(ignoring(409))) ??
      (await read()) ??
      connection.client.apply(path, object.body, { fieldManager: policy.manager })
    );
  }

  /**
   * An apply that names a resourceVersion creates a missing object, and fails with 409 on one that has another version.
   * No object has version 1, so this creates and never updates, and unlike a POST it leaves the fields ours by Apply.
   */
  private async createOnly(path: string, object: PlacedObject): Promise<KubeObject> {
    const { connection, policy } = this.context;
    const guarded = new Body(`${OPENING}"resourceVersion":"1",`, object.body.slice(OPENING.length));
    const created = await connection.client.apply(path, guarded, { fieldManager: policy.manager });
    this.created.add(objectKey(object));
    return created;
  }

  private async update(path: string, object: PlacedObject, dryRun?: 'All'): Promise<KubeObject | ImmutableChange> {
    const { connection, policy } = this.context;
    const query = { fieldManager: policy.manager, force: 'true', dryRun } as const;
    const apply = (): Promise<KubeObject> =>
      retryOnConflict(async () => connection.client.apply(path, await this.prepare(path, object), query));
    try {
      return await apply().catch(async (error: unknown) => {
        if (hasCode(error, 422) && (await retryOnConflict(() => claimDefaults(this.context, path, error))))
          return apply();
        throw error;
      });
    } catch (error) {
      if (!(error instanceof ApiError) || !isOnlyImmutable(error)) throw error;
      const key = objectKey(object);
      return { path, object, recorded: this.recorded.get(key), ownership: this.takeover.ownerships.get(key), error };
    }
  }

  /** Takes over earlier managers' fields, and resolves to the body to apply. */
  private async prepare(path: string, object: PlacedObject): Promise<string> {
    const { client } = this.context.connection;
    const paths = pathsToPreserve(this.context.policy.ignoreFields, object);
    if (paths.length === 0 && this.isOursAlone(object)) return object.body;
    const text = await client
      .text('GET', path, { metadata: paths.length > 0 ? undefined : 'object' })
      .catch(ignoring(404));
    if (text === undefined) return object.body;
    const live = parseExactJson(text);
    const recorded = this.recorded.get(objectKey(object));
    const { metadata } = await this.takeover.takeFields(path, object, recorded, live as unknown as KubeObject);
    const kept = pathsToPreserve(this.context.policy.ignoreFields, object, live);
    const body = paths.length > 0 ? withLiveValues(object.body, live, kept, metadata.resourceVersion) : object.body;
    if (hasValues(object)) this.merged.set(objectKey(object), body);
    return body;
  }

  /** The set has written it before, and the watch shows no other set on it. There is nothing to take over. */
  private isOursAlone(object: PlacedObject): boolean {
    const { manager, takeOverFrom } = this.context.policy;
    const [recorded, seen] = [this.recorded.get(objectKey(object)), this.context.cache.watch.observed(object)];
    const isKnown = recorded?.hash !== undefined && recorded.uid === seen?.uid && object.release === undefined;
    return (
      isKnown && !recorded.foreign && takeOverFrom.length === 0 && Object.keys(seen?.fields ?? {}).join() === manager
    );
  }
}

/** Waits until the kind that a CRD defines is served. Discovery shows that without sending the whole CRD back. */
async function untilEstablished(
  { connection: { client, discovery }, policy }: ApplyContext,
  path: string,
  object: PlacedObject,
): Promise<ApplyError | undefined> {
  const { defines } = object;
  if (!defines) return undefined;
  // The CRD may have been deleted since its kind was last seen.
  for (const version of defines.versions) discovery.forget(`${defines.group}/${version}`);
  const served = async (version: string): Promise<boolean> =>
    (await discovery.find(`${defines.group}/${version}`, defines.kind))?.plural === defines.plural;
  const deadline = Date.now() + ESTABLISH_MS;
  for (let waitMs = 10; !(await Promise.all(defines.versions.map(served))).every(Boolean); waitMs *= 1.5) {
    const crd = waitMs > 200 ? await client.get<KubeObject>(path) : undefined;
    const failed = (type: string): string | undefined => stringAt(crd && conditionWith(crd, type, 'False'), 'message');
    const nameClash = failed('NamesAccepted');
    if (nameClash) return refused(object, nameClash);
    if (Date.now() > deadline) {
      const isLate = Date.now() - Date.parse(crd?.metadata.creationTimestamp ?? '') > policy.healthTimeoutMs;
      if (isLate) return notYet(object, `it is not established: ${failed('Established') ?? 'its kind is not served'}`);
      return { ...notYet(object, 'it is not established yet'), reason: 'Progressing' };
    }
    await sleep(Math.min(waitMs, 500));
  }
  return undefined;
}
