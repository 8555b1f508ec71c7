import { isOutfitterManager, Label } from '../api/names.js';
import type { KubeObject, ObjectMeta } from '../api/object.js';
import type { Connection } from '../clusters/connection.js';
import { kindKey, objectKey, type ObjectId } from '../inventory/objects.js';
import { appliedEntries } from '../kube/managed-fields.js';
import { pathOf } from '../kube/paths.js';
import { listAndWatch } from '../kube/watch.js';
import { digestOf } from '../lib/json.js';

/** The part of a live object's metadata that the watch caches. */
export interface ObservedMetadata {
  uid: string;
  resourceVersion: string;
  /** Changes with the content, and where the kind counts generations, not with the status. */
  content: string;
  deleting: boolean;
  /** A digest of each set's fields, by field manager. */
  fields: Record<string, string>;
  /** When each set last changed the object, by field manager. */
  writtenAt: Record<string, string | undefined>;
}

export interface WatchView {
  /** Undefined if the object is gone or has lost its label, or if its kind is not being watched: ask the server. */
  of(object: ObjectId): ObservedMetadata | undefined;
  /** Every kind is being watched, so no change will go unseen. */
  whole: boolean;
}

interface Subscriber {
  keys: Set<string>;
  kinds: Set<string>;
  wake: () => void;
}

/** A listed object, trimmed to its name and its observed metadata. */
type Listed = KubeObject & { observed: Cached };

interface Cached extends ObservedMetadata {
  /** The bytes that it is charged to its cluster's budget. */
  charge: number;
}

interface KindWatch {
  /** Absent until it is listed, and while it fails. */
  objects?: Map<string, Cached>;
  firstAnswer: Promise<void>;
  startedAt: number;
  stop: () => void;
}

/** A server allows 100 streams on a connection, and requests need some. Further kinds are polled. */
const MAX_KINDS = 80;

/** An older watch is restarted at the next reconcile, in case it has missed an event. */
const RELIST_MS = 8 * 60_000;

/** So much of an installed object is not charged, since the cluster's inventories bound the number of those. */
const INSTALLED_BYTES = 2048;

export function observedMetadataOf(metadata: ObjectMeta): ObservedMetadata {
  const { uid, resourceVersion, generation, labels, annotations, deletionTimestamp } = metadata;
  const ours = appliedEntries(metadata).filter(({ manager }) => isOutfitterManager(manager));
  return {
    uid,
    resourceVersion,
    content: digestOf([generation ?? resourceVersion, labels, annotations]),
    deleting: deletionTimestamp !== undefined,
    fields: Object.fromEntries(ours.map(({ manager = '', fieldsV1 }) => [manager, digestOf(fieldsV1)])),
    writtenAt: Object.fromEntries(ours.map(({ manager = '', time }) => [manager, time])),
  };
}

function trimmed({ metadata }: KubeObject): Listed {
  const { namespace, name } = metadata;
  return {
    metadata: { namespace, name },
    observed: Object.assign(observedMetadataOf(metadata), { charge: 0 }),
  } as Listed;
}

/** An estimate of the memory that one cached object takes. */
function bytesOf(key: string, { uid = '', resourceVersion = '', fields = {} }: Partial<ObservedMetadata>): number {
  return [key, uid, resourceVersion, ...Object.keys(fields)].reduce((sum, text) => sum + 64 + 2 * text.length, 192);
}

/** Watches the objects that carry our label in one cluster, as metadata, with one watch per kind for all sets. */
export class ManagedWatch {
  private readonly subscribers = new Map<string, Subscriber>();
  private readonly kinds = new Map<string, KindWatch>();

  constructor(private readonly connection: Connection) {
    connection.client.transport.signal.addEventListener('abort', () => {
      for (const watch of this.kinds.values()) {
        watch.stop();
        // A running reconcile must not take the cached objects for current.
        watch.objects = undefined;
      }
      this.kinds.clear();
    });
  }

  /** Replaces the subscription of `set`. From now on, `wake` is called when one of the objects may have changed. */
  async subscribe(set: string, objects: readonly ObjectId[], wake: () => void): Promise<WatchView> {
    const samples = new Map(objects.map((object) => [kindKey(object), object]));
    this.subscribers.set(set, { keys: new Set(objects.map(objectKey)), kinds: new Set(samples.keys()), wake });
    this.stopUnused();
    for (const object of objects) {
      const cached = this.kinds.get(kindKey(object))?.objects?.get(objectKey(object));
      if (cached?.charge) this.charge(objectKey(object), cached);
    }
    const watches = [...samples].map(([key, sample]) => this.watchOf(key, sample));
    for (const watch of watches) await watch?.firstAnswer;
    return {
      of: (object) => this.observed(object),
      whole: !this.connection.retired && watches.every((watch) => watch?.objects),
    };
  }

  observed(object: ObjectId): ObservedMetadata | undefined {
    return this.kinds.get(kindKey(object))?.objects?.get(objectKey(object));
  }

  isSubscribed(set: string): boolean {
    return this.subscribers.has(set);
  }

  unsubscribe(set: string): void {
    this.subscribers.delete(set);
    this.stopUnused();
  }

  private stopUnused(): void {
    const subscribers = [...this.subscribers.values()];
    for (const [key, watch] of this.kinds) {
      if (subscribers.some(({ kinds }) => kinds.has(key))) continue;
      watch.stop();
      this.refund(watch.objects?.values());
      this.kinds.delete(key);
    }
  }

  private watchOf(key: string, sample: ObjectId): KindWatch | undefined {
    const running = this.kinds.get(key);
    if (running && Date.now() - running.startedAt < RELIST_MS) return running;
    if (this.connection.retired || (!running && this.kinds.size >= MAX_KINDS)) return undefined;
    running?.stop();
    const watch = this.start(key, sample, running?.objects);
    this.kinds.set(key, watch);
    return watch;
  }

  private start(key: string, { apiVersion, kind }: ObjectId, inherited: KindWatch['objects']): KindWatch {
    const { client, discovery } = this.connection;
    const stopping = new AbortController();
    let answered = (): void => undefined;
    const firstAnswer = new Promise<void>((resolve) => (answered = resolve));
    stopping.signal.addEventListener('abort', answered);
    const watch: KindWatch = { objects: inherited, firstAnswer, startedAt: Date.now(), stop: () => stopping.abort() };
    const keyOf = ({ metadata }: KubeObject): string => objectKey({ apiVersion, kind, ...metadata });
    let first = true;
    const replaceAll = (after: KindWatch['objects']): void => {
      const before = watch.objects;
      watch.objects = after;
      this.refund(before?.values());
      after?.forEach((cached, object) => this.charge(object, cached));
      const same = (object: string): boolean =>
        before?.get(object)?.resourceVersion === after?.get(object)?.resourceVersion;
      if (before && after) this.wake(({ keys }) => ![...keys].every(same));
      // Whoever asked for a new watch is waiting for its first answer.
      else if (before || (after && !first)) this.wake(({ kinds }) => kinds.has(key));
      first = false;
      answered();
    };
    const locate = async (): Promise<string> => {
      const served = await discovery.find(apiVersion, kind);
      if (!served) throw new Error(`${kind} is not served`);
      return pathOf({ apiVersion, plural: served.plural });
    };
    const sizeOf = (object: Listed): number => bytesOf(keyOf(object), object.observed);
    void listAndWatch<Listed>(
      { client, locate, metadataOnly: true, labelSelector: `${Label.managed}=true`, trim: trimmed, sizeOf },
      {
        replace: (objects) => replaceAll(new Map(objects.map((object) => [keyOf(object), object.observed]))),
        failed: () => replaceAll(undefined),
        event: (type, object) => {
          this.store(watch, keyOf(object), type === 'deleted' ? undefined : object.observed);
          for (const { keys, wake } of this.subscribers.values()) {
            if (keys.has(keyOf(object))) wake();
          }
        },
      },
      stopping.signal,
    );
    return watch;
  }

  private store({ objects }: KindWatch, key: string, cached: Cached | undefined): void {
    if (!objects) return;
    this.connection.client.budget?.chargeCache(-(objects.get(key)?.charge ?? 0));
    if (!cached) return void objects.delete(key);
    objects.set(key, cached);
    this.charge(key, cached);
  }

  private charge(key: string, cached: Cached): void {
    const isInstalled = [...this.subscribers.values()].some(({ keys }) => keys.has(key));
    const before = cached.charge;
    cached.charge = Math.max(bytesOf(key, cached) - (isInstalled ? INSTALLED_BYTES : 0), 0);
    this.connection.client.budget?.chargeCache(cached.charge - before);
  }

  private refund(all: Iterable<Cached> = []): void {
    for (const { charge } of all) this.connection.client.budget?.chargeCache(-charge);
  }

  private wake(concerned: (subscriber: Subscriber) => boolean): void {
    for (const subscriber of this.subscribers.values()) if (concerned(subscriber)) subscriber.wake();
  }
}
