// Limits a comparison to the fields that a set specifies, so that what admission or a platform adds is no drift.
import { groupKindOf, type KubeObject } from '../../api/object.js';
import { appliedEntries, displacedManagers } from '../../kube/managed-fields.js';
import {
  differences,
  isJsonObject,
  ownValueAt,
  parseJson,
  sameJson,
  valueAt,
  type Json,
  type JsonObject,
} from '../../lib/json.js';

/** A value that has one owner as a whole, and the field manager of a platform that adds to it. */
interface Extension {
  value: RegExp;
  manager: RegExp;
}

/** AKS keeps webhooks away from its own namespaces. */
const AKS_SELECTORS = { value: /^\/webhooks\/\d+\/(namespace|object)Selector/, manager: /^admissions?enforcer/ };

/**
 * By `group/Kind`. Any other addition to such a value changes what the set has specified: a further term can switch a
 * webhook off, as a further argument or rule can open a container or a role.
 */
const EXTENDED_BY_PLATFORMS: Record<string, Extension> = {
  'admissionregistration.k8s.io/MutatingWebhookConfiguration': AKS_SELECTORS,
  'admissionregistration.k8s.io/ValidatingWebhookConfiguration': AKS_SELECTORS,
  '/ServiceAccount': { value: /^\/imagePullSecrets/, manager: /^openshift/ },
};

/**
 * Pointers to the fields of `manager` in which a live object differs from `repaired`, the dry run of the set's content.
 * A list's items are counted as in the source. Undefined if the server does not track who owns the fields.
 */
export function differingOwnFields(live: KubeObject, repaired: KubeObject, manager: string): string[] | undefined {
  const specified = fieldsOf(repaired, manager);
  if (!specified) return undefined;
  const stillOwned = fieldsOf(live, manager);
  const actual = extract(live as unknown as Json, specified, stillOwned);
  const wanted = extract(repaired as unknown as Json, specified, stillOwned);
  const pointers = differences(actual, wanted);

  const extension = EXTENDED_BY_PLATFORMS[groupKindOf(repaired)];
  const editors = displacedManagers(live.metadata, repaired.metadata, manager);
  if (!extension || !editors.some((editor) => extension.manager.test(editor))) return pointers;
  return pointers.filter((pointer) => {
    const [whole] = extension.value.exec(pointer) ?? [];
    return whole === undefined || !includesAll(ownValueAt(actual, whole), ownValueAt(wanted, whole));
  });
}

function fieldsOf({ metadata }: KubeObject, manager: string): JsonObject | undefined {
  return appliedEntries(metadata).find((entry) => entry.manager === manager)?.fieldsV1;
}

/**
 * The part of a value that `fields` covers. Both that and `stillOwned` are in the format of `managedFields`.
 *
 * Whoever edits a list or a map that is owned as a whole takes it from the set, and admission does not. So while the set
 * still owns such a value, whatever else is in it comes from admission, and the value is left out.
 */
function extract(value: Json, fields: JsonObject, stillOwned: Json | undefined): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (Object.keys(fields).length === 0) return stillOwned === undefined ? value : {};
  return Array.isArray(value) ? extractItems(value, fields, stillOwned) : extractKeys(value, fields, stillOwned);
}

function extractKeys(object: JsonObject, fields: JsonObject, stillOwned: Json | undefined): JsonObject {
  const owned: [string, Json][] = [];
  for (const [key, value] of Object.entries(object)) {
    const below = valueAt(fields, `f:${key}`);
    if (isJsonObject(below)) owned.push([key, extract(value, below, valueAt(stillOwned, `f:${key}`))]);
  }
  return Object.fromEntries(owned);
}

function extractItems(items: Json[], fields: JsonObject, stillOwned: Json | undefined): Json[] {
  const selectors = Object.keys(fields).map((name) => ({ name, identity: parseJson(name.slice(2)) as Json }));
  const owned: Json[] = [];
  for (const item of items) {
    // `k:` is followed by an item's key fields, and `v:` by its value.
    const { name } = selectors.find(({ identity }) => identity !== undefined && includesAll(item, identity)) ?? {};
    if (name !== undefined) owned.push(extract(item, fields[name] as JsonObject, valueAt(stillOwned, name)));
  }
  return owned;
}

/** Whether `whole` has every key and every item of `part`. */
function includesAll(whole: Json | undefined, part: Json | undefined): boolean {
  if (Array.isArray(part))
    return part.every((item) => Array.isArray(whole) && whole.some((other) => sameJson(other, item)));
  if (!isJsonObject(part)) return sameJson(whole, part);
  return Object.entries(part).every(([key, value]) => includesAll(valueAt(whole, key), value));
}
