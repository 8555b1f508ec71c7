import { stringAt } from '../api/json.js';
import { groupKindOf, type KubeObject } from '../api/object.js';
import { shorten } from '../api/reasons.js';
import type { ObjectId } from '../inventory/objects.js';
import { isCustomResource } from '../inventory/stages.js';
import { BUILT_IN_CHECKS, checkConditions, type HealthCheck, type HealthResult } from './checks.js';

const MAX_QUOTE = 200;

/** Finds the health check for a kind. An object whose kind has none is healthy once it exists. */
export class HealthRegistry {
  /** `custom` is by `group/Kind`, and goes before the built-in checks. */
  constructor(private readonly custom: Readonly<Record<string, HealthCheck>> = {}) {}

  has(object: ObjectId): boolean {
    return this.checkOf(object) !== undefined;
  }

  /** Undefined if the object is healthy. A `sensitive` object's conditions are not quoted: they may repeat its values. */
  check(id: ObjectId & { sensitive?: boolean }, live: KubeObject): HealthResult | undefined {
    if (live.metadata.deletionTimestamp) return { why: 'it is being deleted' };
    return this.checkOf(id)?.(live, (condition) => {
      const message = id.sensitive ? undefined : stringAt(condition, 'message');
      return shorten(message ?? stringAt(condition, 'reason') ?? 'no reason is given', MAX_QUOTE);
    });
  }

  private checkOf(object: ObjectId): HealthCheck | undefined {
    const key = groupKindOf(object);
    return this.custom[key] ?? BUILT_IN_CHECKS[key] ?? (isCustomResource(object) ? checkConditions : undefined);
  }
}
