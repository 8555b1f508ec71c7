// Turns the news of a notifier's sets into the messages in its status.
import { findCondition, timestamp } from '../api/conditions.js';
import { Annotation } from '../api/names.js';
import { wantsEvent, type Notice, type Notifier, type NotifierStatus, type ToldOfSet } from '../api/notifier.js';
import type { ResourceSet } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { digestOf } from '../lib/json.js';
import { shorten } from '../lib/text.js';
import { findNews, type News, type SetNews } from './news.js';

/** While the messages that wait take more than this, none is added. What still holds is told once there is room. */
const MAX_PENDING_BYTES = 400_000;
const MAX_CLUSTERS = 1000;
const MAX_MESSAGE = 3000;
const RECHECK_MS = 10_000;

/** What one notifier has noticed, and has yet to see last. */
export class Outbox {
  /** By the set's name. */
  private unsettled = new Map<string, { what: SetNews['unsettled']; dueAt: number }>();
  private isFull = false;

  constructor(private readonly settleMs: number) {}

  update(
    notifier: Notifier,
    sets: ResourceSet[],
    membersOf: (set: ResourceSet) => Member[],
    now: number,
  ): NotifierStatus {
    const { metadata, status } = notifier;
    const pending = [...(status?.pending ?? [])];
    const stamp = { time: timestamp(new Date(now)), namespace: metadata.namespace };
    const lastTest = metadata.annotations?.[Annotation.test] ?? status?.lastTest;
    if (lastTest && lastTest !== status?.lastTest) {
      const message = `This is a test of AddonNotifier ${metadata.name}. Nothing is wrong`;
      pending.push({ id: lastTest, ...stamp, event: 'Test', set: '', message, clusters: [], commands: [] });
    }

    const toldBefore = new Map(status?.told?.map((told) => [told.name, told]));
    const told: ToldOfSet[] = [];
    const unsettledBefore = this.unsettled;
    this.unsettled = new Map();
    let bytes = JSON.stringify(pending).length;
    for (const set of sets.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))) {
      const { name } = set.metadata;
      const before = toldBefore.get(name);
      if (bytes > MAX_PENDING_BYTES || !set.status || isPaused(set)) {
        if (before) told.push(before);
        continue;
      }
      const waiting = unsettledBefore.get(name);
      const settled = waiting && waiting.dueAt <= now ? waiting.what : undefined;
      const members = hasNothingToTell(notifier, set, before) ? [] : membersOf(set);
      const found = findNews(set, members, before, settled);
      if (found.unsettled)
        this.unsettled.set(
          name,
          waiting?.what === found.unsettled ? waiting : { what: found.unsettled, dueAt: now + this.settleMs },
        );
      const notices = found.news
        .filter(({ event }) => wantsEvent(notifier, event))
        .map((news) => toNotice(news, { ...stamp, set: name }, now));
      pending.push(...notices);
      bytes += JSON.stringify(notices).length;
      const remembered = {
        ...found.told,
        rolledOut: wantsEvent(notifier, 'RolloutComplete') ? found.told.rolledOut : undefined,
      };
      if (Object.values(remembered).filter(Boolean).length > 1) told.push(remembered);
    }
    this.isFull = bytes > MAX_PENDING_BYTES;
    return {
      ...status,
      lastTest,
      pending: pending.length > 0 ? pending : undefined,
      told: told.length > 0 ? told : undefined,
    };
  }

  /** When to update again although no set has changed, in milliseconds from now. */
  untilDue(now: number): number | undefined {
    const delays = [...this.unsettled.values()].map(({ dueAt }) => Math.max(dueAt - now, 0));
    if (this.isFull) delays.push(RECHECK_MS);
    return delays.length > 0 ? Math.min(...delays) : undefined;
  }
}

function isPaused({ status }: ResourceSet): boolean {
  return findCondition(status?.conditions, 'Paused')?.status === 'True';
}

/** Most sets are well at any time, and then their clusters need not be looked at. */
function hasNothingToTell(notifier: Notifier, { status }: ResourceSet, told: ToldOfSet | undefined): boolean {
  const isReady = findCondition(status?.conditions, 'Ready')?.status === 'True';
  const mayHaveCompleted =
    wantsEvent(notifier, 'RolloutComplete') && told?.rolledOut !== status?.rollout?.lastGoodRevision;
  return isReady && !told?.isTroubled && !mayHaveCompleted;
}

function toNotice(news: News, subject: Pick<Notice, 'time' | 'namespace' | 'set'>, now: number): Notice {
  const { event, message, clusters, commands } = news;
  return {
    id: digestOf([subject, news, now]).slice(0, 16),
    event,
    ...subject,
    message: shorten(message, MAX_MESSAGE),
    clusters: clusters.toSorted().slice(0, MAX_CLUSTERS),
    commands,
  };
}
