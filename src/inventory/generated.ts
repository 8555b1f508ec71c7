import { sameEntry } from '../api/set.js';
import { objectKey, type PlacedObject } from './objects.js';

/**
 * The objects of `all` whose values were generated in the same run as those of one of `some`. They are written together
 * or not at all: a certificate from one run does not fit the CA of another.
 */
function generatedWith(some: readonly PlacedObject[], all: readonly PlacedObject[]): PlacedObject[] {
  const entries = some.flatMap(({ generated, entry }) => (generated ? entry : []));
  return all.filter(({ generated, entry }) => generated && entries.some((other) => sameEntry(entry, other)));
}

/** `objects`, and the rest of each group that one of `fresh` belongs to. Every other generated value stays as it is. */
export function renewingOnly(
  fresh: readonly PlacedObject[],
  objects: readonly PlacedObject[],
  all: readonly PlacedObject[],
): PlacedObject[] {
  const renewed = generatedWith(fresh, all);
  const keys = new Set(renewed.map(objectKey));
  return [
    ...objects.filter((object) => !keys.has(objectKey(object))),
    ...renewed.map((object) => ({ ...object, renew: true })),
  ];
}
