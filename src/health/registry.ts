import { targetOf, type CustomCheck } from '../api/health-checks.js';
import type { Inventory, InventoryObject } from '../api/inventory.js';
import { groupKindOf, type KubeObject } from '../api/object.js';
import { sameEntry } from '../api/set.js';
import type { ObjectId } from '../inventory/objects.js';
import { isCustomResource } from '../inventory/stages.js';
import { stringAt } from '../lib/json.js';
import { shorten } from '../lib/text.js';
import { BUILT_IN_CHECKS, checkConditions, type HealthCheck, type HealthResult } from './checks.js';

const MAX_QUOTE = 200;

/** Finds the health check for a kind. An object whose kind has none is healthy once it exists. */
export class HealthRegistry {
  constructor(private readonly ofSet: readonly CustomCheck[] = []) {}

  has(object: InventoryObject, inventory: Inventory | undefined): boolean {
    return (this.customOf(object, inventory) ?? this.checkOf(object)) !== undefined;
  }

  /** The set's check, or else that of the object's add-on. In each, one for the kind goes before one for the group. */
  customOf(object: InventoryObject, inventory: Inventory | undefined): CustomCheck | undefined {
    const among = (checks: readonly CustomCheck[] = []): CustomCheck | undefined =>
      checks.find((check) => targetOf(check) === targetOf(object)) ??
      checks.find((check) => targetOf(check) === targetOf({ apiVersion: object.apiVersion }));
    return among(this.ofSet) ?? among(inventory?.entries.find((entry) => sameEntry(entry, object.entry))?.healthChecks);
  }

  /** By the built-in rule. Undefined if the object is healthy. A `sensitive` object's conditions are not quoted: they may repeat its values. */
  check(id: ObjectId & { sensitive?: boolean }, live: KubeObject): HealthResult | undefined {
    if (live.metadata.deletionTimestamp) return { why: 'it is being deleted' };
    return this.checkOf(id)?.(live, (condition) => {
      const message = id.sensitive ? undefined : stringAt(condition, 'message');
      return shorten(message ?? stringAt(condition, 'reason') ?? 'no reason is given', MAX_QUOTE);
    });
  }

  private checkOf(object: ObjectId): HealthCheck | undefined {
    return BUILT_IN_CHECKS[groupKindOf(object)] ?? (isCustomResource(object) ? checkConditions : undefined);
  }
}
