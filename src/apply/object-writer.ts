import type { InventoryObject } from '../api/inventory.js';
import { parseExactJson } from '../api/json.js';
import type { KubeObject } from '../api/object.js';
import type { Strategy } from '../api/set.js';
import type { Applied } from '../inventory/changes.js';
import { byObjectKey, objectKey, type PlacedObject } from '../inventory/objects.js';
import { retryOnConflict } from '../kube/conflicts.js';
import { ApiError, ignoring } from '../kube/errors.js';
import { isAppliedBy } from '../kube/managed-fields.js';
import { pathOf } from '../kube/paths.js';
import { refusalOnly, type ApplyContext } from './context.js';
import { fingerprintOf, pathsToKeep, stateOf } from './drift/check.js';
import { isOnlyImmutable, refusal, refusalOf, type ApplyError } from './errors.js';
import { untilEstablished } from './established.js';
import { keepingLive } from './ignored-fields.js';
import { leftoverAdvice } from './leftover-fields.js';
import { observedMetadataOf } from './managed-watch.js';
import type { Origin } from './ownership.js';
import { clearTheWay, type Stuck } from './recreate.js';
import { OwnerUnknown, Takeover } from './takeover.js';

/** Writes one set's objects to one cluster. It throws only when the cluster stops answering or knowing us. */
export class ObjectWriter {
  private readonly recorded: ReadonlyMap<string, InventoryObject>;
  private readonly takeover: Takeover;

  constructor(
    private readonly visit: ApplyContext,
    private readonly strategy: Strategy,
  ) {
    this.recorded = byObjectKey(visit.store.inventory?.objects ?? []);
    this.takeover = new Takeover(visit);
  }

  /** A dry run. No content is written, though fields may be taken over and a found object marked. */
  check(object: PlacedObject): Promise<ApplyError | undefined> {
    return this.at(object, async (path) => {
      const result = await this.update(path, object, 'All');
      return 'error' in result ? clearTheWay(this.visit, result, true) : undefined;
    });
  }

  write(object: PlacedObject): Promise<Applied | ApplyError> {
    return this.at(object, async (path) => {
      const result = await (this.strategy === 'Reconcile' ? this.apply(path, object) : this.create(path, object));
      if ('cause' in result) return result;
      const landed = this.landing(object, result);
      const isLeftAlone = this.strategy === 'ApplyOnce' && landed.origin === 'found';
      return (isLeftAlone ? undefined : await untilEstablished(this.visit.connection, path, object)) ?? landed;
    });
  }

  private async at<T>(object: PlacedObject, work: (path: string) => Promise<T>): Promise<T | ApplyError> {
    const { apiVersion, kind, plural } = object;
    if (plural === undefined) return refusal(object, 'absent', `the cluster does not serve ${kind} in ${apiVersion}`);
    const { client, discovery } = this.visit.connection;
    const path = pathOf({ apiVersion, plural }, object);
    try {
      return await work(path);
    } catch (thrown) {
      if (thrown instanceof OwnerUnknown)
        return { ...refusal(object, 'absent', thrown.message), reason: 'RecordUnreadable' };
      const error = refusalOnly(thrown);
      if (error.code === 404) discovery.forget(apiVersion);
      const live = error.code === 422 ? await client.get<KubeObject>(path, { metadata: 'object' }) : undefined;
      return refusalOf(object, error, leftoverAdvice(error.causes, live?.metadata.managedFields));
    }
  }

  private landing(object: PlacedObject, { metadata }: KubeObject): Applied {
    const { visit } = this;
    const sighting = observedMetadataOf(metadata);
    // Our own write is no drift, and what was known of the object's health is about its old content.
    if (sighting.deleting) visit.memory.drift.delete(objectKey(object));
    else visit.memory.drift.set(objectKey(object), { state: stateOf(visit, object, sighting) });
    visit.memory.health.delete(objectKey(object));
    return {
      uid: metadata.uid,
      fields: fingerprintOf(visit, object, sighting),
      origin: this.originOf(object, metadata),
    };
  }

  private originOf(object: PlacedObject, metadata: KubeObject['metadata']): Origin | undefined {
    const key = objectKey(object);
    const recorded = this.recorded.get(key);
    const isKnown = recorded?.uid === metadata.uid;
    if (this.strategy === 'ApplyOnce') {
      // It is ours also if we created it and were cut off before we could record that.
      if (isKnown ? recorded.foreign : !isAppliedBy(metadata, this.visit.manager)) return 'found';
      return isKnown ? undefined : 'owned';
    }
    if (this.takeover.origins.has(key)) return this.takeover.origins.get(key);
    // A found object stays so when it is put back: whoever made it still needs it.
    return isKnown || recorded?.foreign ? undefined : 'owned';
  }

  private async apply(path: string, object: PlacedObject): Promise<KubeObject | ApplyError> {
    const isNew = this.recorded.get(objectKey(object))?.uid === undefined;
    const created = isNew ? await this.createOnly(path, object).catch(ignoring(409, 422)) : undefined;
    const result = created ?? (await this.update(path, object));
    if (!('error' in result)) return result;
    return (await clearTheWay(this.visit, result, false)) ?? this.createOnly(path, object);
  }

  private async create(path: string, object: PlacedObject): Promise<KubeObject> {
    const { connection, manager } = this.visit;
    const read = (): Promise<KubeObject | undefined> => connection.client.get<KubeObject>(path, { metadata: 'object' });
    return (
      (await read()) ??
      (await this.createOnly(path, object).catch(ignoring(409))) ??
      (await read()) ??
      connection.client.apply(path, object.body, { fieldManager: manager })
    );
  }

  /**
   * An apply that names a resourceVersion creates a missing object, and fails with 409 on one that has another version.
   * No object has version 1, so this creates and never updates, and unlike a POST it leaves the fields ours by Apply.
   */
  private createOnly(path: string, { body }: PlacedObject): Promise<KubeObject> {
    const guarded = body.replace('{"metadata":{', '{"metadata":{"resourceVersion":"1",');
    return this.visit.connection.client.apply(path, guarded, { fieldManager: this.visit.manager });
  }

  private async update(path: string, object: PlacedObject, dryRun?: 'All'): Promise<KubeObject | Stuck> {
    const { connection, manager } = this.visit;
    const query = { fieldManager: manager, force: 'true', dryRun } as const;
    try {
      return await retryOnConflict(async () => connection.client.apply(path, await this.prepare(path, object), query));
    } catch (error) {
      if (!(error instanceof ApiError) || !isOnlyImmutable(error)) throw error;
      const key = objectKey(object);
      return { path, object, recorded: this.recorded.get(key), origin: this.takeover.origins.get(key), error };
    }
  }

  /** Takes over what others left on the live object, and resolves to the body to send over it. */
  private async prepare(path: string, object: PlacedObject): Promise<string> {
    const { client } = this.visit.connection;
    const paths = pathsToKeep(this.visit, object);
    if (paths.length === 0 && this.isOursAlone(object)) return object.body;
    const text = await client
      .text('GET', path, { metadata: paths.length > 0 ? undefined : 'object' })
      .catch(ignoring(404));
    if (text === undefined) return object.body;
    const live = parseExactJson(text);
    const recorded = this.recorded.get(objectKey(object));
    const { metadata } = await this.takeover.takeFields(path, object, recorded, live as unknown as KubeObject);
    return paths.length > 0 ? keepingLive(object.body, live, paths, metadata.resourceVersion) : object.body;
  }

  /** The set has written it before, and the watch shows no other set on it. There is nothing to take over. */
  private isOursAlone(object: PlacedObject): boolean {
    const { site, manager, takeOverFrom } = this.visit;
    const [recorded, seen] = [this.recorded.get(objectKey(object)), site.watch.sighting(object)];
    const isKnown = recorded?.hash !== undefined && recorded.uid === seen?.uid && object.release === undefined;
    return (
      isKnown && !recorded.foreign && takeOverFrom.length === 0 && Object.keys(seen?.fields ?? {}).join() === manager
    );
  }
}
