import { performance } from 'node:perf_hooks';
import { overLimit, type LimitName, type Limits } from '../api/limits.js';
import { NoRoomError, ReplyError } from './errors.js';
import { Pacer } from './pacer.js';

/** A request that holds memory while its reply is read. */
export interface Holder {
  /** Makes it give up all that it holds. */
  fail(error: Error): void;
}

interface Holding {
  bytes: number;
  since: number;
  grewAt: number;
}

const MIB = 1024 * 1024;

/** A cluster is paced while it has sent more than this, of which half is forgotten every second. */
const BUSY_BYTES = 2 * MIB;

/** Many clusters that begin to flood together are paced sooner: past `each`, while all have sent more than `all`. */
const CROWD_BYTES = { each: MIB / 4, all: 8 * MIB };

/** A cluster that is reading less than this makes no room for a larger read. */
const SMALL_BYTES = 4 * MIB;
const STALLED_MS = 2000;

/** A dropped byte counts for so many that were read. */
const WASTE_WEIGHT = 4;

/** What handling a watch event costs, however small it is. */
const EVENT_BYTES = 1024;

/** So that a large install is not taken for a flood. */
const EVENT_BYTES_PER_WRITE = 32 * 1024;

/**
 * The memory and the processor time that all workload clusters share. When memory runs short, the cluster that has held
 * the most for the longest drops its largest read, and sends that again later.
 */
export class FleetBudget {
  readonly pacer = new Pacer();
  readonly recent = new FadingSum(1000);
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
    // What is kept cannot be read again later, so it must leave room for the reads.
    while (this.kept > max / 2) {
      greatest(this.clusters, ({ kept }) => kept)?.exceed('what its watches and discovery hold', 'maxFleetMemoryMib');
    }
    while (this.reading + this.kept > max) this.mustGiveWay()?.makeRoom('maxFleetMemoryMib');
  }

  /** The largest read that still grows is spared, so that one after the other ends or meets its own cluster's limit. */
  private mustGiveWay(): ClusterBudget | undefined {
    const now = performance.now();
    const leader = greatest(this.clusters, (cluster) => cluster.largestGrowing(now));
    const others = [...this.clusters].filter((one) => one !== leader && one.bytes - one.kept > SMALL_BYTES);
    return greatest(others.length > 0 ? others : this.clusters, (cluster) => cluster.burden(now));
  }
}

/** What one connection to a workload cluster may cost. Once it is past a limit of its own, it is used no more. */
export class ClusterBudget {
  /** Why it is used no more. */
  exceeded: ReplyError | undefined;
  /** The bytes that outlast their request. */
  kept = 0;
  private reading = 0;
  private readonly holdings = new Map<Holder, Holding>();
  private isClosed = false;
  private readonly recent = new FadingSum(1000);
  private readonly wasted = new FadingSum(60_000);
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

  /** A read that comes to its end makes up for one of its size that was dropped. */
  noteFinished(holder: Holder): void {
    const bytes = this.holdings.get(holder)?.bytes ?? 0;
    if (bytes > 0) this.wasted.add(-Math.min(WASTE_WEIGHT * bytes, this.wasted.value));
  }

  noteWrite(): void {
    this.events.bytes = Math.max(this.events.bytes - EVENT_BYTES_PER_WRITE, -this.limits.maxWatchBytes);
  }

  /** For what a watch has sent. Throws if the cluster's watches have sent too much within about a minute. */
  noteEvents(bytes: number, count: number): void {
    const { events, limits } = this;
    const now = performance.now();
    const forgiven = Math.min(Math.max(events.bytes, 0), ((now - events.at) / 60_000) * limits.maxWatchBytes);
    events.bytes += bytes + count * EVENT_BYTES - forgiven;
    events.at = now;
    if (events.bytes > limits.maxWatchBytes) throw this.exceed('what its watches send', 'maxWatchBytes');
  }

  /** Sets what `holder` holds. That may fail it, or another. */
  hold(holder: Holder, bytes: number): void {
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

  /** Drops the largest read but `spared`. */
  makeRoom(limit: LimitName, spared?: Holder): void {
    const largest = this.largest(spared);
    if (!largest) return;
    if (!spared) this.wasted.add(WASTE_WEIGHT * (this.holdings.get(largest)?.bytes ?? 0));
    this.drop(largest, new NoRoomError(`the replies being read are ${overLimit(limit, this.limits)}`));
  }

  /** Many reads at once are no fault of the server's. The largest goes on, and the others come again later. */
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

  private largest(spared?: Holder): Holder | undefined {
    return greatest(this.holdings, ([holder, { bytes }]) => (holder === spared ? 0 : bytes))?.[0];
  }

  private drop(holder: Holder, cause: Error): void {
    this.hold(holder, 0);
    holder.fail(cause);
  }
}

class FadingSum {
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
