import { isOutfitterManager, Label } from '../api/names.js';
import type { KubeObject, ObjectMeta } from '../api/object.js';
import type { Connection } from '../clusters/connection.js';
import { kindKey, objectKey, type ObjectId } from '../inventory/objects.js';
import { appliedEntries } from '../kube/managed-fields.js';
import { pathOf } from '../kube/paths.js';
import { listAndWatch } from '../kube/watch.js';
import { digestOf } from '../lib/json.js';
import type { Clock } from '../runtime/timings.js';

/** The part of a live object's metadata that the watch caches. */
export interface ObservedMetadata {
  uid: string;
  resourceVersion: string;
  /** A digest that changes with the content. Where the kind counts generations, the status does not change it. */
  content: string;
  deleting: boolean;
  /** A digest of each set's fields, by field manager. */
  fields: Record<string, string>;
  /** When each set last changed the object, by field manager. */
  writtenAt: Record<string, string | undefined>;
}

export interface WatchView {
  /** Returns undefined if the object is gone, has lost its label or is of an unwatched kind. Then ask the server. */
  of(object: ObjectId): ObservedMetadata | undefined;
  /** Whether every kind is being watched, so no change will go unseen. */
  whole: boolean;
}

interface Subscriber {
  keys: Set<string>;
  kinds: Set<string>;
  wake: () => void;
}

/** A listed object, trimmed to its name and its observed metadata. */
type ListedObject = KubeObject & { observed: CachedMetadata };

interface CachedMetadata extends ObservedMetadata {
  /** The bytes that the object is charged to its cluster's budget. */
  charge: number;
}

interface KindWatch {
  /** The cached objects. Undefined until the kind is listed, and while its watch fails. */
  objects?: Map<string, CachedMetadata>;
  /** Resolves once the first list has succeeded or failed, or the watch is stopped. */
  firstAnswer: Promise<void>;
  hasAnswered: boolean;
  startedAt: number;
  stop: () => void;
}

/** A server allows 100 streams on a connection, and requests need some. Further kinds are polled. */
const MAX_KINDS = 80;

/** An older watch is restarted at the next reconcile, in case it has missed an event. */
const RELIST_MS = 8 * 60_000;

/** This much of each installed object is not charged, since the cluster's inventories bound their number. */
const INSTALLED_BYTES = 2048;

export function extractObservedMetadata(metadata: ObjectMeta): ObservedMetadata {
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

function trimToObserved({ metadata }: KubeObject): ListedObject {
  const { namespace, name } = metadata;
  return {
    metadata: { namespace, name },
    observed: Object.assign(extractObservedMetadata(metadata), { charge: 0 }),
  } as ListedObject;
}

/** An estimate of the memory that one cached object takes. */
function estimateBytes(
  key: string,
  { uid = '', resourceVersion = '', fields = {} }: Partial<ObservedMetadata>,
): number {
  return [key, uid, resourceVersion, ...Object.keys(fields)].reduce((sum, text) => sum + 64 + 2 * text.length, 192);
}

/** Watches the objects that carry our label in one cluster, as metadata, with one watch per kind for all sets. */
export class ManagedWatch {
  private readonly subscribers = new Map<string, Subscriber>();
  private readonly kinds = new Map<string, KindWatch>();

  constructor(
    private readonly connection: Connection,
    private readonly clock: Clock,
  ) {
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
    const watches = [...samples].map(([key, sample]) => this.ensureWatch(key, sample));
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

  private ensureWatch(key: string, sample: ObjectId): KindWatch | undefined {
    const running = this.kinds.get(key);
    if (running && this.clock() - running.startedAt < RELIST_MS) return running;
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
    const watch: KindWatch = {
      objects: inherited,
      firstAnswer,
      hasAnswered: false,
      startedAt: this.clock(),
      stop: () => stopping.abort(),
    };
    const keyOf = ({ metadata }: KubeObject): string => objectKey({ apiVersion, kind, ...metadata });
    const replaceAll = (objects: KindWatch['objects']): void => {
      this.replaceObjects(key, watch, objects);
      answered();
    };
    const locate = async (): Promise<string> => {
      const served = await discovery.find(apiVersion, kind);
      if (!served) throw new Error(`${kind} is not served`);
      return pathOf({ apiVersion, plural: served.plural });
    };
    const sizeOf = (object: ListedObject): number => estimateBytes(keyOf(object), object.observed);
    void listAndWatch<ListedObject>(
      { client, locate, metadataOnly: true, labelSelector: `${Label.managed}=true`, trim: trimToObserved, sizeOf },
      {
        replace: (objects) => replaceAll(new Map(objects.map((object) => [keyOf(object), object.observed]))),
        failed: () => replaceAll(undefined),
        event: (type, object) => {
          this.store(watch, keyOf(object), type === 'deleted' ? undefined : object.observed);
          this.wake(({ keys }) => keys.has(keyOf(object)));
        },
      },
      stopping.signal,
    );
    return watch;
  }

  /** Caches the result of a list, or with undefined drops the cache of a failed watch. Wakes the sets concerned. */
  private replaceObjects(kind: string, watch: KindWatch, after: KindWatch['objects']): void {
    const before = watch.objects;
    watch.objects = after;
    this.refund(before?.values());
    after?.forEach((cached, key) => this.charge(key, cached));
    if (before && after) {
      const hasChanged = (key: string): boolean => before.get(key)?.resourceVersion !== after.get(key)?.resourceVersion;
      this.wake(({ keys }) => [...keys].some(hasChanged));
    } else {
      const hasFailed = before !== undefined;
      // A first answer wakes nobody, since whoever asked for the new watch is waiting for it.
      const hasRecovered = after !== undefined && watch.hasAnswered;
      if (hasFailed || hasRecovered) this.wake(({ kinds }) => kinds.has(kind));
    }
    watch.hasAnswered = true;
  }

  private store({ objects }: KindWatch, key: string, cached: CachedMetadata | undefined): void {
    if (!objects) return;
    this.connection.client.budget?.chargeCache(-(objects.get(key)?.charge ?? 0));
    if (!cached) return void objects.delete(key);
    objects.set(key, cached);
    this.charge(key, cached);
  }

  private charge(key: string, cached: CachedMetadata): void {
    const isInstalled = [...this.subscribers.values()].some(({ keys }) => keys.has(key));
    const before = cached.charge;
    cached.charge = Math.max(estimateBytes(key, cached) - (isInstalled ? INSTALLED_BYTES : 0), 0);
    this.connection.client.budget?.chargeCache(cached.charge - before);
  }

  private refund(all: Iterable<CachedMetadata> = []): void {
    for (const { charge } of all) this.connection.client.budget?.chargeCache(-charge);
  }

  private wake(concerned: (subscriber: Subscriber) => boolean): void {
    for (const subscriber of this.subscribers.values()) if (concerned(subscriber)) subscriber.wake();
  }
}
