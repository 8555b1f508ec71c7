import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { Log } from '../runtime/log.js';
import type { KubeClient } from './client.js';
import { pathOf, type ResourceType } from './paths.js';
import { Store, type StoreEvent } from './store.js';
import { listAndWatch, type WatchSource } from './watch.js';

export interface InformerOptions<T> extends WatchSource<T> {
  /** The name in logs. */
  name: string;
  log: Log;
}

type EchoTest<T> = (change: Pick<StoreEvent<T>, 'before'> & { after: T }) => boolean;

/** A live copy of one collection. A failed list changes nothing in it. */
export class Informer<T extends KubeObject> extends Store<T> {
  /** Resolves after the first complete list. Until then an absent object means nothing. */
  readonly synced: Promise<void>;
  private markSynced: () => void = () => undefined;
  private failure: string | undefined = 'not listed yet';
  /** Keys whose copy is a write of ours that the watch has yet to deliver. */
  private readonly ahead = new Set<string>();
  /** For each write of ours that is under way, by key, the test that recognizes its event. */
  private readonly echoTests = new Map<string, EchoTest<T>>();

  constructor(private readonly options: InformerOptions<T>) {
    super();
    this.synced = new Promise((resolve) => (this.markSynced = resolve));
  }

  /** Why the copy may be out of date, if it may. */
  get trouble(): string | undefined {
    return this.failure && `${this.options.name}: ${this.failure}`;
  }

  run(signal: AbortSignal): Promise<void> {
    return listAndWatch(
      this.options,
      {
        replace: (objects) => this.replace(objects),
        event: (type, object) => this.observe(type, object),
        failed: (cause) => {
          if (cause !== this.failure) this.options.log.warn({ watch: this.options.name, cause }, 'watch failed');
          this.failure = cause;
        },
      },
      signal,
    );
  }

  /**
   * Stores the reply to a write of ours, so that the next reconcile does not act on an older copy. The write must
   * have been guarded by the resourceVersion of `before`, or be a creation: then no other event can lie between.
   */
  wrote(before: T | undefined, answer: T): T {
    const after = this.options.trim(answer);
    const key = keyOf(after.metadata);
    const cached = this.objects.get(key)?.metadata.resourceVersion;
    if (cached === before?.metadata.resourceVersion && cached !== after.metadata.resourceVersion) {
      this.ahead.add(key);
      this.store(key, after, true);
    }
    return after;
  }

  /** The watch often shows a write before its reply does. Meanwhile, an event that passes `isEcho` counts as our own. */
  async during<R>(name: NamespacedName, writing: Promise<R>, isEcho: EchoTest<T>): Promise<R> {
    this.echoTests.set(keyOf(name), isEcho);
    try {
      return await writing;
    } finally {
      this.echoTests.delete(keyOf(name));
    }
  }

  /** Trims an object anew, from what a read has given. If the watch has replaced `cached` meanwhile, that counts instead. */
  reload(cached: T, read: T): void {
    const key = keyOf(cached.metadata);
    if (this.objects.get(key) !== cached) return;
    if (read.metadata.resourceVersion !== cached.metadata.resourceVersion) this.ahead.add(key);
    this.put(key, this.options.trim(read), false);
  }

  /** Drops an object that the server says is gone. */
  gone({ metadata }: T): void {
    const key = keyOf(metadata);
    if (this.objects.get(key)?.metadata.uid !== metadata.uid) return;
    this.ahead.delete(key);
    this.store(key, undefined, false);
  }

  private replace(objects: T[]): void {
    const listed = new Map(objects.map((object) => [keyOf(object.metadata), object]));
    this.ahead.clear();
    for (const key of this.objects.keys()) if (!listed.has(key)) this.store(key, undefined, false);
    for (const [key, object] of listed) this.store(key, object, false);
    this.failure = undefined;
    this.markSynced();
  }

  private observe(type: 'changed' | 'deleted', object: T): void {
    const key = keyOf(object.metadata);
    const before = this.objects.get(key);
    const cached = before?.metadata;
    const isOtherVersion =
      cached?.uid === object.metadata.uid && cached.resourceVersion !== object.metadata.resourceVersion;
    // Until the watch delivers our write, any other version that it shows is an older one.
    if (type === 'changed' && isOtherVersion && this.ahead.has(key)) return;
    this.ahead.delete(key);
    if (type === 'deleted') this.store(key, undefined, false);
    else this.store(key, object, this.echoTests.get(key)?.({ before, after: object }) ?? false);
  }
}

/** An informer for whole objects of one type. */
export function createInformer<T extends KubeObject>(
  { client, namespace, log }: { client: KubeClient; namespace?: string; log: Log },
  type: ResourceType,
  overrides?: Partial<InformerOptions<T>>,
): Informer<T> {
  const locate = (): string => pathOf(type, { namespace });
  return new Informer<T>({ name: type.plural, client, log, locate, trim: withoutManagedFields, ...overrides });
}

/** For `trim`: nothing here reads `managedFields`, and it is often half of an object. */
export function withoutManagedFields<T extends KubeObject>(object: T): T {
  const { managedFields: _managedFields, ...metadata } = object.metadata;
  return { ...object, metadata };
}
