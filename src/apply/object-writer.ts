import { setTimeout as sleep } from 'node:timers/promises';
import { stringAt, valueAt } from '../api/json.js';
import { describeObject, type KubeObject } from '../api/object.js';
import { shorten } from '../api/reasons.js';
import type { Strategy } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import { ApiError, ignoring } from '../kube/errors.js';
import { pathOf } from '../kube/paths.js';
import type { Landed } from '../plan/changes.js';
import type { PlacedObject } from '../plan/placement.js';
import { safeRefusal } from '../plan/redact.js';

/** `absent`: the object's kind or namespace does not exist, and something later in the set may yet create it. */
export interface Refusal {
  cause: 'refused' | 'absent';
  message: string;
}

const ESTABLISH_MS = 10_000;
const MAX_REFUSAL = 600;

/** Writes one set's objects to one cluster. It throws only when the cluster stops answering or knowing us. */
export class ObjectWriter {
  constructor(
    private readonly connection: Connection,
    private readonly fieldManager: string,
    private readonly strategy: Strategy,
  ) {}

  async write(object: PlacedObject): Promise<Landed | Refusal> {
    const { apiVersion, kind, plural } = object;
    if (plural === undefined) return refusal(object, 'absent', `the cluster does not serve ${kind} in ${apiVersion}`);
    const path = pathOf({ apiVersion, plural }, object);
    try {
      const landed = await (this.strategy === 'Reconcile'
        ? this.apply(path, object.body)
        : this.create(path, object.body));
      return (landed.foreign ? undefined : await this.unestablished(path, object)) ?? landed;
    } catch (error) {
      if (!(error instanceof ApiError) || error.code === 401) throw error;
      if (error.code === 404) this.connection.discovery.forget(apiVersion);
      return refusal(object, error.code === 404 ? 'absent' : 'refused', safeRefusal(error.message, object));
    }
  }

  private async apply(path: string, body: string): Promise<Landed> {
    const { metadata } = await this.connection.client.apply(path, body, {
      fieldManager: this.fieldManager,
      force: 'true',
    });
    return { uid: metadata.uid, foreign: false };
  }

  /**
   * An apply that names a resourceVersion creates a missing object, and fails with 409 on one that has another version.
   * No object has version 1, so this creates and never updates, and unlike a POST it leaves the fields ours by Apply.
   */
  private async create(path: string, body: string): Promise<Landed> {
    const { client } = this.connection;
    const { fieldManager } = this;
    const read = (): Promise<KubeObject | undefined> => client.get<KubeObject>(path, { metadata: 'object' });
    const guarded = body.replace('{"metadata":{', '{"metadata":{"resourceVersion":"1",');
    const { metadata } =
      (await read()) ??
      (await client.apply(path, guarded, { fieldManager }).catch(ignoring(409))) ??
      (await read()) ??
      (await client.apply(path, body, { fieldManager }));
    // It is ours also if we created it and were cut off before we could record that.
    return { uid: metadata.uid, foreign: !metadata.managedFields?.some(({ manager }) => manager === fieldManager) };
  }

  /** Waits until the kind that a CRD defines is served. Discovery shows that without sending the whole CRD back. */
  private async unestablished(path: string, object: PlacedObject): Promise<Refusal | undefined> {
    const { defines } = object;
    if (!defines) return undefined;
    const { client, discovery } = this.connection;
    const served = async (version: string): Promise<boolean> =>
      (await discovery.find(`${defines.group}/${version}`, defines.kind))?.plural === defines.plural;
    const deadline = Date.now() + ESTABLISH_MS;
    for (let waitMs = 10; !(await Promise.all(defines.versions.map(served))).every(Boolean); waitMs *= 1.5) {
      const conditions = waitMs > 200 ? valueAt(await client.get(path), 'status', 'conditions') : undefined;
      const names = Array.isArray(conditions)
        ? conditions.find((c) => stringAt(c, 'type') === 'NamesAccepted')
        : undefined;
      if (stringAt(names, 'status') === 'False') return refusal(object, 'refused', stringAt(names, 'message') ?? '');
      if (Date.now() > deadline) return refusal(object, 'absent', 'it is not established yet');
      await sleep(Math.min(waitMs, 500));
    }
    return undefined;
  }
}

function refusal(object: PlacedObject, cause: Refusal['cause'], why: string): Refusal {
  const reason = shorten(why.replace(/\s*\n\s*/g, ' '), MAX_REFUSAL);
  return { cause, message: `${describeObject(object)} (${object.place}): ${reason}` };
}
