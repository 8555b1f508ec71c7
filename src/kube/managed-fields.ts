// Reads and rewrites `metadata.managedFields`, the server's account of which manager owns which field.
import type { ManagedFields, ObjectMeta } from '../api/object.js';
import { digestOf, isJsonObject, setKey, valueAt, type JsonObject } from '../lib/json.js';

type Owned = Pick<ObjectMeta, 'managedFields'>;

/** The entries of server-side applies, without those for subresources. */
export function appliedEntries({ managedFields = [] }: Owned): ManagedFields[] {
  return managedFields.filter(({ operation, subresource }) => operation === 'Apply' && !subresource);
}

export function isAppliedBy(metadata: Owned, manager: string): boolean {
  return appliedEntries(metadata).some((entry) => entry.manager === manager);
}

/** `managedFields` with the chosen managers' fields given to `heir`, or undefined if it has none of those managers. */
export function handFieldsTo(
  heir: string,
  metadata: Owned,
  chosen: (manager: string | undefined) => boolean,
): ManagedFields[] | undefined {
  const applied = appliedEntries(metadata);
  const givers = (metadata.managedFields ?? []).filter(
    ({ manager, subresource }) => !subresource && manager !== heir && chosen(manager),
  );
  if (givers.length === 0) return undefined;
  const merged = [...applied.filter(({ manager }) => manager === heir), ...givers];
  const fieldsV1 = merged.reduce<JsonObject>((all, entry) => unionOfFields(all, entry.fieldsV1 ?? {}), {});
  const rest = (metadata.managedFields ?? []).filter((entry) => !merged.includes(entry));
  return [...rest, { ...merged[0], manager: heir, operation: 'Apply', fieldsV1 }];
}

/** The managers that own a field in `before` and lose it in `after`, the result of a forced apply. */
export function displacedManagers(before: Owned, after: Owned, ours: string): string[] {
  const same = (a: ManagedFields, b: ManagedFields): boolean =>
    a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
  const losers = (before.managedFields ?? []).filter((entry) => {
    if (entry.manager === ours || entry.subresource === 'status') return false;
    const remaining = (after.managedFields ?? []).filter((other) => same(entry, other));
    return !remaining.some((other) => digestOf(other.fieldsV1) === digestOf(entry.fieldsV1));
  });
  const managers = losers.map(({ manager }) => manager).filter((manager) => typeof manager === 'string');
  return [...new Set(managers)].sort();
}

/** In this format `{}` is a field itself, and `.` stands for that where the field also has children. */
export function unionOfFields(a: JsonObject, b: JsonObject): JsonObject {
  const result = { ...a };
  for (const [key, theirs] of Object.entries(b)) {
    const ours = valueAt(a, key);
    if (!isJsonObject(ours) || !isJsonObject(theirs)) setKey(result, key, theirs);
    else if (isEmpty(ours) === isEmpty(theirs)) setKey(result, key, unionOfFields(ours, theirs));
    else setKey(result, key, { '.': {}, ...ours, ...theirs });
  }
  return result;
}

function isEmpty(fields: JsonObject): boolean {
  return Object.keys(fields).length === 0;
}
