import { setTimeout as sleep } from 'node:timers/promises';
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

/** How long a Normal Event gives way to other work. */
const MAX_DELAY_MS = 60_000;
const RECHECK_MS = 250;

/** Logs an Event and posts it. No reconcile waits for that, and an Event that cannot be posted is dropped. */
export class EventRecorder {
  onRecord: ((reason: string) => void) | undefined;
  /** While this is true, Normal Events wait. Their timestamps are still those of what they report. */
  isBusy = (): boolean => false;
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
    const postBy = performance.now() + (type === 'Normal' ? MAX_DELAY_MS : 0);
    const post = async (): Promise<void> => {
      while (this.isBusy() && performance.now() < postBy && queue.size < MAX_WAITING / 2) await sleep(RECHECK_MS);
      await this.client.request('POST', pathOf(EVENTS, { namespace }), { body, metadata: 'object' });
    };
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
