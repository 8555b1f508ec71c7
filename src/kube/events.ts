import PQueue from 'p-queue';
import type { Event } from '../api/conditions.js';
import type { KubeObject } from '../api/object.js';
import { messageOf, shorten } from '../api/reasons.js';
import type { Log } from '../runtime/log.js';
import type { KubeClient } from './client.js';
import { pathOf } from './paths.js';

const EVENTS = { apiVersion: 'v1', plural: 'events' };
const MAX_WAITING = 1000;

/** Logs an Event and posts it. No reconcile waits for that, and an Event that cannot be posted is dropped. */
export class EventRecorder {
  onRecord: ((reason: string) => void) | undefined;
  private readonly queue = new PQueue({ concurrency: 4 });

  constructor(
    private readonly client: KubeClient,
    private readonly log: Log,
  ) {}

  record({ apiVersion, kind, metadata }: KubeObject, { type, reason, message }: Event): void {
    const { namespace, name, uid } = metadata;
    this.log[type === 'Warning' ? 'warn' : 'info']({ kind, namespace, name, reason }, message);
    this.onRecord?.(reason);
    if (this.queue.size >= MAX_WAITING) return;
    const now = new Date().toISOString();
    const body = {
      metadata: { generateName: `${name.slice(0, 56).replace(/[.-]+$/, '')}-` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type,
      reason,
      message: shorten(message, 1024),
      source: { component: 'outfitter' },
      reportingComponent: 'outfitter',
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.queue
      .add(() => this.client.request('POST', pathOf(EVENTS, { namespace }), { body }))
      .catch((error: unknown) => this.log.debug({ cause: messageOf(error) }, 'an Event was dropped'));
  }

  flush(): Promise<void> {
    return this.queue.onIdle();
  }
}
