// An edit can put something in place of a set's field, as `exec` for a probe's `httpGet`, or port 81 for port 80. An
// apply brings the set's field back beside it, which the API server refuses. So a repair takes the other field too.
import { isOutfitterManager } from '../../api/names.js';
import type { KubeObject, ManagedFields } from '../../api/object.js';
import type { ApiError } from '../../kube/errors.js';
import { appliedEntries, unionOfFields } from '../../kube/managed-fields.js';
import { isJsonObject, valueAt, type Json, type JsonObject } from '../../lib/json.js';
import { exclusiveFields } from '../../workload/refusals.js';

/** Which items of the innermost list are looked at: those that the set has a part of, or those that it has not. */
type Items = 'own' | 'foreign';

/** Two ports of a Service clash by both needing a name. */
const LACKS_NAME = /^spec\.ports\[\d+\]\.name$/;

/**
 * The object's `managedFields` with the fields of others that a refusal is about given to `manager`, so that its next
 * apply removes them. Undefined if there are none.
 */
export function withReplacementsClaimed(
  { metadata }: KubeObject,
  manager: string,
  causes: ApiError['causes'],
): ManagedFields[] | undefined {
  const ours = appliedEntries(metadata).find((entry) => entry.manager === manager);
  if (!ours) return undefined;
  const unnamedPorts = causes
    .filter(({ field = '' }) => LACKS_NAME.test(field))
    .map(() => ['spec', 'ports', '[0]', 'name']);
  // The parent of a field such as `spec.type` would be all that others have set.
  const parents = [...exclusiveFields(causes), ...unnamedPorts]
    .map((steps) => steps.slice(0, -1))
    .filter((steps) => steps.length > 1);
  // An item that someone has added is removed only if nothing inside the set's own items explains the refusal.
  const entries = metadata.managedFields ?? [];
  return claim(entries, ours, parents, 'own') ?? claim(entries, ours, parents, 'foreign');
}

function claim(
  entries: ManagedFields[],
  ours: ManagedFields,
  parents: string[][],
  items: Items,
): ManagedFields[] | undefined {
  let claimed: JsonObject | undefined;
  const remaining = entries.map((entry) => {
    if (entry.subresource || isOutfitterManager(entry.manager)) return entry;
    let fields = entry.fieldsV1 ?? {};
    for (const steps of parents) {
      const { taken, left } = split(fields, ours.fieldsV1, steps, items);
      if (taken) claimed = unionOfFields(claimed ?? {}, taken);
      fields = left ?? {};
    }
    return { ...entry, fieldsV1: fields };
  });
  if (!claimed) return undefined;
  const fieldsV1 = unionOfFields(ours.fieldsV1 ?? {}, claimed);
  return remaining.map((entry) => (entry === ours ? { ...ours, fieldsV1 } : entry));
}

/** Splits a manager's fields into those at or below a refusal's path, and the rest. A part with no field is undefined. */
function split(
  theirs: JsonObject,
  ours: Json | undefined,
  [step, ...rest]: string[],
  items: Items,
): { taken?: JsonObject; left?: JsonObject } {
  if (step === undefined) return { taken: theirs };
  const taken: [string, Json][] = [];
  const left: [string, Json][] = [];
  for (const [key, below] of Object.entries(theirs)) {
    const isOwn = valueAt(ours, key) !== undefined;
    // A refusal gives an item by its index in the merged list, so any item may be meant.
    const isItem = key.startsWith('k:') && isOwn === (rest.length > 0 || items === 'own');
    const isOnPath = step.startsWith('[') ? isItem : key === `f:${step}`;
    const parts = isOnPath && isJsonObject(below) ? split(below, valueAt(ours, key), rest, items) : {};
    if (parts.taken) taken.push([key, parts.taken]);
    const stays = parts.taken ? parts.left : below;
    if (stays !== undefined) left.push([key, stays]);
  }
  const unlessEmpty = (fields: [string, Json][]): JsonObject | undefined =>
    fields.length > 0 ? Object.fromEntries(fields) : undefined;
  return { taken: unlessEmpty(taken), left: unlessEmpty(left) };
}
