import { durationText } from '../../api/duration.js';
import { describeVersionChange, type HistoryChange } from '../../api/history.js';
import type { ClusterChange } from '../../history/query.js';
import { count } from '../../lib/text.js';
import { clusterLines } from '../shared/problem-text.js';
import { wrap, type Colour, type Style } from '../shared/terminal.js';

type Group = [ClusterChange, ...ClusterChange[]];

const COLOURS: Partial<Record<HistoryChange['reason'], Colour>> = {
  Rollback: 'red',
  DriftRepair: 'yellow',
  Prune: 'yellow',
};

/** The same change on several clusters is one paragraph, while no more than this lies between one and the next. */
const GROUP_GAP_MS = 10 * 60_000;

/** A paragraph for each change. With `wide`, each cluster has its own. */
export function historyText(changes: readonly ClusterChange[], style: Style, wide: boolean): string {
  const groups = wide ? changes.map((one): Group => [one]) : grouped(changes);
  return groups.map((group) => paragraphOf(group, style)).join('\n\n');
}

function grouped(changes: readonly ClusterChange[]): Group[] {
  const groups: Group[] = [];
  const open = new Map<string, { group: Group; index: number; time: string }>();
  const latestOf = new Map<string, number>();
  for (const change of changes) {
    const { cluster, time, firstTime: _firstTime, ...content } = change;
    const key = JSON.stringify(content);
    const found = open.get(key);
    // A change joins no paragraph that is above its cluster's previous one, so each cluster's changes stay in order.
    const joins =
      found && Date.parse(time) - Date.parse(found.time) <= GROUP_GAP_MS && found.index > (latestOf.get(cluster) ?? -1);
    if (joins) found.group.push(change);
    else groups.push([change]);
    const index = joins ? found.index : groups.length - 1;
    open.set(key, { group: groups[index] ?? [change], index, time });
    latestOf.set(cluster, index);
  }
  return groups;
}

function paragraphOf(group: Group, style: Style): string {
  const [change] = group;
  const { time, set, reason, message, revision, previousRevision, versions = [], incomplete, firstTime } = change;
  const clusters = group.map(({ cluster }) => cluster);
  const on = clusters.length > 1 ? count(clusters.length, 'cluster') : change.cluster;
  const when = `${time} (${durationText(Date.now() - Date.parse(time))} ago)`;
  const details = [
    ...versions.map(describeVersionChange),
    message,
    previousRevision ? `Revision ${previousRevision} -> ${revision}` : reason === 'Install' && `Revision ${revision}`,
    change.count && `Repaired ${change.count} times${group.length > 1 ? '' : ` since ${firstTime}`}`,
    // A repair's message names its objects.
    reason !== 'DriftRepair' && objectsText(change),
  ];
  return [
    ...wrap(`${when} ${reason}: ${set} on ${on}`, style, 0, COLOURS[reason] ?? 'bold'),
    ...details.flatMap((line) => (line ? wrap(line, style, 2) : [])),
    ...(incomplete ? wrap('Not applied in full', style, 2, 'red') : []),
    ...(clusters.length > 1 ? clusterLines(clusters, style, false) : []),
  ].join('\n');
}

function objectsText({ objects = [], objectCount }: HistoryChange): string {
  const rest = objectCount - objects.length;
  const named = objects.map(({ action, object }) => `${action} ${object}`).join('; ');
  return named && `Objects: ${named}${rest > 0 ? `; and ${rest} more` : ''}`;
}
