import { count } from '../../lib/text.js';
import { SAMPLE_NAME } from '../../workspace/missing-inputs.js';
import { harmless, wrap, type Colour, type Style } from '../shared/terminal.js';
import type { ObjectChange } from './cluster-diff.js';
import type { SetDiff } from './fleet-diff.js';

type Action = ObjectChange['action'];

export const COLOURS: Record<ObjectChange['action'], Colour> = {
  create: 'green',
  update: 'yellow',
  recreate: 'red',
  delete: 'red',
  keep: 'cyan',
  run: 'cyan',
};

/** What loses data comes first. */
export const ACTIONS: readonly Action[] = ['delete', 'recreate', 'update', 'create', 'keep', 'run'];

const MAX_DELETIONS = 50;
const MAX_OTHERS = 10;

/** The objects that get this action on some cluster. */
export function objectsWith({ groups }: SetDiff, action: Action): string[] {
  return [
    ...new Set(groups.flatMap(({ changes }) => changes.flatMap((one) => (one.action === action ? one.object : [])))),
  ];
}

/** The set's tally, and what decides when and how the change arrives. */
export function headlineOf(set: SetDiff, style: Style): string[] {
  return [...wrap(`${set.name}: ${tallyOf(set)}`, style), ...cautionsOf(set, style)];
}

export function cautionsOf({ removed, pace = '', holds = [] }: SetDiff, style: Style): string[] {
  const fate = removed?.deletionPolicy === 'Delete' ? 'uninstalls it' : 'leaves its objects on the clusters';
  const removal =
    removed && `Its file is removed. Deleting the set ${fate} (deletionPolicy: ${removed.deletionPolicy}).`;
  return [
    ...wrap(removal ?? '', style, 2, 'red'),
    ...wrap(pace, style, 2),
    ...holds.flatMap(({ action, message }) =>
      wrap(`The ${action.toLowerCase()} would wait for approval. ${message}`, style, 2, 'yellow'),
    ),
  ];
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

export function tallyOf({ groups, unchanged, problems, unreachable, notes, spec }: SetDiff): string {
  const clustersOf = (some: readonly { clusters: string[] }[]): string[] => [
    ...new Set(some.flatMap(({ clusters }) => clusters)),
  ];
  const deleting = groups.filter(({ changes }) =>
    changes.some(({ action }) => action === 'delete' || action === 'recreate'),
  );
  const lacking = unreachable.filter(({ reason }) => reason === 'NotCompared');
  const tallies = {
    'would change': clustersOf(groups),
    'would have objects deleted': clustersOf(deleting),
    unchanged,
    'would fail': clustersOf(problems),
    unreachable: clustersOf(unreachable.filter((one) => !lacking.includes(one))),
    'not compared': clustersOf(lacking),
  };
  const parts = Object.entries(tallies)
    .filter(([, clusters]) => clusters.length > 0)
    .map(([words, clusters], index) => {
      if (clusters[0] === SAMPLE_NAME) return index === 0 ? `${SAMPLE_NAME} ${words}` : `and ${words}`;
      return `${index === 0 ? count(clusters.length, 'cluster') : clusters.length} ${words}`;
    });
  const tally = parts.join(', ') || (notes.length > 0 ? 'no cluster would change now' : 'it selects no cluster');
  return spec ? `its spec changes; ${tally}` : tally;
}
