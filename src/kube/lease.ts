import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject, NamespacedName } from '../api/object.js';
import { messageOf } from '../lib/text.js';
import type { Log } from '../runtime/log.js';
import type { Clock } from '../runtime/timings.js';
import type { KubeClient, RequestOptions } from './client.js';
import { hasCode } from './errors.js';
import { pathOf } from './paths.js';

export interface LeaseOptions {
  lease: NamespacedName;
  identity: string;
  durationMs: number;
}

export interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const LEASES = { apiVersion: 'coordination.k8s.io/v1', plural: 'leases' };

// Times are in ticks, of which the lease's duration has 35. A standby looks once a tick, and may be two ticks early
// about when the last renewal came. So it takes over after 32 at the earliest, and the leader has stopped at 30.
const TICKS = { duration: 35, renewEvery: 5, writeUntil: 30, takeOver: 34, uncertainty: 2 } as const;

/** Works out, from a standby's reads of the Lease, when the standby may take it over. */
export class LeaseObserver {
  private version = '';
  /** The time that the current version is taken to have been written. */
  private renewedAt = 0;
  private lastAskedAt = -Infinity;
  private expiresAt = 0;

  /** Takes note of a read that was sent at `askedAt` and answered at `now`, and tells whether the Lease is free. */
  observe(lease: Lease | undefined, askedAt: number, now: number): 'free' | 'taken' {
    const { holderIdentity, leaseDurationSeconds = 0 } = lease?.spec ?? {};
    const leaderTickMs = (leaseDurationSeconds * 1000) / TICKS.duration;
    const version = lease?.metadata.resourceVersion;
    if (version !== this.version) {
      this.version = version ?? '';
      this.renewedAt = Math.max(this.lastAskedAt, now - TICKS.uncertainty * leaderTickMs);
    }
    this.lastAskedAt = askedAt;
    // A Lease that was deleted under its leader still has to run out.
    if (holderIdentity) this.expiresAt = this.renewedAt + TICKS.takeOver * leaderTickMs;
    else if (lease) this.expiresAt = 0;
    return now >= this.expiresAt ? 'free' : 'taken';
  }
}

/** Leader election on a Lease. It compares no clocks between machines: each process times what it observes. */
export class LeaderElector {
  private lease: Lease | undefined;
  private validUntil = 0;
  private readonly observer = new LeaseObserver();
  private readonly tickMs: number;

  constructor(
    private readonly client: KubeClient,
    private readonly options: LeaseOptions,
    private readonly log: Log,
    /** Only for the timestamps in the Lease. All waits are timed on the monotonic clock. */
    private readonly clock: Clock,
  ) {
    this.tickMs = options.durationMs / TICKS.duration;
  }

  /** Whether this process leads. Each write asks, and the answer is right even after the process has been frozen for a while. */
  get leads(): boolean {
    return performance.now() < this.validUntil;
  }

  /** Resolves to true once this process leads, or to false if `signal` aborts first. */
  async win(signal: AbortSignal): Promise<boolean> {
    let lastCause = '';
    while (!signal.aborted) {
      try {
        if (await this.tryToAcquire(signal)) return true;
      } catch (error) {
        const cause = messageOf(error);
        if (!hasCode(error, 409) && !signal.aborted && cause !== lastCause)
          this.log.warn({ cause }, 'failed to acquire the Lease');
        lastCause = cause;
      }
      await pause(Math.min(this.tickMs, 1000), signal);
    }
    return false;
  }

  /** Renews the lease. Resolves to why it was lost, or to undefined if `signal` aborts first. */
  async lead(signal: AbortSignal): Promise<string | undefined> {
    let trouble = 'the process was paused';
    let state: 'renewed' | 'retrying' = 'renewed';
    for (;;) {
      const ticks = state === 'renewed' ? TICKS.renewEvery : 1;
      await pause(Math.min(ticks * this.tickMs, this.validUntil - performance.now()), signal);
      if (signal.aborted) return undefined;
      if (!this.leads) return `it could not be renewed in time: ${trouble}`;
      try {
        if (state === 'retrying' && !(await this.isStillOurs(signal))) return this.lose();
        await this.write(this.lease, signal);
        state = 'renewed';
      } catch (error) {
        if (hasCode(error, 409, 404) && !(await this.isStillOurs(signal).catch(() => true))) return this.lose();
        trouble = messageOf(error);
        state = 'retrying';
      }
    }
  }

  /** Stops leading at once, and tells the standby, which then need not wait. */
  async resign(): Promise<void> {
    if (!this.leads) return;
    this.validUntil = 0;
    try {
      if (!(await this.isStillOurs()) || !this.lease) return;
      const body = { ...this.lease, spec: { ...this.lease.spec, holderIdentity: '' } };
      await this.client.request('PUT', pathOf(LEASES, this.options.lease), { ...this.requestOptions(), body });
    } catch (error) {
      this.log.warn({ cause: messageOf(error) }, 'failed to release the Lease');
    }
  }

  private async tryToAcquire(signal: AbortSignal): Promise<boolean> {
    const askedAt = performance.now();
    const lease = await this.read(signal);
    const isFree = this.observer.observe(lease, askedAt, performance.now()) === 'free';
    if (!isFree && lease?.spec?.holderIdentity !== this.options.identity) return false;
    await this.write(lease, signal);
    return true;
  }

  private lose(): string {
    this.validUntil = 0;
    return 'another process has taken it';
  }

  /** A write that got no answer may have happened, so the Lease is read again. A Lease that is gone is made anew. */
  private async isStillOurs(signal?: AbortSignal): Promise<boolean> {
    this.lease = await this.read(signal);
    return !this.lease || this.lease.spec?.holderIdentity === this.options.identity;
  }

  private async write(before: Lease | undefined, signal: AbortSignal): Promise<void> {
    const { lease: name, identity, durationMs } = this.options;
    const sentAt = performance.now();
    // The server wants six fractional digits.
    const now = new Date(this.clock()).toISOString().replace('Z', '000Z');
    const acquired = { acquireTime: now, leaseTransitions: (before?.spec?.leaseTransitions ?? -1) + 1 };
    const spec = {
      ...(before?.spec?.holderIdentity === identity ? before.spec : acquired),
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(durationMs / 1000),
      renewTime: now,
    };
    const body = { apiVersion: LEASES.apiVersion, kind: 'Lease', metadata: before?.metadata ?? name, spec };
    const path = pathOf(LEASES, before ? name : { namespace: name.namespace });
    this.lease = await this.client.request<Lease>(before ? 'PUT' : 'POST', path, {
      ...this.requestOptions(signal),
      body,
    });
    this.validUntil = sentAt + TICKS.writeUntil * this.tickMs;
  }

  private read(signal?: AbortSignal): Promise<Lease | undefined> {
    return this.client.get(pathOf(LEASES, this.options.lease), this.requestOptions(signal));
  }

  private requestOptions(signal?: AbortSignal): RequestOptions {
    return { timeoutMs: Math.max(TICKS.renewEvery * this.tickMs, 2000), signal };
  }
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(Math.max(ms, 0), undefined, { signal }).catch(() => undefined);
}
