import { setTimeout as sleep } from 'node:timers/promises';
import { sameJson } from '../lib/json.js';
import type { Clock } from '../runtime/timings.js';
import type { KubeClient } from './client.js';
import { hasCode } from './errors.js';
import { LEASES, type Lease } from './lease.js';
import { pathOf } from './paths.js';

/**
 * Whether a leader holds the Lease. This compares the clocks of two machines, so it allows twice the Lease's duration,
 * and decides only what people are shown.
 */
export function isHeld(lease: Lease | undefined, now: number): boolean {
  const { holderIdentity, renewTime = '', leaseDurationSeconds = 0 } = lease?.spec ?? {};
  return Boolean(holderIdentity) && now < Date.parse(renewTime) + 2 * leaseDurationSeconds * 1000;
}

/** Finds out which of some Leases nobody holds. Leases are named `namespace/name`. */
export class LeaseProbe {
  readonly lapsed = new Set<string>();

  constructor(
    private readonly client: KubeClient,
    private readonly clock: Clock,
    private readonly listNames: () => Iterable<string>,
  ) {}

  /** Reads the Leases, and resolves to whether `lapsed` has changed. A Lease that may not be read counts as held. */
  async check(): Promise<boolean> {
    const lapsed: string[] = [];
    for (const key of new Set(this.listNames())) {
      if (await this.hasLapsed(key)) lapsed.push(key);
    }
    const hasChanged = !sameJson(lapsed.sort(), [...this.lapsed].sort());
    this.lapsed.clear();
    for (const key of lapsed) this.lapsed.add(key);
    return hasChanged;
  }

  /** Checks again and again until `signal` aborts. A check that fails changes nothing. */
  async follow(intervalMs: number, signal: AbortSignal, onChange: () => void): Promise<void> {
    while (!signal.aborted) {
      if (await this.check().catch(() => false)) onChange();
      await sleep(intervalMs, undefined, { signal }).catch(() => undefined);
    }
  }

  private async hasLapsed(key: string): Promise<boolean> {
    const [namespace = '', name = ''] = key.split('/');
    try {
      return !isHeld(await this.client.get<Lease>(pathOf(LEASES, { namespace, name })), this.clock());
    } catch (error) {
      if (hasCode(error, 403)) return false;
      throw error;
    }
  }
}
