// A default that the API server has filled in belongs to no manager, so an apply never removes it. It then clashes with
// a field that excludes it, as `strategy.rollingUpdate` does with `type: Recreate`. `kubectl apply` drops such fields.
import type { KubeObject, ManagedFields } from '../../api/object.js';
import type { ApiError } from '../../kube/errors.js';
import { appliedEntries, unionOfFields } from '../../kube/managed-fields.js';
import { isJsonObject, parseJson, valueAt, type Json, type JsonObject } from '../../lib/json.js';
import type { ApplyContext } from '../../workload/context.js';
import { exclusiveFields } from '../../workload/refusals.js';
import { withReplacementsClaimed } from './replaced-fields.js';

/**
 * Gives the set the defaults that a refusal is about, so that its next apply removes them. A repair also gets what an
 * edit has put in place of the set's fields. Resolves to whether there were any.
 */
export async function claimClashingFields(
  { connection, policy }: ApplyContext,
  path: string,
  { causes }: ApiError,
  isRepair: boolean,
): Promise<boolean> {
  if (exclusiveFields(causes).length === 0 && !isRepair) return false;
  const live = await connection.client.get<KubeObject>(path);
  if (!live) return false;
  const replacements = isRepair ? withReplacementsClaimed(live, policy.manager, causes) : undefined;
  const managedFields = replacements ?? withDefaultsClaimed(live, policy.manager, causes);
  if (!managedFields) return false;
  await connection.client.patchIfUnchanged(path, live, { metadata: { managedFields } }, { metadata: 'object' });
  return true;
}

/** The object's `managedFields` with the clashing defaults given to `manager`. Returns undefined if that would change nothing. */
export function withDefaultsClaimed(
  live: KubeObject,
  manager: string,
  causes: ApiError['causes'],
): ManagedFields[] | undefined {
  const { managedFields = [] } = live.metadata;
  const ours = appliedEntries(live.metadata).find((entry) => entry.manager === manager);
  if (!ours) return undefined;

  const isOwned = (field: string[]): boolean =>
    managedFields.some(({ fieldsV1 }) => valueAt(fieldsV1, ...field) !== undefined);
  const unowned = exclusiveFields(causes)
    .map(suspectedDefault)
    .flatMap((steps) => fieldsAt(live as unknown as Json, ours.fieldsV1, steps))
    .filter((field) => !isOwned(field));
  if (unowned.length === 0) return undefined;

  const fieldsV1 = unowned.map(asFieldSet).reduce(unionOfFields, ours.fieldsV1 ?? {});
  return managedFields.map((entry) => (entry === ours ? { ...ours, fieldsV1 } : entry));
}

/**
 * The default behind a refused field. A volume with no source is given `emptyDir`, and the refusal may name the other
 * source.
 */
function suspectedDefault(steps: string[]): string[] {
  return steps.at(-3) === 'volumes' ? steps.with(-1, 'emptyDir') : steps;
}

/** Turns the path `[a, b]` into `{ a: { b: {} } }`. */
function asFieldSet(field: string[]): JsonObject {
  return field.reduceRight<JsonObject>((inner, step) => ({ [step]: inner }), {});
}

/**
 * Translates a refusal's path into the paths that `fieldsV1` has for what is live there. A refusal names a list's item
 * by its index and `fieldsV1` by its key, so every item that the set has in the list counts.
 */
function fieldsAt(live: Json | undefined, ours: Json | undefined, [step, ...rest]: string[]): string[][] {
  if (live === undefined) return [];
  if (step === undefined) return [[]];
  const below = (key: string, value: Json | undefined): string[][] =>
    fieldsAt(value, valueAt(ours, key), rest).map((field) => [key, ...field]);
  if (!Array.isArray(live)) return below(`f:${step}`, valueAt(live, step));
  const ourKeys = isJsonObject(ours) ? Object.keys(ours) : [];
  return ourKeys.flatMap((key) => below(key, findItem(live, key)));
}

/** The item of a list that a key of `fieldsV1` names, such as `k:{"name":"data"}`. */
function findItem(list: Json[], key: string): Json | undefined {
  if (!key.startsWith('k:')) return undefined;
  const identity = Object.entries(parseJson(key.slice(2)) ?? {});
  return list.find((item) => identity.every(([name, value]) => valueAt(item, name) === value));
}
