import { setTimeout as sleep } from 'node:timers/promises';
import type { InventoryObject } from '../../api/inventory.js';
import type { KubeObject } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { Strategy } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { conditionWith } from '../../health/checks.js';
import type { Applied, Ownership } from '../../inventory/commit.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../inventory/objects.js';
import { hasValues, withValuesFrom } from '../../inventory/values.js';
import { Body } from '../../kube/body.js';
import type { RequestOptions } from '../../kube/client.js';
import { retryOnConflict } from '../../kube/conflicts.js';
import { ApiError, hasCode, ignoring } from '../../kube/errors.js';
import { isAppliedBy } from '../../kube/managed-fields.js';
import { pathOf } from '../../kube/paths.js';
import { parseExactJson, stringAt } from '../../lib/json.js';
import type { ApplyContext } from '../../workload/context.js';
import { withLongTtl } from '../../workload/job-outcomes.js';
import { extractObservedMetadata } from '../../workload/managed-watch.js';
import {
  catchRefusal,
  isOnlyImmutable,
  leftoverAdvice,
  notYet,
  refused,
  toApplyError,
  type ApplyError,
} from '../../workload/refusals.js';
import { digestDriftInputs, fingerprintFields } from '../drift/check.js';
import { pathsToPreserve, withLiveValues } from './ignored-fields.js';
import { deleteForRecreate, type ImmutableChange } from './recreate.js';
import type { Writer, WriteResult } from './staged-writes.js';
import { claimClashingFields } from './stale-defaults.js';
import { OwnerUnknown, Takeover } from './takeover.js';

/** How long a write waits for the kind of a new CRD to be served, and how it polls meanwhile. */
const ESTABLISH_MS = 10_000;
const FIRST_POLL_MS = 10;
const MAX_POLL_MS = 500;
/** Once the polls are this far apart, the CRD itself is read to see what is wrong. */
const SLOW_POLL_MS = 200;

/** How the body of every rendered object opens. */
const OPENING = '{"metadata":{';

type UpdateOutcome = { state: 'updated'; live: KubeObject } | { state: 'immutable'; change: ImmutableChange };

/** Runs `work` with the object's URL path. A failure that is about this one object becomes an ApplyError. */
export async function withObjectPath<T>(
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
    return toApplyError(object, error, leftoverAdvice(error.causes, live?.metadata.managedFields));
  }
}

/**
 * Writes one set's objects to one cluster. It throws only if the cluster stops answering or rejects the credentials.
 */
export class ObjectWriter implements Writer {
  private readonly recorded: ReadonlyMap<string, InventoryObject>;
  private readonly takeover: Takeover;
  private readonly created = new Set<string>();
  /** The bodies that were sent with live values in them, by `objectKey`. */
  private readonly sentBodies = new Map<string, string>();

  constructor(
    private readonly context: ApplyContext,
    /** `Repair` writes as Reconcile does, and also removes what an edit has put in place of the set's fields. */
    private readonly strategy: Strategy | 'Repair',
  ) {
    this.recorded = byObjectKey(context.store.inventory?.objects ?? []);
    this.takeover = new Takeover(context);
  }

  /** Tries the write with a dry run. No content is written, but fields may be taken over and a found object marked. */
  check(object: PlacedObject): Promise<ApplyError | undefined> {
    return withObjectPath(this.context.connection, object, async (path) => {
      const outcome = await this.update(path, object, 'All');
      if (outcome.state === 'updated') return undefined;
      return deleteForRecreate(this.context, outcome.change, { dryRun: true });
    });
  }

  write(object: PlacedObject): Promise<WriteResult | ApplyError> {
    return withObjectPath(this.context.connection, object, async (path) => {
      const isOnce = this.strategy === 'ApplyOnce';
      const { sent, ttl } = withLongTtl(object);
      const live = isOnce ? await this.createIfMissing(path, sent) : await this.apply(path, sent);
      if (isProblem(live)) return live;

      const applied = this.recordWrite(object, live);
      if (isOnce && applied.ownership === 'found') return applied;

      const notEstablished = await waitUntilEstablished(this.context, path, object);
      if (notEstablished) return notEstablished;
      if (this.isAsRecorded(object, applied)) return { ...applied, ttl };
      const action = isOnce || this.created.has(objectKey(object)) ? 'create' : 'update';
      return { ...applied, ttl, change: { action, object } };
    });
  }

  /** An object that returns to its set before it is pruned is written again, which seldom changes it. */
  private isAsRecorded(object: PlacedObject, { uid, fields }: Applied): boolean {
    const recorded = this.recorded.get(objectKey(object));
    if (this.strategy !== 'Reconcile' || object.renew || !recorded) return false;
    return recorded.hash === object.hash && recorded.uid === uid && recorded.fields === fields;
  }

  /** Updates the caches and the stored content after a write, and returns what the inventory is to store of it. */
  private recordWrite(object: PlacedObject, { metadata }: KubeObject): Applied {
    const { cache, store, policy } = this.context;
    const key = objectKey(object);
    const observed = extractObservedMetadata(metadata);
    // The set's own write is no drift, and the cached health is that of the old content.
    if (observed.deleting) cache.drift.delete(key);
    else cache.drift.set(key, { state: digestDriftInputs(policy, object, observed) });
    cache.health.delete(key);

    if (hasValues(object)) {
      const sent = parseExactJson(this.sentBodies.get(key) ?? object.body);
      store.contents.put({ ...withValuesFrom(object, sent), renew: undefined });
    }
    return {
      uid: metadata.uid,
      fields: fingerprintFields(policy, object, observed),
      writtenAt: observed.writtenAt[policy.manager],
      ownership: this.ownershipAfterWrite(object, metadata),
    };
  }

  /** Returns undefined if the write showed nothing new about who owns the object. */
  private ownershipAfterWrite(object: PlacedObject, metadata: KubeObject['metadata']): Ownership | undefined {
    const key = objectKey(object);
    const recorded = this.recorded.get(key);
    const isKnown = recorded?.uid === metadata.uid;
    if (this.strategy === 'ApplyOnce') {
      if (isKnown) return recorded.foreign ? 'found' : undefined;
      // The field manager shows that the set created it, if a crash came before the inventory's update.
      return isAppliedBy(metadata, this.context.policy.manager) ? 'owned' : 'found';
    }
    if (this.takeover.ownerships.has(key)) return this.takeover.ownerships.get(key);
    // A found object that a repair recreates still counts as found: whoever made it needs it.
    return isKnown || recorded?.foreign ? undefined : 'owned';
  }

  /** The write of the strategy Reconcile: creates the object, or else updates it, or else recreates it. */
  private async apply(path: string, object: PlacedObject): Promise<KubeObject | ApplyError> {
    const isNew = this.recorded.get(objectKey(object))?.uid === undefined;
    if (isNew) {
      const created = await this.createOnly(path, object).catch(ignoring(409, 422));
      if (created) return created;
    }
    const outcome = await this.update(path, object);
    if (outcome.state === 'updated') return outcome.live;

    const obstacle = await deleteForRecreate(this.context, outcome.change, { dryRun: false });
    return obstacle ?? this.createOnly(path, object);
  }

  /** The write of the strategy ApplyOnce, which leaves an existing object as it is. */
  private async createIfMissing(path: string, object: PlacedObject): Promise<KubeObject> {
    const { connection, policy } = this.context;
    const read = (): Promise<KubeObject | undefined> => connection.client.get<KubeObject>(path, { metadata: 'object' });
    const existing = await read();
    if (existing) return existing;

    const created = await this.createOnly(path, object).catch(ignoring(409));
    if (created) return created;

    const createdMeanwhile = await read();
    return createdMeanwhile ?? connection.client.apply(path, object.body, { fieldManager: policy.manager });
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

  private async update(path: string, object: PlacedObject, dryRun?: 'All'): Promise<UpdateOutcome> {
    try {
      return { state: 'updated', live: await this.applyDroppingDefaults(path, object, dryRun) };
    } catch (error) {
      if (!(error instanceof ApiError) || !isOnlyImmutable(error)) throw error;
      const recorded = this.recorded.get(objectKey(object));
      const ownership = this.takeover.ownerships.get(objectKey(object));
      return { state: 'immutable', change: { path, object, recorded, ownership, error } };
    }
  }

  /**
   * Applies the object. If fields that it may remove clash with it, claims those and applies again.
   */
  private async applyDroppingDefaults(path: string, object: PlacedObject, dryRun?: 'All'): Promise<KubeObject> {
    const { connection, policy } = this.context;
    const query = { fieldManager: policy.manager, force: 'true', dryRun } as const;
    const send = (): Promise<KubeObject> =>
      retryOnConflict(async () => connection.client.apply(path, await this.prepare(path, object), query));
    try {
      return await send();
    } catch (error) {
      if (!hasCode(error, 422)) throw error;
      const hasClaimed = await retryOnConflict(() =>
        claimClashingFields(this.context, path, error, this.strategy === 'Repair'),
      );
      if (!hasClaimed) throw error;
      return send();
    }
  }

  /** Takes over earlier managers' fields, and resolves to the body to apply. */
  private async prepare(path: string, object: PlacedObject): Promise<string> {
    const { connection, policy } = this.context;
    const needsLiveValues = pathsToPreserve(policy.ignoreFields, object).length > 0;
    if (!needsLiveValues && this.isOursAlone(object)) return object.body;

    const options: RequestOptions = { metadata: needsLiveValues ? undefined : 'object' };
    const text = await connection.client.text('GET', path, options).catch(ignoring(404));
    if (text === undefined) return object.body;

    const live = parseExactJson(text);
    const recorded = this.recorded.get(objectKey(object));
    const { metadata } = await this.takeover.takeFields(path, object, recorded, live as unknown as KubeObject);
    if (!needsLiveValues) return object.body;

    const paths = pathsToPreserve(policy.ignoreFields, object, live);
    const body = withLiveValues(object.body, live, paths, metadata.resourceVersion);
    if (hasValues(object)) this.sentBodies.set(objectKey(object), body);
    return body;
  }

  /**
   * Whether there is nothing to take over: the set has written the object before, and the watch shows no other set on
   * it.
   */
  private isOursAlone(object: PlacedObject): boolean {
    const { manager, takeOverFrom } = this.context.policy;
    const recorded = this.recorded.get(objectKey(object));
    const seen = this.context.cache.watch.observed(object);
    const wasWritten = recorded?.hash !== undefined && recorded.uid === seen?.uid;
    if (!wasWritten) return false;
    const mayHavePriorManager = object.release !== undefined || recorded.foreign || takeOverFrom.length > 0;
    if (mayHavePriorManager) return false;
    return Object.keys(seen?.fields ?? {}).join() === manager;
  }
}

/** If the object is a CRD, waits until its kind is served. Discovery shows that without sending the whole CRD back. */
async function waitUntilEstablished(
  context: ApplyContext,
  path: string,
  object: PlacedObject,
): Promise<ApplyError | undefined> {
  const { client, discovery } = context.connection;
  const { defines } = object;
  if (!defines) return undefined;

  const apiVersions = defines.versions.map((version) => `${defines.group}/${version}`);
  // The CRD may have been deleted since its kind was last seen.
  for (const apiVersion of apiVersions) discovery.forget(apiVersion);
  const isServed = async (): Promise<boolean> => {
    const kinds = await Promise.all(apiVersions.map((apiVersion) => discovery.find(apiVersion, defines.kind)));
    return kinds.every((kind) => kind?.plural === defines.plural);
  };

  const deadline = performance.now() + ESTABLISH_MS;
  for (let pollMs = FIRST_POLL_MS; !(await isServed()); pollMs *= 1.5) {
    const crd = pollMs > SLOW_POLL_MS ? await client.get<KubeObject>(path) : undefined;
    const nameClash = failureMessage(crd, 'NamesAccepted');
    if (nameClash) return refused(object, nameClash);
    if (performance.now() > deadline) return describeUnestablished(context, object, crd);
    await sleep(Math.min(pollMs, MAX_POLL_MS));
  }
  return undefined;
}

/** A CRD whose kind is not served is only progressing, until it is older than `healthTimeout`. */
function describeUnestablished(
  { cache, policy }: ApplyContext,
  object: PlacedObject,
  crd: KubeObject | undefined,
): ApplyError {
  const ageMs = cache.now() - Date.parse(crd?.metadata.creationTimestamp ?? '');
  if (ageMs > policy.healthTimeoutMs) {
    return notYet(object, `it is not established: ${failureMessage(crd, 'Established') ?? 'its kind is not served'}`);
  }
  return { ...notYet(object, 'it is not established yet'), reason: 'Progressing' };
}

/** The message of the CRD's condition of this type, if that condition is False. */
function failureMessage(crd: KubeObject | undefined, type: string): string | undefined {
  return crd && stringAt(conditionWith(crd, type, 'False'), 'message');
}
