import { performance } from 'node:perf_hooks';
import { overLimit, type LimitName, type Limits } from '../api/limits.js';
import { NoRoomError, ReplyError } from './errors.js';
import { ReadThrottle } from './read-throttle.js';

/** A request that holds memory while its reply is read. */
export interface MemoryHolder {
  /** Fails the request, which frees all that it holds. */
  fail(error: Error): void;
}

interface Holding {
  bytes: number;
  since: number;
  grewAt: number;
}

const MIB = 1024 * 1024;

/** A cluster is throttled while it has lately sent more than this. The sum halves every second. */
const BUSY_BYTES = 2 * MIB;

/** Many clusters that begin to flood together are throttled sooner: past `each`, while all have sent more than `all`. */
const CROWD_BYTES = { each: MIB / 4, all: 8 * MIB };

/** A cluster that is reading less than this is not made to drop a read for a larger one. */
const SMALL_BYTES = 4 * MIB;
const STALLED_MS = 2000;

/** In a cluster's `load`, a dropped byte counts as this many read ones. */
const WASTE_WEIGHT = 4;

/** The fixed cost of handling a watch event, counted as bytes. */
const EVENT_BYTES = 1024;

/** The watch traffic that each write of ours excuses, so that a large install is not taken for a flood. */
const EVENT_BYTES_PER_WRITE = 32 * 1024;

/**
 * The memory and the CPU time that all workload clusters share. When memory runs short, the cluster that has held
 * the most for the longest drops its largest read, and repeats that request later.
 */
export class FleetBudget {
  readonly throttle = new ReadThrottle();
  readonly recent = new DecayingSum(1000);
  private readonly clusters = new Set<ClusterBudget>();
  private reading = 0;
  private kept = 0;

  constructor(readonly limits: Limits) {}

  /** Takes note of a change in what `cluster` holds. */
  changed(cluster: ClusterBudget, reading: number, kept: number): void {
    this.reading += reading;
    this.kept += kept;
    if (cluster.bytes > 0) this.clusters.add(cluster);
    else this.clusters.delete(cluster);
  }

  enforce(): void {
    const max = this.limits.maxFleetMemoryMib * MIB;
    // What watches and discovery keep cannot be dropped and read again, so it may take only half.
    while (this.kept > max / 2) {
      greatest(this.clusters, ({ kept }) => kept)?.exceed('what its watches and discovery hold', 'maxFleetMemoryMib');
    }
    while (this.reading + this.kept > max) this.chooseVictim()?.makeRoom('maxFleetMemoryMib');
  }

  /** The largest read that still grows is spared, so that each in turn finishes or hits its own cluster's limit. */
  private chooseVictim(): ClusterBudget | undefined {
    const now = performance.now();
    const leader = greatest(this.clusters, (cluster) => cluster.largestGrowing(now));
    const others = [...this.clusters].filter((one) => one !== leader && one.bytes - one.kept > SMALL_BYTES);
    return greatest(others.length > 0 ? others : this.clusters, (cluster) => cluster.burden(now));
  }
}

/** What one connection to a workload cluster may cost. The connection is closed once it exceeds a per-cluster limit. */
export class ClusterBudget {
  /** The limit that closed the connection, if one did. */
  exceeded: ReplyError | undefined;
  /** The bytes that outlast their request. */
  kept = 0;
  private reading = 0;
  private readonly holdings = new Map<MemoryHolder, Holding>();
  private isClosed = false;
  private readonly recent = new DecayingSum(1000);
  private readonly wasted = new DecayingSum(60_000);
  private readonly events = { bytes: 0, at: 0 };

  constructor(
    readonly fleet: FleetBudget,
    private readonly onExceeded: (error: ReplyError) => void,
  ) {}

  get limits(): Limits {
    return this.fleet.limits;
  }

  get bytes(): number {
    return this.reading + this.kept;
  }

  /** A cluster whose reads had to be dropped goes behind the others for a while. */
  get load(): number {
    return this.recent.value + this.wasted.value;
  }

  get isBusy(): boolean {
    const { value } = this.recent;
    return value > BUSY_BYTES || (value > CROWD_BYTES.each && this.fleet.recent.value > CROWD_BYTES.all);
  }

  noteRead(bytes: number): void {
    this.recent.add(bytes);
    this.fleet.recent.add(bytes);
  }

  /** A read that finishes makes up for one of its size that was dropped. */
  noteFinished(holder: MemoryHolder): void {
    const bytes = this.holdings.get(holder)?.bytes ?? 0;
    if (bytes > 0) this.wasted.add(-Math.min(WASTE_WEIGHT * bytes, this.wasted.value));
  }

  noteWrite(): void {
    this.events.bytes = Math.max(this.events.bytes - EVENT_BYTES_PER_WRITE, -this.limits.maxWatchBytes);
  }

  /** Counts what a watch has sent. Throws if the cluster's watches have sent too much within about a minute. */
  noteEvents(bytes: number, count: number): void {
    const { events, limits } = this;
    const now = performance.now();
    const forgiven = Math.min(Math.max(events.bytes, 0), ((now - events.at) / 60_000) * limits.maxWatchBytes);
    events.bytes += bytes + count * EVENT_BYTES - forgiven;
    events.at = now;
    if (events.bytes > limits.maxWatchBytes) throw this.exceed('what its watches send', 'maxWatchBytes');
  }

  /** Sets what `holder` holds. That may fail this holder or another one. */
  hold(holder: MemoryHolder, bytes: number): void {
    const known = this.holdings.get(holder);
    const more = bytes - (known?.bytes ?? 0);
    if (more === 0) return;
    const now = performance.now();
    const holding = known ?? { bytes, since: now, grewAt: now };
    if (more > 0) holding.grewAt = now;
    holding.bytes = bytes;
    if (bytes > 0) this.holdings.set(holder, holding);
    else this.holdings.delete(holder);
    this.reading += more;
    this.fleet.changed(this, more, 0);
    if (more > 0 && !this.isClosed) this.enforce();
  }

  /** Adds to what is kept, or with a negative number takes from it. */
  keep(more: number): void {
    if (this.isClosed || more === 0) return;
    this.kept += more;
    this.fleet.changed(this, 0, more);
    if (more > 0) this.enforce();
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
    this.keep(-this.kept);
    this.isClosed = true;
    for (const holder of this.holdings.keys()) this.drop(holder, cause);
  }

  largestGrowing(now: number): number {
    return Math.max(
      0,
      ...[...this.holdings.values()].map(({ bytes, grewAt }) => (now - grewAt < STALLED_MS ? bytes : 0)),
    );
  }

  /** How much it holds and for how long, and more so if its reads have had to be dropped before. */
  burden(now: number): number {
    const byteMs = [...this.holdings.values()].reduce((sum, { bytes, since }) => sum + bytes * (now - since + 1), 0);
    return byteMs * (1 + this.wasted.value / SMALL_BYTES);
  }

  /** Drops the largest read other than `spared`. */
  makeRoom(limit: LimitName, spared?: MemoryHolder): void {
    const largest = this.largest(spared);
    if (!largest) return;
    if (!spared) this.wasted.add(WASTE_WEIGHT * (this.holdings.get(largest)?.bytes ?? 0));
    this.drop(largest, new NoRoomError(`the replies being read are ${overLimit(limit, this.limits)}`));
  }

  /** Many reads at once are not the server's fault. The largest goes on, and the others are repeated later. */
  private enforce(): void {
    const max = this.limits.maxClusterMemoryMib * MIB;
    while (this.bytes > max) {
      const largest = this.largest();
      const alone = (largest && this.holdings.get(largest)?.bytes) ?? 0;
      if (this.kept + alone <= max) this.makeRoom('maxClusterMemoryMib', largest);
      else
        this.exceed(
          alone > this.kept ? 'a reply or a list' : 'what its watches and discovery hold',
          'maxClusterMemoryMib',
        );
    }
    this.fleet.enforce();
  }

  private largest(spared?: MemoryHolder): MemoryHolder | undefined {
    return greatest(this.holdings, ([holder, { bytes }]) => (holder === spared ? 0 : bytes))?.[0];
  }

  private drop(holder: MemoryHolder, cause: Error): void {
    this.hold(holder, 0);
    holder.fail(cause);
  }
}

class DecayingSum {
  private sum = 0;
  private at = 0;

  constructor(private readonly halfLifeMs: number) {}

  get value(): number {
    const now = performance.now();
    this.sum *= 0.5 ** ((now - this.at) / this.halfLifeMs);
    this.at = now;
    return this.sum;
  }

  add(amount: number): void {
    this.sum = this.value + amount;
  }
}

function greatest<T>(candidates: Iterable<T>, measure: (candidate: T) => number): T | undefined {
  let best: { candidate?: T; amount: number } = { amount: 0 };
  for (const candidate of candidates) {
    const amount = measure(candidate);
    if (amount > best.amount) best = { candidate, amount };
  }
  return best.candidate;
}
