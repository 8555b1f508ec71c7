// The list of what is not at rest in the fleet: sets, catalogs and the causes of clusters' problems.
import type { VNode } from 'preact';
import type { Overview, SetView } from '../protocol.js';
import type { Fleet } from './live.js';
import { count, Message, Status, type Tone } from './parts.js';
import { fleetHref, setHref } from './route.js';

interface AttentionItem {
  tone: Tone;
  label: string;
  where: string;
  message: string;
  href: string;
}

/** What a set as a whole is doing or waiting for. */
export type SetActivity = Pick<AttentionItem, 'tone' | 'label' | 'message'>;

const PHASES: Record<NonNullable<SetView['rollout']>['phase'], [Tone, string]> = {
  Progressing: ['moving', 'Rolling out'],
  Soaking: ['waiting', 'Soaking'],
  WaitingForApproval: ['held', 'Needs approval'],
  WaitingForWindow: ['waiting', 'Waits for a window'],
  Held: ['failed', 'Rollout held'],
  Paused: ['paused', 'Rollout paused'],
  Halted: ['failed', 'Rollout halted'],
  RolledBack: ['failed', 'Rolled back'],
  Undone: ['paused', 'Undone'],
  Complete: ['ready', 'Rolled out'],
};

const URGENCY: Tone[] = ['failed', 'held', 'drifted', 'moving', 'waiting', 'paused'];

/** The most urgent thing to say of a set. Undefined if the set is at rest. */
export function describeActivity(set: SetView): SetActivity | undefined {
  const { problem, unreadFailure, unattended, stale, rollout, approvals } = set;
  if (problem && problem.message !== rollout?.message)
    return {
      tone: problem.reason === 'Progressing' ? 'waiting' : 'failed',
      label: problem.reason,
      message: problem.message,
    };
  if (unreadFailure) return { tone: 'failed', label: unreadFailure.reason, message: unreadFailure.message };
  if (unattended) return { tone: 'waiting', label: 'No controller', message: unattended };
  if (approvals?.[0]) return { tone: 'held', label: 'Needs approval', message: approvals[0].message };
  if (rollout && rollout.phase !== 'Complete') {
    // A newer controller may report a phase that this page does not know.
    const [tone, label] = PHASES[rollout.phase] ?? ['waiting', rollout.phase];
    return { tone, label, message: rollout.message };
  }
  return stale && { tone: 'failed', label: stale.reason, message: stale.message };
}

export function causeItems({ nameOf }: Fleet, causes: Overview['causes'], set?: string): AttentionItem[] {
  return causes.map(({ id, kind, reason, message, clusters, sets }) => {
    const where = [
      clusters.length === 1 ? nameOf(clusters[0] ?? '') : count(clusters.length, 'cluster'),
      sets.length === 1 ? nameOf(sets[0] ?? '') : count(sets.length, 'set'),
    ].join(' · ');
    return { tone: kind, label: reason, where, message, href: fleetHref({ cause: id, set }) };
  });
}

/** Everything that is not at rest. Failures come first, and then what waits for a person. */
export function attentionItems(fleet: Fleet): AttentionItem[] {
  const items: AttentionItem[] = [];
  for (const set of fleet.sets) {
    const activity = describeActivity(set);
    if (activity) items.push({ ...activity, where: fleet.nameOf(set.name), href: setHref(set.name) });
  }
  for (const { name, ready, message } of fleet.catalogs) {
    if (!ready)
      items.push({ tone: 'failed', label: 'Catalog not ready', where: fleet.nameOf(name), message, href: '#/sets' });
  }
  return [...items, ...causeItems(fleet, fleet.causes)].sort(
    (a, b) => URGENCY.indexOf(a.tone) - URGENCY.indexOf(b.tone),
  );
}

export function ItemList({ items }: { items: AttentionItem[] }): VNode {
  return (
    <ul class="items">
      {items.map(({ tone, label, where, message, href }) => (
        <li key={`${href} ${where}`}>
          <a href={href} title={message}>
            <Status tone={tone}>{label}</Status>
            <span>{where}</span>
            <span class="muted">
              <Message text={message} />
            </span>
          </a>
        </li>
      ))}
    </ul>
  );
}
