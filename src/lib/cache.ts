import { LRUCache } from 'lru-cache';

/** How a value is kept. Default: it has the size 1, and stays until it is evicted. */
export interface Retention {
  size?: number;
  ttl?: number;
}

type Entries<T> = LRUCache<string, { value: T }, () => Promise<T>>;

/** An LRU cache in which concurrent calls for one key share one load. A load that throws is not kept. */
export class LoadingCache<T> {
  private made: Entries<T> | undefined;

  /** `retain` returns false for a value that only the calls which waited for it should get. */
  constructor(
    private readonly maxSize: number,
    private readonly retain: (value: T) => Retention | false = () => ({}),
  ) {}

  /** Made at first use. An empty one takes kilobytes, and each cluster has caches that it may never need. */
  private get entries(): Entries<T> {
    return (this.made ??= new LRUCache({
      maxSize: this.maxSize,
      ttlAutopurge: true,
      // A load whose entry is evicted, deleted or set still answers those who wait for it, but is not kept.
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

  /** Undefined unless the value is loaded. */
  get(key: string): T | undefined {
    return this.entries.get(key)?.value;
  }

  set(key: string, value: T): void {
    this.entries.set(key, { value }, this.optionsFor(value));
  }

  /** Later calls do not join a load that is under way. */
  delete(key: string): void {
    this.made?.delete(key);
  }

  /** lru-cache does not keep what is larger than the whole cache. */
  private optionsFor(value: T): Retention {
    return { size: 1, ...(this.retain(value) || { size: this.maxSize + 1 }) };
  }
}

/** The options for an LRU cache of so many entries. Unlike `max`, they reserve no memory up front. */
export function upTo(entries: number): { maxSize: number; sizeCalculation: () => number } {
  return { maxSize: entries, sizeCalculation: () => 1 };
}
