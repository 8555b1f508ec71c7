import PQueue from 'p-queue';
import type { Event } from '../api/conditions.js';
import type { KubeObject } from '../api/object.js';
import { messageOf, shorten } from '../lib/text.js';
import type { Log } from '../runtime/log.js';
import type { Clock } from '../runtime/timings.js';
import type { KubeClient } from './client.js';
import { pathOf } from './paths.js';

const EVENTS = { apiVersion: 'v1', plural: 'events' };
const MAX_WAITING = 5000;

/** Logs an Event and posts it. No reconcile waits for that, and an Event that cannot be posted is dropped. */
export class EventRecorder {
  onRecord: ((reason: string) => void) | undefined;
  private readonly queues = { Normal: new PQueue({ concurrency: 4 }), Warning: new PQueue({ concurrency: 4 }) };

  constructor(
    private readonly client: KubeClient,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  record(object: KubeObject, event: Event): void {
    const { type, reason, message } = event;
    const { namespace, name } = object.metadata;
    this.log[type === 'Warning' ? 'warn' : 'info']({ kind: object.kind, namespace, name, reason }, message);
    this.onRecord?.(reason);
    const queue = this.queues[type];
    if (queue.size >= MAX_WAITING) return;
    const body = buildEvent(object, event, new Date(this.clock()).toISOString());
    const post = (): Promise<unknown> =>
      this.client.request('POST', pathOf(EVENTS, { namespace }), { body, metadata: 'object' });
    queue.add(post).catch((error: unknown) => this.log.debug({ cause: messageOf(error) }, 'an Event was dropped'));
  }

  async flush(): Promise<void> {
    await Promise.all(Object.values(this.queues).map((queue) => queue.onIdle()));
  }
}

function buildEvent({ apiVersion, kind, metadata }: KubeObject, { type, reason, message }: Event, now: string): object {
  const { namespace, name, uid } = metadata;
  return {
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
}
