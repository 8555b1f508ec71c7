import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FleetObjects } from '../workspace/fleet-objects.js';
import type { FleetReader } from '../workspace/fleet-reader.js';
import { faultOf, HttpError } from './errors.js';
import { fleetViewOf, type FleetView } from './fleet-view.js';
import type { Fault, Update } from './protocol.js';

type Reader = Pick<FleetReader, 'objects' | 'follow' | 'failure' | 'isPartial'>;

export interface LiveFleetSettings extends Pick<Update, 'source' | 'commandFlags'> {
  open: () => Promise<Reader>;
  /** Show only this namespace. */
  namespace?: string;
  /** What the reader falls back to if the user may not list all namespaces. */
  ownNamespace: string;
  signal: AbortSignal;
}

const MIN_PAUSE_MS = 200;
const MAX_PAUSE_MS = 2000;
/** While a large fleet keeps changing, the pause after an update is this many times what the update took. */
const PAUSE_FACTOR = 3;
const REOPEN_MS = 3000;

/** Watches the fleet, and tells each open page what has changed. With no page open it works nothing out. */
export class LiveFleet {
  private reader?: Reader;
  private refusal?: Fault;
  private readonly listeners = new Set<(update: Update) => void>();
  private view?: FleetView;
  /** The JSON last sent, of each row and of the overview. */
  private sent = { rows: new Map<string, string>(), overview: '' };
  private isStale = true;
  private timer?: NodeJS.Timeout;
  private pauseMs = MIN_PAUSE_MS;

  private constructor(private readonly settings: LiveFleetSettings) {}

  /** Throws if the fleet cannot be read. For a missing right it keeps trying, and the page names the right. */
  static async start(settings: LiveFleetSettings): Promise<LiveFleet> {
    const fleet = new LiveFleet(settings);
    await fleet.open().catch((error: unknown) => {
      fleet.refusal = faultOf(error);
      if (!fleet.refusal.forbidden) throw error;
      void fleet.reopen();
    });
    return fleet;
  }

  get objects(): FleetObjects {
    if (!this.reader) throw new HttpError(503, this.refusal?.message ?? 'The fleet has not been read');
    return this.reader.objects;
  }

  get namespace(): string | undefined {
    return this.settings.namespace ?? (this.reader?.isPartial ? this.settings.ownNamespace : undefined);
  }

  get fault(): Fault | undefined {
    if (!this.reader) return this.refusal;
    const { failure } = this.reader;
    return failure === undefined ? undefined : faultOf(failure);
  }

  current(): FleetView | undefined {
    if (this.isStale) this.publish();
    return this.view;
  }

  /** Calls `listener` at once with everything. Returns the function that ends the subscription. */
  subscribe(listener: (update: Update) => void): () => void {
    listener({ ...this.header(), rows: [], removed: [], ...this.current() });
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private async open(): Promise<void> {
    this.reader = await this.settings.open();
    this.reader.follow(this.settings.signal, () => this.changed());
  }

  private async reopen(): Promise<void> {
    const { signal } = this.settings;
    while (!this.reader && !signal.aborted) {
      try {
        await sleep(REOPEN_MS, undefined, { signal });
        await this.open();
      } catch (error) {
        this.refusal = faultOf(error);
      }
      this.changed();
    }
  }

  private changed(): void {
    this.isStale = true;
    if (this.listeners.size > 0) this.timer ??= setTimeout(() => this.publish(), this.pauseMs).unref();
  }

  private publish(): void {
    clearTimeout(this.timer);
    [this.timer, this.isStale] = [undefined, false];
    const started = performance.now();
    this.view = this.reader && fleetViewOf(this.reader.objects, this.namespace, this.reader.isPartial);
    const { rows = [], overview } = this.view ?? {};
    const before = this.sent;
    this.sent = {
      rows: new Map(rows.map((row) => [row.key, JSON.stringify(row)])),
      overview: JSON.stringify(overview ?? null),
    };
    const update: Update = {
      ...this.header(),
      overview: this.sent.overview === before.overview ? undefined : overview,
      rows: rows.filter(({ key }) => this.sent.rows.get(key) !== before.rows.get(key)),
      removed: [...before.rows.keys()].filter((key) => !this.sent.rows.has(key)),
    };
    for (const listener of this.listeners) listener(update);
    this.pauseMs = Math.min(Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * (performance.now() - started)), MAX_PAUSE_MS);
  }

  private header(): Pick<Update, 'source' | 'commandFlags' | 'scope' | 'fault'> {
    const { namespace, fault, settings } = this;
    const scope = namespace && this.reader ? { namespace, forced: settings.namespace === undefined } : undefined;
    return { source: settings.source, commandFlags: settings.commandFlags, scope, fault };
  }
}
