import { buildConditions, stampFor, type ConditionState } from '../api/conditions.js';
import { NOTIFIER_KIND } from '../api/names.js';
import type { Notice, Notifier, NotifierStatus } from '../api/notifier.js';
import { isLive, keyOf, nameOf, type NamespacedName } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import { admits } from '../api/selector.js';
import { passesWatchFilter } from '../fleet/shard-filter.js';
import type { Informer } from '../kube/informer.js';
import { onlyStatusChanged } from '../kube/store.js';
import { count } from '../lib/text.js';
import { formatNotice } from '../notify/formats.js';
import { Outbox } from '../notify/outbox.js';
import { post, readReceiver } from '../notify/send.js';
import { KeyedQueue } from '../runtime/keyed-queue.js';
import type { ReconcileContext, ReconcileResult } from '../runtime/reconcile.js';
import { WorkQueue } from '../runtime/work-queue.js';
import type { ManagerParts } from './context.js';
import { ObjectClient } from './object-client.js';

type NotifierOptions = ManagerParts<
  'client' | 'fleet' | 'objects' | 'git' | 'events' | 'dependencies' | 'timings' | 'clock' | 'log'
>;

const READY: ConditionState = { status: 'True', reason: 'Ready', message: '' };

const BATCH_MS = 250;
/** Slack takes about one message a second from a webhook. */
const GAP_MS = 1000;
const MAX_BACKOFF_MS = 60_000;
const PARALLEL_RECEIVERS = 32;

/**
 * Two queues for each notifier: one notices news and stores it in the status, and one sends what is stored there. So a
 * receiver that hangs delays nothing but its own messages, and a restart goes on where the last process left off.
 */
export class NotifierReconciler {
  readonly queues: WorkQueue<NamespacedName>[];
  private readonly deliveries: WorkQueue<NamespacedName>;
  private readonly writer: ObjectClient<Notifier>;
  private readonly writes = new KeyedQueue();
  private readonly outboxes = new Map<string, Outbox>();
  /** By notifier: the time before which its receiver must not be called again. */
  private readonly notBefore = new Map<string, number>();
  /** By notifier: the message that the receiver took last, so that a failed write of the status does not repeat it. */
  private readonly lastTaken = new Map<string, string>();

  constructor(
    private readonly options: NotifierOptions,
    private readonly notifiers: Informer<Notifier>,
  ) {
    const { client, fleet, events, dependencies, log } = options;
    this.writer = new ObjectClient(client, NOTIFIER_KIND, notifiers, events);
    const noticing = new WorkQueue({ name: 'notifier', keyOf, reconcile: this.notice.bind(this), concurrency: 2, log });
    const reconcile = this.deliver.bind(this);
    this.deliveries = new WorkQueue({
      name: 'delivery',
      keyOf,
      reconcile,
      concurrency: PARALLEL_RECEIVERS,
      dependencies,
      log,
    });
    this.queues = [noticing, this.deliveries];

    notifiers.onChange((change) => {
      if (onlyStatusChanged(change) && change.after?.status) return;
      for (const queue of this.queues) queue.add(nameOf(change.object), 'the notifier changed');
    });
    const notifiersIn = notifiers.index(({ metadata }) => metadata.namespace);
    const noticeIn = (namespace: string): void => {
      for (const notifier of notifiersIn(namespace)) noticing.addAfter(nameOf(notifier), 'a set changed', BATCH_MS);
    };
    fleet.sets.onChange(({ object }) => noticeIn(object.metadata.namespace));
  }

  private async notice(name: NamespacedName): Promise<ReconcileResult> {
    const { fleet, timings, clock } = this.options;
    if (!this.find(name)) {
      for (const byNotifier of [this.outboxes, this.notBefore, this.lastTaken]) byNotifier.delete(keyOf(name));
      return {};
    }
    const outbox = this.outboxes.get(keyOf(name)) ?? new Outbox(timings.notifySettleMs);
    this.outboxes.set(keyOf(name), outbox);
    let hasNews = false;
    await this.updateStatus(name, (notifier) => {
      const sets = fleet
        .setsIn(name.namespace)
        .filter(
          (set) => passesWatchFilter(fleet.share, set) && admits(notifier.spec.setSelector ?? {}, set.metadata.labels),
        );
      const status = outbox.update(notifier, sets, (set) => fleet.membersOf(nameOf(set), true), clock());
      hasNews = !notifier.status?.pending && status.pending !== undefined;
      return status;
    });
    if (hasNews) this.deliveries.add(name, 'there is a message');
    return { requeueAfter: outbox.untilDue(clock()) };
  }

  private async deliver(name: NamespacedName, { track }: ReconcileContext): Promise<ReconcileResult> {
    const { objects, git, timings, clock } = this.options;
    const notifier = this.find(name);
    if (!notifier) return {};
    const receiver = await readReceiver(objects, notifier, track);
    if (isProblem(receiver)) {
      await this.report(name, { status: 'False', reason: receiver.reason, message: receiver.message });
      return {};
    }
    const [next] = notifier.status?.pending ?? [];
    if (!next) {
      await this.report(name, READY);
      return {};
    }
    const waitMs = (this.notBefore.get(keyOf(name)) ?? 0) - clock();
    if (waitMs > 0) return { requeueAfter: waitMs };

    if (this.lastTaken.get(keyOf(name)) !== next.id) {
      const delivery = await post(receiver, formatNotice(notifier.spec.format, next), timings.notifyTimeoutMs, git);
      const pauseMs = delivery.outcome === 'failed' ? delivery.retryAfterMs : undefined;
      this.notBefore.set(keyOf(name), clock() + (pauseMs ?? GAP_MS));
      if (delivery.outcome === 'failed') return this.reportFailure(name, delivery.cause);
      this.lastTaken.set(keyOf(name), next.id);
    }
    await this.report(name, READY, next);
    return { requeueAfter: 0 };
  }

  /** The pause grows with the age of the oldest message. */
  private async reportFailure(name: NamespacedName, cause: string): Promise<ReconcileResult> {
    const pending = this.find(name)?.status?.pending ?? [];
    const message = `The receiver has not taken ${count(pending.length, 'message')}: ${cause}. It is tried again`;
    await this.report(name, { status: 'False', reason: 'DeliveryFailed', message });
    const ageMs = this.options.clock() - Date.parse(pending[0]?.time ?? '') || 0;
    return { requeueAfter: Math.min(ageMs / 2, MAX_BACKOFF_MS) };
  }

  private report(name: NamespacedName, Ready: ConditionState, taken?: Notice): Promise<void> {
    return this.updateStatus(name, (notifier) => {
      const { status } = notifier;
      const stamp = stampFor(notifier, this.options.clock());
      const pending = status?.pending?.filter(({ id }) => id !== taken?.id);
      return {
        ...status,
        observedGeneration: stamp.generation,
        pending: pending?.length ? pending : undefined,
        lastSentTime: taken ? stamp.now : status?.lastSentTime,
        conditions: buildConditions(status?.conditions, { Ready }, stamp),
      };
    });
  }

  /** Both queues write the status, one after the other. */
  private updateStatus(name: NamespacedName, change: (notifier: Notifier) => NotifierStatus): Promise<void> {
    return this.writes.add(keyOf(name), async () => {
      const notifier = this.find(name);
      if (notifier) await this.writer.updateStatus(notifier, change(notifier));
    });
  }

  private find(name: NamespacedName): Notifier | undefined {
    const notifier = this.notifiers.get(name);
    return isLive(notifier) && passesWatchFilter(this.options.fleet.share, notifier) ? notifier : undefined;
  }
}
