import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../runtime/timings.js';
import type { FleetObjects } from '../workspace/fleet-objects.js';
import type { FleetReader } from '../workspace/fleet-reader.js';
import { describeFault, HttpError } from './errors.js';
import { buildFleetView, type FleetView } from './fleet-view.js';
import type { Fault, FleetUpdate } from './protocol.js';

type WatchingReader = Pick<FleetReader, 'objects' | 'follow' | 'failure' | 'isPartial'>;

/** The fleet is either being watched, or has been refused to the user so far. */
type FleetAccess = { state: 'watching'; reader: WatchingReader } | { state: 'refused'; fault: Fault };

/** The JSON of each row and of the overview, by which an update leaves out what has not changed. */
interface SentJson {
  rows: Map<string, string>;
  overview: string;
}

export interface LiveFleetSettings extends Pick<FleetUpdate, 'source' | 'commandFlags'> {
  open: () => Promise<WatchingReader>;
  /** Show only this namespace. */
  namespace?: string;
  /** The namespace that the reader falls back to if the user may not list all namespaces. */
  ownNamespace: string;
  signal: AbortSignal;
  clock: Clock;
}

const MIN_PAUSE_MS = 200;
const MAX_PAUSE_MS = 2000;
/** While a large fleet changes all the time, the pause after an update is this many times what the update took. */
const PAUSE_FACTOR = 3;
const REOPEN_MS = 3000;

/** Watches the fleet, and tells each open page what has changed. While no page is open, no view is computed. */
export class LiveFleet {
  private access: FleetAccess = {
    state: 'refused',
    fault: { forbidden: false, message: 'The fleet has not been read' },
  };
  private readonly listeners = new Set<(update: FleetUpdate) => void>();
  private view?: FleetView;
  private sent: SentJson = { rows: new Map(), overview: '' };
  private isStale = true;
  /** When the present fault began, if there is one. */
  private faultSince?: number;
  private timer?: NodeJS.Timeout;
  private pauseMs = MIN_PAUSE_MS;

  private constructor(private readonly settings: LiveFleetSettings) {}

  /**
   * Throws if the fleet cannot be read. If only a right is missing, it tries again in the background, and the page
   * names the right.
   */
  static async start(settings: LiveFleetSettings): Promise<LiveFleet> {
    const fleet = new LiveFleet(settings);
    await fleet.open().catch((error: unknown) => {
      const fault = describeFault(error);
      if (!fault.forbidden) throw error;
      fleet.access = { state: 'refused', fault };
      void fleet.reopen();
    });
    return fleet;
  }

  get objects(): FleetObjects {
    if (this.access.state === 'refused') throw new HttpError(503, this.access.fault.message);
    return this.access.reader.objects;
  }

  get namespace(): string | undefined {
    return this.settings.namespace ?? (this.reader?.isPartial ? this.settings.ownNamespace : undefined);
  }

  get fault(): Fault | undefined {
    if (this.access.state === 'refused') return this.access.fault;
    const { failure } = this.access.reader;
    return failure === undefined ? undefined : describeFault(failure);
  }

  current(): FleetView | undefined {
    if (this.isStale) this.publish();
    return this.view;
  }

  /** Calls `listener` at once with everything. Returns the function that ends the subscription. */
  subscribe(listener: (update: FleetUpdate) => void): () => void {
    const { overview, rows = [] } = this.current() ?? {};
    listener({ ...this.header(), overview, rows, removed: [] });
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private get reader(): WatchingReader | undefined {
    return this.access.state === 'watching' ? this.access.reader : undefined;
  }

  private async open(): Promise<void> {
    const reader = await this.settings.open();
    this.access = { state: 'watching', reader };
    reader.follow(this.settings.signal, () => this.changed());
  }

  private async reopen(): Promise<void> {
    const { signal } = this.settings;
    while (this.access.state === 'refused' && !signal.aborted) {
      try {
        await sleep(REOPEN_MS, undefined, { signal });
        await this.open();
      } catch (error) {
        this.access = { state: 'refused', fault: describeFault(error) };
      }
      this.changed();
    }
  }

  private changed(): void {
    this.isStale = true;
    this.faultSince = this.fault && (this.faultSince ?? this.settings.clock());
    if (this.listeners.size > 0) this.timer ??= setTimeout(() => this.publish(), this.pauseMs).unref();
  }

  private publish(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.isStale = false;
    const started = performance.now();
    const { reader } = this;
    this.view = reader && buildFleetView(reader.objects, this.namespace, reader.isPartial, this.view);
    const before = this.sent;
    this.sent = toSentJson(this.view);
    const update = { ...this.header(), ...changesBetween(before, this.sent, this.view) };
    for (const listener of this.listeners) listener(update);
    const tookMs = performance.now() - started;
    this.pauseMs = Math.min(Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * tookMs), MAX_PAUSE_MS);
  }

  private header(): Pick<FleetUpdate, 'source' | 'commandFlags' | 'scope' | 'fault' | 'currentAt'> {
    const { namespace, fault, settings } = this;
    const scope = namespace && this.reader ? { namespace, forced: settings.namespace === undefined } : undefined;
    return { source: settings.source, commandFlags: settings.commandFlags, scope, fault, currentAt: this.faultSince };
  }
}

function toSentJson(view: FleetView | undefined): SentJson {
  return {
    rows: new Map(view?.rows.map((row) => [row.key, JSON.stringify(row)])),
    overview: JSON.stringify(view?.overview ?? null),
  };
}

/** The parts of `view`, whose JSON is `after`, that differ from `before`. */
function changesBetween(
  before: SentJson,
  after: SentJson,
  view: FleetView | undefined,
): Pick<FleetUpdate, 'overview' | 'rows' | 'removed'> {
  const { rows = [], overview } = view ?? {};
  return {
    overview: after.overview === before.overview ? undefined : overview,
    rows: rows.filter(({ key }) => after.rows.get(key) !== before.rows.get(key)),
    removed: [...before.rows.keys()].filter((key) => !after.rows.has(key)),
  };
}
