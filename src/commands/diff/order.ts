// The order in which a diff lists changes.
import type { FieldChange } from '../../reports/field-changes.js';

interface Listed {
  action: string;
  object: string;
  fields?: FieldChange[];
  replacesValues?: true;
}

const ONLY_METADATA = /^metadata\.(labels|annotations)\b/;
const WORKLOAD = /^(Deployment|DaemonSet|StatefulSet) /;

/** The first rule that applies gives a change its place. Within a place, the changes stay in the order in which they are made. */
const PLACES: [place: number, applies: (change: Listed) => boolean][] = [
  [0, ({ action }) => action === 'delete' || action === 'recreate'],
  [1, ({ replacesValues }) => replacesValues === true],
  [4, changesOnlyLabels],
  [2, ({ action, object }) => action === 'update' && WORKLOAD.test(object)],
  [3, () => true],
];

export function importantFirst<T extends Listed>(changes: T[]): T[] {
  const placeOf = (change: Listed): number => PLACES.find(([, applies]) => applies(change))?.[0] ?? 0;
  return changes.toSorted((a, b) => placeOf(a) - placeOf(b));
}

/** A chart's version is in the labels of all its objects, so these would bury what an upgrade really does. */
export function changesOnlyLabels({ action, fields = [] }: Listed): boolean {
  return action === 'update' && fields.length > 0 && fields.every(({ path }) => ONLY_METADATA.test(path));
}
