// The caps on what workload clusters may cost in memory and time. docs/reference/limits.md, "Limits on workload
// clusters", describes them for users. Memory is either reserved by a reply that is being read, or cached by a watch or
// discovery.
import { overLimit, type LimitName, type Limits } from '../api/limits.js';
import { NoRoomError, ReplyError } from './errors.js';

/** A request that reserves memory while its reply is read. */
export interface AbortableRead {
  fail(error: Error): void;
}

const MIB = 1024 * 1024;
const CACHES = 'what its watches and discovery hold';

/** A cluster that sends more than this is paced. */
const UNPACED_BYTES_PER_SECOND = 2 * MIB;

/** A cluster whose reads take less than this is not aborted to spare a larger read. */
const SMALL_READS_BYTES = 4 * MIB;

/** A read that has not grown for this long has stalled. */
const STALLED_MS = 2000;

/** The paced replies of each kind of cluster together take at most one part in so many of the main thread. */
const THREAD_PARTS = { ordinary: 4, aborted: 8 };

/** Paced replies are read for about this long between two pauses. */
const SLICE_MS = 4;

/** The watch traffic that each write of ours excuses, so that a large install is not taken for a flood. */
const WATCH_BYTES_PER_WRITE = 32 * 1024;

/** The memory and the time on the main thread that all workload clusters share. */
export class FleetBudget {
  private readonly clusters = new Set<ClusterBudget>();
  private reserved = 0;
  private cached = 0;
  private readonly pausedUntil = { ordinary: 0, aborted: 0 };

  constructor(
    readonly limits: Limits,
    readonly now: () => number = () => performance.now(),
  ) {}

  /** Adds a change in one cluster's memory to the totals. */
  record(cluster: ClusterBudget, { reserved = 0, cached = 0 }): void {
    this.reserved += reserved;
    this.cached += cached;
    if (cluster.reserved + cluster.cached > 0) this.clusters.add(cluster);
    else this.clusters.delete(cluster);
  }

  enforce(): void {
    const max = this.limits.maxFleetMemoryMib * MIB;
    // A cache cannot be dropped and read again as a reply can, so caches may take only half.
    while (this.cached > max / 2) greatest(this.clusters, ({ cached }) => cached)?.exceed(CACHES, 'maxFleetMemoryMib');
    while (this.reserved + this.cached > max) this.chooseClusterToAbort()?.abortRead(0, 'maxFleetMemoryMib');
  }

  /**
   * The cluster that has reserved the most for the longest, and sooner one that has been aborted before. The one with the
   * largest read that still grows is spared, so that each large read in turn ends or reaches its own cluster's limit.
   */
  private chooseClusterToAbort(): ClusterBudget | undefined {
    const spared = greatest(this.clusters, (cluster) => cluster.largestGrowingRead());
    const others = [...this.clusters].filter((cluster) => cluster !== spared && cluster.reserved > SMALL_READS_BYTES);
    return greatest(
      others.length > 0 ? others : this.clusters,
      (cluster) => cluster.byteMilliseconds() * (1 + cluster.aborts),
    );
  }

  /**
   * How long a paced reply must pause after `workMs` of reading. Clusters whose reads have been aborted queue apart and
   * more slowly, so that they delay no other cluster, and leave the idle time in which reconciles give up their `Slots`.
   */
  pauseAfter(workMs: number, lane: keyof typeof THREAD_PARTS): number {
    const now = this.now();
    this.pausedUntil[lane] = Math.max(this.pausedUntil[lane], now - workMs) + workMs * THREAD_PARTS[lane];
    const pauseMs = this.pausedUntil[lane] - now;
    return pauseMs < SLICE_MS ? 0 : pauseMs;
  }
}

/** What one connection to a workload cluster may cost. The connection is closed once it exceeds a per-cluster limit. */
export class ClusterBudget {
  /** The limit that closed the connection, if one did. */
  exceeded: ReplyError | undefined;
  reserved = 0;
  cached = 0;
  /** How many of this connection's reads have been aborted to free memory. */
  aborts = 0;
  readonly limits: Limits;
  private readonly reads = new Map<AbortableRead, { bytes: number; since: number; changedAt: number }>();
  private readonly traffic: LeakyBucket;
  private readonly watchTraffic: LeakyBucket;
  private isClosed = false;

  constructor(
    private readonly fleet: FleetBudget,
    private readonly onExceeded: (error: ReplyError) => void,
  ) {
    this.limits = fleet.limits;
    this.traffic = new LeakyBucket(UNPACED_BYTES_PER_SECOND, 1000, fleet.now);
    this.watchTraffic = new LeakyBucket(this.limits.maxWatchBytes, 60_000, fleet.now);
  }

  /** Counts a chunk that took `workMs` to read, and returns how long its reply must pause. */
  pace(bytes: number, workMs: number): number {
    this.traffic.add(bytes);
    return this.traffic.overflows ? this.fleet.pauseAfter(workMs, this.aborts > 0 ? 'aborted' : 'ordinary') : 0;
  }

  noteWrite(): void {
    this.watchTraffic.add(-WATCH_BYTES_PER_WRITE);
  }

  /** Throws if the cluster's watches have sent too much within about a minute. */
  noteWatchTraffic(bytes: number): void {
    this.watchTraffic.add(bytes);
    if (this.watchTraffic.overflows) throw this.exceed('what its watches send', 'maxWatchBytes');
  }

  /** Sets the memory that a read takes now. Going over a cap fails this read or another. */
  reserve(read: AbortableRead, bytes: number): void {
    const before = this.reads.get(read);
    const growth = bytes - (before?.bytes ?? 0);
    if (growth === 0) return;
    const now = this.fleet.now();
    if (bytes > 0) this.reads.set(read, { bytes, since: before?.since ?? now, changedAt: now });
    else this.reads.delete(read);
    this.reserved += growth;
    this.fleet.record(this, { reserved: growth });
    if (growth > 0 && !this.isClosed) this.enforce();
  }

  /** Adds to the memory that is cached, or with a negative number takes from it. */
  chargeCache(bytes: number): void {
    if (this.isClosed || bytes === 0) return;
    this.cached += bytes;
    this.fleet.record(this, { cached: bytes });
    if (bytes > 0) this.enforce();
  }

  /** Ends the connection, and returns the error to throw. `limit` is a flag's name, or the words for a fixed limit. */
  exceed(subject: string, limit: LimitName | { fixed: string }): ReplyError {
    if (this.exceeded) return this.exceeded;
    const over = typeof limit === 'string' ? overLimit(limit, this.limits) : `over the limit of ${limit.fixed}`;
    this.exceeded = new ReplyError(`${subject} is ${over}`);
    this.close(this.exceeded);
    this.onExceeded(this.exceeded);
    return this.exceeded;
  }

  close(cause: Error): void {
    this.chargeCache(-this.cached);
    this.isClosed = true;
    for (const read of this.reads.keys()) this.fail(read, cause);
  }

  /** How much memory the cluster's reads have reserved, and for how long. */
  byteMilliseconds(): number {
    const now = this.fleet.now();
    return [...this.reads.values()].reduce((sum, { bytes, since }) => sum + bytes * (now - since + 1), 0);
  }

  largestGrowingRead(): number {
    const growing = [...this.reads.values()].filter(({ changedAt }) => this.fleet.now() - changedAt < STALLED_MS);
    return Math.max(0, ...growing.map(({ bytes }) => bytes));
  }

  /** Aborts the largest read (`rank` 0) or the next largest (1). The client sends its request again later. */
  abortRead(rank: 0 | 1, limit: LimitName): void {
    const read = this.largestFirst()[rank]?.read;
    if (!read) return;
    this.aborts++;
    this.fail(read, new NoRoomError(`the replies being read are ${overLimit(limit, this.limits)}`));
  }

  private enforce(): void {
    const max = this.limits.maxClusterMemoryMib * MIB;
    while (this.reserved + this.cached > max) {
      const largest = this.largestFirst()[0]?.bytes ?? 0;
      // Many reads at once are not the server's fault, so the largest goes on if it fits alone.
      if (this.cached + largest <= max) this.abortRead(1, 'maxClusterMemoryMib');
      else this.exceed(largest > this.cached ? 'a reply or a list' : CACHES, 'maxClusterMemoryMib');
    }
    this.fleet.enforce();
  }

  private largestFirst(): { read: AbortableRead; bytes: number }[] {
    return [...this.reads].map(([read, { bytes }]) => ({ read, bytes })).sort((a, b) => b.bytes - a.bytes);
  }

  private fail(read: AbortableRead, cause: Error): void {
    this.reserve(read, 0);
    read.fail(cause);
  }
}

/** A level that drains by `capacity` in each `periodMs`. A negative amount is a credit, of one capacity at most. */
class LeakyBucket {
  private level = 0;
  private updatedAt = 0;

  constructor(
    private readonly capacity: number,
    private readonly periodMs: number,
    private readonly now: () => number,
  ) {}

  get overflows(): boolean {
    return this.level > this.capacity;
  }

  add(amount: number): void {
    const now = this.now();
    const drained = ((now - this.updatedAt) / this.periodMs) * this.capacity;
    if (this.level > 0) this.level = Math.max(this.level - drained, 0);
    this.level = Math.max(this.level + amount, -this.capacity);
    this.updatedAt = now;
  }
}

function greatest<T>(candidates: Iterable<T>, measure: (candidate: T) => number): T | undefined {
  const measured = [...candidates]
    .map((candidate) => ({ candidate, amount: measure(candidate) }))
    .filter(({ amount }) => amount > 0);
  return measured.sort((a, b) => b.amount - a.amount)[0]?.candidate;
}
