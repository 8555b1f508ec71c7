import { checkedGroupKind, type CustomCheck } from '../api/health-checks.js';
import type { Inventory, InventoryObject } from '../api/inventory.js';
import { groupKindOf, type KubeObject } from '../api/object.js';
import { sameEntry } from '../api/set.js';
import type { ObjectId } from '../inventory/objects.js';
import { isCustomResource } from '../inventory/stages.js';
import { stringAt } from '../lib/json.js';
import { shorten } from '../lib/text.js';
import { CALICO_CHECKS } from './calico.js';
import { BUILT_IN_CHECKS, checkConditions, type HealthCheck, type HealthResult } from './checks.js';

const MAX_QUOTE = 200;

/** Finds the health check for a kind. An object whose kind has none is healthy once it exists. */
export class HealthRegistry {
  constructor(private readonly setChecks: readonly CustomCheck[] = []) {}

  has(object: InventoryObject, inventory: Inventory | undefined): boolean {
    return (this.customOf(object, inventory) ?? this.findBuiltIn(object)) !== undefined;
  }

  /** The object's custom check: the set's, or else that of the object's add-on. */
  customOf(object: InventoryObject, inventory: Inventory | undefined): CustomCheck | undefined {
    const setCheck = findCustomCheck(this.setChecks, object);
    if (setCheck) return setCheck;
    const addon = inventory?.entries.find((entry) => sameEntry(entry, object.entry));
    return findCustomCheck(addon?.healthChecks ?? [], object);
  }

  /**
   * Checks an object by the built-in rule, and returns undefined if it is healthy. A `sensitive` object's conditions
   * are not quoted, since they may repeat its values.
   */
  check(id: ObjectId & { sensitive?: boolean }, live: KubeObject): HealthResult | undefined {
    if (live.metadata.deletionTimestamp) return { why: 'it is being deleted' };
    return this.findBuiltIn(id)?.(live, (condition) => {
      const message = id.sensitive ? undefined : stringAt(condition, 'message');
      return shorten(message ?? stringAt(condition, 'reason') ?? 'no reason is given', MAX_QUOTE);
    });
  }

  private findBuiltIn(object: ObjectId): HealthCheck | undefined {
    const kind = groupKindOf(object);
    return BUILT_IN_CHECKS[kind] ?? CALICO_CHECKS[kind] ?? (isCustomResource(object) ? checkConditions : undefined);
  }
}

/** A check for the object's kind takes precedence over a check for its whole group. */
function findCustomCheck(checks: readonly CustomCheck[], object: InventoryObject): CustomCheck | undefined {
  const forKind = checks.find((check) => checkedGroupKind(check) === checkedGroupKind(object));
  return (
    forKind ?? checks.find((check) => checkedGroupKind(check) === checkedGroupKind({ apiVersion: object.apiVersion }))
  );
}
