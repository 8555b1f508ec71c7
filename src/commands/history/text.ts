import { durationText } from '../../api/duration.js';
import { describeVersionChange, type HistoryChange } from '../../api/history.js';
import type { ClusterChange } from '../../history/query.js';
import { count } from '../../lib/text.js';
import type { Clock } from '../../runtime/timings.js';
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
export function historyText(changes: readonly ClusterChange[], style: Style, wide: boolean, clock: Clock): string {
  const groups = wide ? changes.map((change): Group => [change]) : groupAcrossClusters(changes);
  return groups.map((group) => groupText(group, style, clock())).join('\n\n');
}

function groupAcrossClusters(changes: readonly ClusterChange[]): Group[] {
  const groups: Group[] = [];
  const latestByContent = new Map<string, { group: Group; index: number; time: string }>();
  const latestIndexByCluster = new Map<string, number>();
  for (const change of changes) {
    const { cluster, time, firstTime: _firstTime, ...content } = change;
    const key = JSON.stringify(content);
    const latest = latestByContent.get(key);
    const isSoonAfter = latest && Date.parse(time) - Date.parse(latest.time) <= GROUP_GAP_MS;
    // A change joins no paragraph that is above its cluster's previous one, so each cluster's changes stay in order.
    if (isSoonAfter && latest.index > (latestIndexByCluster.get(cluster) ?? -1)) {
      latest.group.push(change);
      latest.time = time;
      latestIndexByCluster.set(cluster, latest.index);
    } else {
      const group: Group = [change];
      latestByContent.set(key, { group, index: groups.length, time });
      latestIndexByCluster.set(cluster, groups.length);
      groups.push(group);
    }
  }
  return groups;
}

function groupText(group: Group, style: Style, now: number): string {
  const [change] = group;
  const { time, set, reason } = change;
  const clusters = group.map(({ cluster }) => cluster);
  const isShared = clusters.length > 1;
  const on = isShared ? count(clusters.length, 'cluster') : change.cluster;
  const when = `${time} (${durationText(now - Date.parse(time))} ago)`;
  const lines = [
    ...wrap(`${when} ${reason}: ${set} on ${on}`, style, 0, COLOURS[reason] ?? 'bold'),
    ...describeDetails(change, isShared).flatMap((detail) => wrap(detail, style, 2)),
  ];
  if (change.incomplete) lines.push(...wrap('Not applied in full', style, 2, 'red'));
  if (isShared) lines.push(...clusterLines(clusters, style, false));
  return lines.join('\n');
}

function describeDetails(change: ClusterChange, isShared: boolean): string[] {
  const { reason, message, revision, previousRevision, versions = [], firstTime } = change;
  const details = versions.map(describeVersionChange);
  if (message) details.push(message);
  if (previousRevision) details.push(`Revision ${previousRevision} -> ${revision}`);
  else if (reason === 'Install') details.push(`Revision ${revision}`);
  if (change.count) details.push(`Repaired ${change.count} times${isShared ? '' : ` since ${firstTime}`}`);
  // A repair's message names its objects.
  if (reason !== 'DriftRepair') details.push(objectsText(change));
  return details;
}

function objectsText({ objects = [], objectCount }: HistoryChange): string {
  const rest = objectCount - objects.length;
  const named = objects.map(({ action, object }) => `${action} ${object}`).join('; ');
  return named && `Objects: ${named}${rest > 0 ? `; and ${rest} more` : ''}`;
}
