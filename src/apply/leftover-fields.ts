import { isJsonObject, valueAt, type Json } from '../api/json.js';
import { isOutfitterManager } from '../api/names.js';
import type { ManagedFields } from '../api/object.js';

/** The API server's words for two fields that exclude each other. */
const EXCLUSIVE =
  /more than (1|one)|only (1|one)|(exactly|at most) one|mutually exclusive|may not be (specified|set|used)|cannot be (specified|set|used)|duplicate value|must be unique/i;

/** What to do if a refusal may come from fields that another tool has left beside the set's. */
export function leftoverAdvice(
  causes: readonly { field?: string; message?: string }[],
  managedFields: readonly ManagedFields[] = [],
): string | undefined {
  const parents = causes
    .filter(({ field, message = '' }) => field && EXCLUSIVE.test(message))
    .map(({ field = '' }) => field.replaceAll('[', '.[').split('.').slice(0, -1));
  const owners = managedFields.filter(
    ({ manager, subresource, fieldsV1 }) =>
      !subresource && !isOutfitterManager(manager) && parents.some((steps) => ownsBelow(fieldsV1, steps)),
  );
  const managers = [...new Set(owners.flatMap(({ manager }) => manager ?? []))].sort().join(', ');
  if (!managers) return undefined;
  return `Fields there were set by ${managers}, and stay. To have the set replace them, give it takeOverFrom: [${managers}]`;
}

/** A refusal gives a list's item by its index, and `fieldsV1` by its key, so any item counts. */
function ownsBelow(fields: Json | undefined, [step, ...rest]: string[]): boolean {
  if (!isJsonObject(fields)) return false;
  if (step === undefined) return true;
  const next = step.startsWith('[') ? Object.values(fields) : [valueAt(fields, `f:${step}`)];
  return next.some((child) => ownsBelow(child, rest));
}
