import { durationText } from '../../api/duration.js';
import { describeVersionChange, type HistoryChange } from '../../api/history.js';
import { groupAcrossClusters, type ClusterChange, type SharedChange } from '../../history/query.js';
import { count } from '../../lib/text.js';
import type { Clock } from '../../runtime/timings.js';
import { clusterLines } from '../shared/problem-text.js';
import { wrap, type Colour, type Style } from '../shared/terminal.js';

const COLOURS: Partial<Record<HistoryChange['reason'], Colour>> = {
  Rollback: 'red',
  DriftRepair: 'yellow',
  Prune: 'yellow',
  Uninstall: 'yellow',
};

/** A paragraph for each change. With `wide`, each cluster has its own. */
export function historyText(changes: readonly ClusterChange[], style: Style, wide: boolean, clock: Clock): string {
  const groups = wide ? changes.map((change): SharedChange => [change]) : groupAcrossClusters(changes);
  return groups.map((group) => groupText(group, style, clock())).join('\n\n');
}

function groupText(group: SharedChange, style: Style, now: number): string {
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
  const lastTime = group.at(-1)?.time;
  if (lastTime !== time) lines.push(...wrap(`The last cluster got it at ${lastTime}`, style, 2));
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
