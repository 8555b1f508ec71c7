// The conditions UpgradeHold and TeardownHold, in which a binding says what protection its cluster has.
import type { Binding, BindingStatus } from '../api/binding.js';
import {
  buildConditions,
  findCondition,
  warning,
  type ConditionStamp,
  type ConditionState,
  type Event,
} from '../api/conditions.js';
import type { Condition } from '../api/fields.js';
import { findHoldConditions, HOLD_CONDITIONS, wantedHoldConditions, type HoldCondition } from '../api/lifecycle.js';
import { Annotation } from '../api/names.js';
import type { BoundSet } from '../fleet/fleet-index.js';
import { whyPaused } from '../fleet/pauses.js';
import { sameJson } from '../lib/json.js';
import type { ReconcileResult } from '../runtime/reconcile.js';

/** What a kind of hold reports on the bindings of the sets that ask for it, and when it is to be reconciled again. */
export interface HoldOutcome extends ReconcileResult {
  /** Without a condition, the bindings' conditions stay as they are. */
  condition?: ConditionState;
}

/** What the holds on one Cluster have to report. */
export interface HoldReport {
  /** The sets with `lifecycle` on the Cluster. The binding of any other set loses its hold conditions. */
  sets: BoundSet[];
  conditions: Partial<Record<HoldCondition, ConditionState>>;
}

export const HOLDS_SKIPPED: ConditionState = {
  status: 'False',
  reason: 'Skipped',
  message: `The Cluster has the annotation ${Annotation.skipHolds}`,
};

/** With these states, `buildConditions` leaves the hold conditions as the lifecycle controller wrote them. */
export const UNCHANGED_HOLDS = Object.fromEntries(HOLD_CONDITIONS.map((type) => [type, undefined]));

/**
 * A binding's whole list of conditions with the report in it, and the Event for that. Undefined if nothing is to be
 * written.
 */
export function updateHoldConditions(
  binding: Binding,
  report: HoldReport,
  stamp: ConditionStamp,
): { conditions: Condition[]; event?: Event } | undefined {
  const existing = binding.status?.conditions;
  // The binding's own first report comes first. It wakes the lifecycle controller again.
  if (!existing) return undefined;
  const before = findHoldConditions(existing);
  const after = buildConditions(before, statesForBinding(binding, report), stamp);
  if (sameJson(before, after)) return undefined;
  const newlyLacking = after.find(
    ({ type, reason }) => reason === 'MissingRights' && findCondition(before, type)?.reason !== reason,
  );
  return {
    conditions: [...existing.filter((condition) => !before.includes(condition)), ...after],
    event: newlyLacking && warning(newlyLacking.reason, newlyLacking.message),
  };
}

function statesForBinding({ metadata }: Binding, report: HoldReport): Record<string, ConditionState | undefined> {
  const holder = report.sets.find(({ binding }) => binding?.metadata.uid === metadata.uid);
  if (!holder) return {};
  const stateFor = (type: HoldCondition): ConditionState | undefined => {
    const pause = type === 'TeardownHold' ? whyPaused(holder) : undefined;
    return pause ? { status: 'False', reason: 'Paused', message: pause } : report.conditions[type];
  };
  return Object.fromEntries(wantedHoldConditions(holder.set.spec.lifecycle).map((type) => [type, stateFor(type)]));
}

/** Whether two statuses are the same once their hold conditions are left out. */
export function differOnlyInHolds(a: BindingStatus | undefined, b: BindingStatus | undefined): boolean {
  return sameJson(withoutHolds(a), withoutHolds(b));
}

function withoutHolds(status: BindingStatus | undefined): BindingStatus {
  const conditions = status?.conditions?.filter(({ type }) => !HOLD_CONDITIONS.some((hold) => hold === type));
  return { ...status, conditions: conditions ?? [] };
}
