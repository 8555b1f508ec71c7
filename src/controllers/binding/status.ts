import type { BindingStatus, ResourceStatus } from '../../api/binding.js';
import type { HeldPrune } from '../../api/deletion-guard.js';
import { durationMs } from '../../api/duration.js';
import { count, firstFew, type Problem } from '../../api/reasons.js';
import type { Inventory } from '../../api/inventory.js';
import type { TurnStatus } from '../../api/rollout.js';
import { driftPolicyOf, entriesOf, healthTimeoutOf, sameEntry, type EntryId, type SetSpec } from '../../api/set.js';
import { installedObjects } from '../../inventory/changes.js';
import {
  conditionsOf,
  findCondition,
  NOT_PAUSED,
  pausedVerdicts,
  type ConditionStamp,
  type ConditionState,
} from '../../api/conditions.js';
import type { HealthResult } from '../../health/checks.js';

/** What stands between a set's dropped objects and their deletion. */
export interface PruneHold {
  reason: 'Pruning' | 'NothingRendered' | 'PruneHeld' | 'PruneFailed' | 'WaitingForApproval';
  message: string;
  /** With WaitingForApproval. */
  held?: Omit<HeldPrune, 'since'>;
  /** With NothingRendered: an input has become empty, which unlike a template that is switched off is hardly meant. */
  isMistake?: boolean;
}

/** What a pass saw in a cluster that answered. */
export interface Findings {
  spec: SetSpec;
  inventory: Inventory | undefined;
  /** Why the set is not applied in full. */
  problem?: Problem;
  /** Drift that is still there, object by object. */
  drift: string[];
  /** Why it is still there, if it should have been repaired. */
  unrepaired?: Problem;
  /** The objects that could not be checked for drift, each with the cause. */
  unchecked?: string[];
  /** Each opens with its object's identity. */
  ailments: HealthResult[];
  pruneHold?: PruneHold;
  /** It has all of a revision, but a newer one is being rolled out. */
  waiting?: Problem;
  /** The cluster is no longer selected, and its uninstall may not start yet. */
  retained?: Problem;
}

/** What a pass over one binding found. */
export type BindingReport = { turn?: TurnStatus } & (
  | { found: 'paused'; message: string }
  /** The cluster was not looked at, or did not answer. */
  | { found: 'nothing'; problem: Problem }
  | ({ found: 'record' } & Findings)
);

type Verdicts = Record<string, ConditionState | undefined>;

const UNCHANGED = { Healthy: undefined, Drifted: undefined, Pruned: undefined };

export function bindingStatusOf(
  previous: BindingStatus = {},
  report: BindingReport,
  moment: ConditionStamp,
): BindingStatus {
  const installed =
    report.found === 'record'
      ? {
          appliedRevision: report.inventory?.revision,
          resources: resourcesOf(report.inventory, entriesOf(report.spec)),
        }
      : { appliedRevision: previous.appliedRevision, resources: previous.resources };
  const conditions = conditionsOf(previous.conditions, verdictsOf(previous, report, moment), moment);
  const rollout = report.turn ?? (previous.rollout && { ticket: previous.rollout.ticket });
  const heldPrune = report.found === 'record' ? heldPruneOf(previous, report, moment) : previous.heldPrune;
  const { keep } = previous;
  return { observedGeneration: moment.generation, ...installed, rollout, heldPrune, keep, conditions };
}

/** The set was applied, and has not been seen to leave since. */
export function expectsInventory({ appliedRevision, conditions }: BindingStatus = {}): boolean {
  const reason = findCondition(conditions, 'Applied')?.reason;
  return appliedRevision !== undefined && reason !== 'Uninstalling' && reason !== 'SetNotFound';
}

function heldPruneOf(
  { heldPrune: before }: BindingStatus,
  { pruneHold }: Findings,
  { now }: ConditionStamp,
): HeldPrune | undefined {
  const held = pruneHold?.held;
  return held && { ...held, since: before?.digest === held.digest ? before.since : now };
}

/** When Progressing turns to Unhealthy, in milliseconds. The wait starts when health is lost, and with each upgrade. */
export function healthDeadline(
  previous: BindingStatus | undefined,
  { spec, inventory }: Findings,
  now: string,
): number {
  const before = findCondition(previous?.conditions, 'Healthy');
  const applied = (inventory?.entries ?? []).flatMap(({ lastAppliedTime }) => lastAppliedTime ?? []);
  const starts = [before?.status === 'False' ? before.lastTransitionTime : now, ...applied];
  return Math.max(...starts.map((time) => Date.parse(time))) + durationMs(healthTimeoutOf(spec));
}

function verdictsOf(previous: BindingStatus, report: BindingReport, moment: ConditionStamp): Verdicts {
  if (report.found === 'paused') {
    const { Paused, ...kept } = pausedVerdicts(previous.conditions, ['Ready', 'Applied'], report.message);
    return { ...kept, ...UNCHANGED, Paused };
  }
  if (report.found === 'nothing') {
    const { problem } = report;
    const wasApplied = (findCondition(previous.conditions, 'Applied')?.status ?? 'False') !== 'False';
    const Applied: ConditionState = { status: wasApplied ? 'Unknown' : 'False', ...problem };
    const Healthy: ConditionState = { status: 'Unknown', ...problem };
    // Drift that was seen has not gone by itself, but new drift may have come.
    const drifted = findCondition(previous.conditions, 'Drifted');
    const Drifted = drifted && drifted.status !== 'True' ? Healthy : undefined;
    return { Ready: failing(problem), Applied, ...UNCHANGED, Healthy, Drifted, Paused: NOT_PAUSED };
  }
  const { spec, inventory, problem, unrepaired, pruneHold, waiting, retained } = report;
  const Applied: ConditionState = problem
    ? failing(problem)
    : { status: 'True', reason: 'Applied', message: summary(inventory) };
  const Healthy = healthVerdict(previous, report, moment);
  const pruneFailure = pruneHold?.reason === 'PruneFailed' || pruneHold?.isMistake ? pruneHold : undefined;
  const obstacle = retained ?? problem ?? unrepaired ?? (Healthy.status === 'False' ? Healthy : pruneFailure);
  const doubt = Healthy.status === 'Unknown' ? Healthy : uncheckedVerdict(report.unchecked);
  return {
    Ready: obstacle ? failing(obstacle) : (doubt ?? (waiting ? failing(waiting) : Applied)),
    Applied,
    Healthy,
    ...(driftPolicyOf(spec) !== 'Ignore' && { Drifted: driftVerdict(report) }),
    ...(spec.prune && { Pruned: pruneHold ? failing(pruneHold) : { status: 'True', reason: 'Pruned', message: '' } }),
    Paused: NOT_PAUSED,
  };
}

function healthVerdict(previous: BindingStatus, findings: Findings, { now }: ConditionStamp): ConditionState {
  const { inventory, problem } = findings;
  const ailments = findings.ailments.filter(({ unknown }) => !unknown);
  if (ailments.length === 0) {
    if (problem && installedObjects(inventory).length === 0) return { status: 'Unknown', ...problem };
    return (
      uncheckedVerdict(findings.ailments.map(({ why }) => why)) ?? { status: 'True', reason: 'Healthy', message: '' }
    );
  }
  const final = ailments.filter((ailment) => ailment.final);
  const given = final.length > 0 || Date.parse(now) >= healthDeadline(previous, findings, now);
  const message = firstFew([...final, ...ailments.filter((ailment) => !ailment.final)].map(({ why }) => why));
  return failing({ reason: given ? 'Unhealthy' : 'Progressing', message });
}

function uncheckedVerdict(causes: readonly string[] = []): ConditionState | undefined {
  return causes.length > 0 ? { status: 'Unknown', reason: 'CheckFailed', message: firstFew(causes) } : undefined;
}

function driftVerdict({ drift, unchecked }: Findings): ConditionState {
  if (drift.length === 0) return uncheckedVerdict(unchecked) ?? { status: 'False', reason: 'NoDrift', message: '' };
  return { status: 'True', reason: 'Drifted', message: firstFew(drift) };
}

function failing({ reason, message }: Pick<ConditionState, 'reason' | 'message'>): ConditionState {
  return { status: 'False', reason, message };
}

function summary(inventory: Inventory | undefined): string {
  const objects = inventory?.objects.filter(({ dropped }) => !dropped) ?? [];
  if (objects.length === 0 && inventory?.entries.some(({ fromCore }) => fromCore))
    return 'Applied by the core controller';
  if (objects.length === 0) return 'The set renders no objects for this cluster';
  const foreign = inventory?.strategy === 'ApplyOnce' ? objects.filter((object) => object.foreign).length : 0;
  const applied = `Applied ${count(objects.length - foreign, 'object')} at revision ${inventory?.revision}`;
  return foreign === 0 ? applied : `${applied}, and left ${foreign} alone that existed already`;
}

function resourcesOf(inventory: Inventory | undefined, entries: EntryId[]): ResourceStatus[] {
  return entries.map(({ kind, name }) => {
    const {
      applied = false,
      version,
      lastAppliedTime,
    } = inventory?.entries.find((known) => sameEntry(known, { kind, name })) ?? {};
    return { kind, name, version, applied, lastAppliedTime };
  });
}
