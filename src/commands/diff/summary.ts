// The short form of a set's diff: its tally of clusters, its cautions, and the names of its objects.
import { count, listNames } from '../../lib/text.js';
import { SAMPLE_NAME } from '../../workspace/missing-inputs.js';
import { isSampleName } from '../../workspace/samples.js';
import { harmless, wrap, type Colour, type Style } from '../shared/terminal.js';
import type { ObjectChange, SetDiff } from './results.js';

type ChangeAction = ObjectChange['action'];

export const COLOURS: Record<ObjectChange['action'], Colour> = {
  create: 'green',
  update: 'yellow',
  recreate: 'red',
  delete: 'red',
  keep: 'cyan',
  run: 'cyan',
};

/** The actions in the order in which they are listed. Those that lose data come first. */
export const ACTIONS: readonly ChangeAction[] = ['delete', 'recreate', 'update', 'create', 'keep', 'run'];

const MAX_DELETIONS = 50;
const MAX_OTHERS = 10;

/** The objects that get this action on some cluster. */
export function objectsWith({ groups }: SetDiff, action: ChangeAction): string[] {
  const changes = groups.flatMap((group) => group.changes).filter((change) => change.action === action);
  return [...new Set(changes.map(({ object }) => object))];
}

/** The set's tally, and what decides when and how the change arrives. */
export function headlineLines(set: SetDiff, style: Style): string[] {
  return [...wrap(`${set.name}: ${tallyText(set)}`, style), ...cautionLines(set, style)];
}

export function cautionLines(
  { removed, groups, pace = '', ungated = [], holds: approvals = [] }: SetDiff,
  style: Style,
): string[] {
  const renewed = groups.flatMap(({ changes }) => changes).filter(({ replacesValues }) => replacesValues);
  const names = listNames([...new Set(renewed.map(({ object }) => object))]);
  const removal = removed ? describeRemoval(removed.deletionPolicy) : '';
  return [
    ...wrap(removal, style, 2, 'red'),
    ...wrap(names && `Generated values, such as passwords, are replaced in ${names}`, style, 2, 'red'),
    ...wrap(pace, style, 2),
    ...ungated.flatMap((sentence) => wrap(sentence, style, 2, 'yellow')),
    ...approvals.flatMap(({ action, message }) =>
      wrap(`The ${action.toLowerCase()} would wait for approval. ${message}`, style, 2, 'yellow'),
    ),
  ];
}

export function moveLines({ name, moves = [] }: SetDiff, style: Style): string[] {
  return moves.flatMap(({ clusters, message }) =>
    wrap(`Set ${name} on ${listNames(clusters)}: ${message}`, style, 0, 'yellow'),
  );
}

function describeRemoval(deletionPolicy: 'Orphan' | 'Delete'): string {
  const fate = deletionPolicy === 'Delete' ? 'uninstalls it' : 'leaves its objects on the clusters';
  return `Its file is removed. Deleting the set ${fate} (deletionPolicy: ${deletionPolicy}).`;
}

/** The first few objects of each action, and a count of the rest. */
export function objectLines(set: SetDiff, style: Style, actions = ACTIONS): string[] {
  return actions.flatMap((action) => {
    const objects = objectsWith(set, action);
    const shown = objects.slice(0, COLOURS[action] === 'red' ? MAX_DELETIONS : MAX_OTHERS);
    const rest = objects.length > shown.length ? [count(objects.length - shown.length, 'more object')] : [];
    return [...shown, ...rest].map((object) => style.paint(COLOURS[action], harmless(`  ${action} ${object}`)));
  });
}

export function tallyText({ groups, unchanged, problems, unreachable, notes, spec }: SetDiff): string {
  const deleting = groups.filter(({ changes }) =>
    changes.some(({ action }) => action === 'delete' || action === 'recreate'),
  );
  const later = groups.filter(({ after }) => after);
  const tallies = {
    ...(later.length > 0
      ? {
          'would change now': clustersIn(groups.filter(({ after }) => !after)),
          'would change later': clustersIn(later),
        }
      : { 'would change': clustersIn(groups) }),
    'would have objects deleted': clustersIn(deleting),
    unchanged,
    'would fail': clustersIn(problems),
    unreachable: clustersIn(unreachable.filter(({ reason }) => reason !== 'NotCompared')),
    'not compared': clustersIn(unreachable.filter(({ reason }) => reason === 'NotCompared')),
  };
  const parts = Object.entries(tallies)
    .filter(([, clusters]) => clusters.length > 0)
    .map(([words, clusters], index) => `${tallySubject(clusters, index === 0)} ${words}`);
  if (parts.length === 0) parts.push(notes.length > 0 ? 'no cluster would change now' : 'it selects no cluster');
  return `${spec ? 'its spec changes; ' : ''}${parts.join(', ')}`;
}

function clustersIn(groups: readonly { clusters: string[] }[]): string[] {
  return [...new Set(groups.flatMap(({ clusters }) => clusters))];
}

/** Only the first part of a tally names what is counted: "3 clusters would change, 2 unchanged". */
function tallySubject(clusters: string[], isFirst: boolean): string {
  if (clusters.length === 1 && clusters[0] === SAMPLE_NAME) return isFirst ? SAMPLE_NAME : 'and';
  return isFirst
    ? count(clusters.length, clusters.every(isSampleName) ? 'sample cluster' : 'cluster')
    : `${clusters.length}`;
}
