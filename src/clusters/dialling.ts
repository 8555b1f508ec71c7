import { REDIAL_MS } from '../kube/dial.js';
import { Slots } from '../runtime/slots.js';

/** A place in the line to connect. */
export interface DialTurn {
  /** Resolves when it has come. */
  come: Promise<void>;
  raise(priority: number): void;
  end(): void;
}

const AT_ONCE = 50;
const MAX_HOLD_MS = 1000;
const EAGER_RETRY_MS = 400;

/** What each cluster that is not connected adds to the time between two tries, once there are many. */
const SHARE_MS = 20;

/**
 * Paces the fleet's tries to connect. A handshake costs milliseconds of processor time, so a thousand at once would time
 * each other out, and a few hundred silent clusters would leave no time for the rest.
 */
export class Dialling {
  private readonly slots = new Slots(AT_ONCE, MAX_HOLD_MS);
  /** Kept apart, so that clusters which are long dead do not slow those that are about to come up. */
  private readonly unconnected = { new: new Set<object>(), old: new Set<object>() };

  turn(priority: number): DialTurn {
    let [begin, end] = [(): void => undefined, (): void => undefined];
    const come = new Promise<void>((resolve) => (begin = resolve));
    const ended = new Promise<void>((resolve) => (end = resolve));
    let isWaiting = true;
    const take = (): Promise<void> | undefined => {
      if (!isWaiting) return undefined;
      isWaiting = false;
      begin();
      return ended;
    };
    const raise = (higher: number): void => (isWaiting ? this.slots.add(take, higher) : undefined);
    raise(priority);
    return { come, raise, end };
  }

  /** Counts a link among those that are not connected, and gives the times that it is to keep. */
  pace(link: object, isNew: boolean): { retryMs: number; redialMs: number } {
    this.forget(link);
    const shared = this.unconnected[isNew ? 'new' : 'old'].add(link).size * SHARE_MS;
    return { retryMs: Math.max(EAGER_RETRY_MS, shared), redialMs: Math.max(REDIAL_MS, 1.5 * shared) };
  }

  forget(link: object): void {
    for (const links of Object.values(this.unconnected)) links.delete(link);
  }
}
