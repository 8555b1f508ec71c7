import { LRUCache } from 'lru-cache';

/** How a value is cached. By default it has the size 1, and stays until it is evicted. */
export interface Retention {
  size?: number;
  ttl?: number;
}

/** A value, and how it is cached. With `false`, only the calls that waited for it get it. */
interface Loaded {
  value: unknown;
  retention: Retention | false;
}

type Entries = LRUCache<string, Loaded, () => Promise<Loaded>>;

/** In place of a limit of its own: the cache's sizes are bytes, and it shares one bound with all other such caches. */
export const IN_MEMORY_BOUND = Symbol('the bound on all caches');

const MIB = 1024 * 1024;
const USUAL_BOUND = 256 * MIB;
const LEAST_BOUND = 128 * MIB;
const MOST_BOUND = 2048 * MIB;

/** With no limit, a cgroup reports 0 or about the largest number that it can. */
const NO_LIMIT = 2 ** 50;

/** The bytes that all caches may take together, given the container's memory limit. */
export function cacheBound(memoryLimit: number | undefined): number {
  if (!memoryLimit || memoryLimit >= NO_LIMIT) return USUAL_BOUND;
  return Math.min(Math.max(Math.floor(memoryLimit / 4), LEAST_BOUND), MOST_BOUND);
}

/** Each thread has a heap of its own. Half of the bound is for the main thread, and half for the one that renders. */
const sharedEntries = createEntries(Math.floor(cacheBound(process.constrainedMemory()) / 2));
let sharingCaches = 0;

/** An LRU cache in which concurrent calls for one key share one load. A load that throws is not cached. */
export class LoadingCache<T> {
  private made: Entries | undefined;
  /** Keeps the keys of the caches in the shared bound apart. */
  private readonly prefix: string;

  /** `retain` says how to cache a value. If it returns false, only the calls that waited for the value get it. */
  constructor(
    private readonly maxSize: number | typeof IN_MEMORY_BOUND,
    private readonly retain: (value: T) => Retention | false = () => ({}),
  ) {
    this.prefix = maxSize === IN_MEMORY_BOUND ? `${++sharingCaches} ` : '';
  }

  /**
   * The LRU cache is made at first use. An empty one takes kilobytes, and each cluster has caches that it may never
   * need.
   */
  private get entries(): Entries {
    return (this.made ??= this.maxSize === IN_MEMORY_BOUND ? sharedEntries : createEntries(this.maxSize));
  }

  async fetch(key: string, load: () => Promise<T>): Promise<T> {
    const context = async (): Promise<Loaded> => {
      const value = await load();
      return { value, retention: this.retain(value) };
    };
    return (await this.entries.forceFetch(this.prefix + key, { context })).value as T;
  }

  /** Returns undefined unless the value has finished loading. */
  get(key: string): T | undefined {
    return this.entries.get(this.prefix + key)?.value as T | undefined;
  }

  /** As `get`, and the value's `ttl` begins again. */
  renew(key: string): T | undefined {
    return this.entries.get(this.prefix + key, { updateAgeOnGet: true })?.value as T | undefined;
  }

  set(key: string, value: T, retention = this.retain(value)): void {
    this.entries.set(this.prefix + key, { value, retention }, optionsFor(retention, this.entries));
  }

  /** Forgets a key. Later calls for it do not join a load that is under way. */
  delete(key: string): void {
    this.made?.delete(this.prefix + key);
  }
}

function createEntries(maxSize: number): Entries {
  const entries: Entries = new LRUCache({
    maxSize,
    ttlAutopurge: true,
    // A load whose entry is evicted, deleted or set still answers those who wait for it, but is not cached.
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context: load, options }) => {
      const loaded = await load();
      Object.assign(options, optionsFor(loaded.retention, entries));
      return loaded;
    },
  });
  return entries;
}

function optionsFor(retention: Retention | false, { maxSize }: Entries): Retention {
  // lru-cache does not store a value that is larger than the whole cache.
  if (!retention) return { size: maxSize + 1 };
  return { size: retention.size || 1, ttl: retention.ttl };
}

/** The options for an LRU cache of so many entries. Unlike `max`, they reserve no memory up front. */
export function upTo(entries: number): { maxSize: number; sizeCalculation: () => number } {
  return { maxSize: entries, sizeCalculation: () => 1 };
}
