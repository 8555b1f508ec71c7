// A default that the API server has filled in belongs to no manager, so an apply never removes it. It then clashes with
// a field that excludes it, as `strategy.rollingUpdate` does with `type: Recreate`. `kubectl apply` drops such fields.
import type { KubeObject, ManagedFields } from '../../api/object.js';
import { ApiError } from '../../kube/errors.js';
import { appliedEntries, unionOfFields } from '../../kube/managed-fields.js';
import { isJsonObject, parseJson, valueAt, type Json, type JsonObject } from '../../lib/json.js';
import type { ApplyContext } from '../../workload/context.js';
import { exclusiveFields } from '../../workload/refusals.js';

/** Gives the set the defaults that a refusal is about, so that its next apply removes them. False if there are none. */
export async function claimDefaults(
  { connection, policy }: ApplyContext,
  path: string,
  error: ApiError,
): Promise<boolean> {
  const live = exclusiveFields(error.causes).length > 0 ? await connection.client.get<KubeObject>(path) : undefined;
  const managedFields = live && withDefaultsClaimed(live, policy.manager, error.causes);
  if (managedFields)
    await connection.client.patchIfUnchanged(path, live, { metadata: { managedFields } }, { metadata: 'object' });
  return managedFields !== undefined;
}

/** The object's `managedFields` after `claimDefaults`. Undefined if it would change nothing. */
export function withDefaultsClaimed(
  live: KubeObject,
  manager: string,
  causes: ApiError['causes'],
): ManagedFields[] | undefined {
  const { managedFields = [] } = live.metadata;
  const ours = appliedEntries(live.metadata).find((entry) => entry.manager === manager);
  const isOwned = (field: string[]): boolean =>
    managedFields.some(({ fieldsV1 }) => valueAt(fieldsV1, ...field) !== undefined);
  // A volume with no source is given `emptyDir`, and the refusal may name the other source.
  const refused = exclusiveFields(causes).flatMap((steps) =>
    steps.at(-3) === 'volumes' ? [steps.with(-1, 'emptyDir')] : [steps],
  );
  const unowned = refused
    .flatMap((steps) => fieldsAt(live as unknown as Json, ours?.fieldsV1, steps))
    .filter((field) => !isOwned(field));
  if (!ours || unowned.length === 0) return undefined;
  const claims = unowned.map((field) => field.reduceRight<JsonObject>((inner, step) => ({ [step]: inner }), {}));
  const fieldsV1 = claims.reduce(unionOfFields, ours.fieldsV1 ?? {});
  return managedFields.map((entry) => (entry === ours ? { ...ours, fieldsV1 } : entry));
}

/** The paths in `fieldsV1` of what is live at a refusal's path. That has a list's item by index, so each of the set's counts. */
function fieldsAt(live: Json | undefined, ours: Json | undefined, [step, ...rest]: string[]): string[][] {
  if (live === undefined || step === undefined) return live === undefined ? [] : [[]];
  const below = (key: string, value: Json | undefined): string[][] =>
    fieldsAt(value, valueAt(ours, key), rest).map((field) => [key, ...field]);
  if (!Array.isArray(live)) return below(`f:${step}`, valueAt(live, step));
  return Object.keys(isJsonObject(ours) ? ours : {}).flatMap((key) => {
    const identity = key.startsWith('k:') ? Object.entries(parseJson(key.slice(2)) ?? {}) : undefined;
    return below(
      key,
      identity && live.find((item) => identity.every(([name, value]) => valueAt(item, name) === value)),
    );
  });
}
