import { LRUCache } from 'lru-cache';

/** How a value is cached. By default it has the size 1, and stays until it is evicted. */
export interface Retention {
  size?: number;
  ttl?: number;
}

type Entries<T> = LRUCache<string, { value: T }, () => Promise<T>>;

/** An LRU cache in which concurrent calls for one key share one load. A load that throws is not cached. */
export class LoadingCache<T> {
  private made: Entries<T> | undefined;

  /** `retain` says how to cache a value. If it returns false, only the calls that waited for the value get it. */
  constructor(
    private readonly maxSize: number,
    private readonly retain: (value: T) => Retention | false = () => ({}),
  ) {}

  /**
   * The LRU cache is made at first use. An empty one takes kilobytes, and each cluster has caches that it may never
   * need.
   */
  private get entries(): Entries<T> {
    return (this.made ??= new LRUCache({
      maxSize: this.maxSize,
      ttlAutopurge: true,
      // A load whose entry is evicted, deleted or set still answers those who wait for it, but is not cached.
      ignoreFetchAbort: true,
      fetchMethod: async (_key, _stale, { context: load, options }) => {
        const value = await load();
        Object.assign(options, this.optionsFor(value));
        return { value };
      },
    }));
  }

  async fetch(key: string, load: () => Promise<T>): Promise<T> {
    return (await this.entries.forceFetch(key, { context: load })).value;
  }

  /** Returns undefined unless the value has finished loading. */
  get(key: string): T | undefined {
    return this.entries.get(key)?.value;
  }

  set(key: string, value: T): void {
    this.entries.set(key, { value }, this.optionsFor(value));
  }

  /** Forgets a key. Later calls for it do not join a load that is under way. */
  delete(key: string): void {
    this.made?.delete(key);
  }

  private optionsFor(value: T): Retention {
    const retention = this.retain(value);
    // lru-cache does not store a value that is larger than the whole cache.
    if (!retention) return { size: this.maxSize + 1 };
    return { size: 1, ...retention };
  }
}

/** The options for an LRU cache of so many entries. Unlike `max`, they reserve no memory up front. */
export function upTo(entries: number): { maxSize: number; sizeCalculation: () => number } {
  return { maxSize: entries, sizeCalculation: () => 1 };
}
