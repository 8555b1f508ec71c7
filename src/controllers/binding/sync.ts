import { installationOf, type Binding } from '../../api/binding.js';
import { findCondition, timestamp } from '../../api/conditions.js';
import { keyOf } from '../../api/object.js';
import { count, firstFew, isProblem, type Problem } from '../../api/reasons.js';
import { driftPolicyOf, strategyOf, targetNamespaceOf, type SetSpec } from '../../api/set.js';
import type { ApplyContext } from '../../apply/context.js';
import { LastApplied } from '../../apply/drift/last-applied.js';
import { tendDrift } from '../../apply/drift/repair.js';
import { checkHealth } from '../../apply/health-check.js';
import type { Sight } from '../../apply/managed-watch.js';
import { resolveScope } from '../../apply/resolve-scope.js';
import { install, type InstallResult } from '../../engine/apply.js';
import type { ClusterRenderer } from '../../engine/cluster-renderer.js';
import { prune } from '../../engine/prune.js';
import { importsFor, withImports } from '../../fleet/adoption.js';
import type { Pair } from '../../fleet/fleet-index.js';
import { hasHealth } from '../../health/checks.js';
import { installedObjects, wantedBy } from '../../inventory/changes.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import { missingInventory } from '../../inventory/owner.js';
import { RecordOvertaken } from '../../inventory/store.js';
import type { Rendered } from '../../render/job.js';
import { hideValues } from '../../render/redact.js';
import { asOf, type Assignment, type Assignments } from '../../rollout/assignments.js';
import { jitter } from '../../runtime/backoff.js';
import type { Result } from '../../runtime/reconcile.js';
import { namesOfEmpty } from '../../sources/empty-inputs.js';
import type { DependsOn } from './depends-on.js';
import { clusterFault, type BindingScope } from './scope.js';
import { expectsInventory, healthDeadline, type BindingReport, type Findings } from './status.js';
import { termsOf, type Visits } from './targets.js';

export interface Delivered {
  /** Absent if another pass is sure to follow, and this one has nothing to say. */
  report?: BindingReport;
  /** The cluster has all that its strategy will bring it of the set as it is now. */
  isCurrent?: boolean;
  outcome: Result;
}

type Applied = InstallResult & { objects: PlacedObject[] };

/** A large fleet is rechecked less often, so that it costs no more than five passes a second. */
const RESYNC_MS = 10 * 60_000;
const RESYNC_MS_PER_BINDING = 200;
const POLL_MS = 30_000;
const REFUSED_MAX_MS = 2 * 60_000;
const AWAITING_MAX_MS = 5000;

/** A rollout changes an object's status in bursts, so its events are gathered for this long. */
const GATHER_MS = 50;

/** Sets that change a shared object alike do so a moment apart. That is no conflict to report. */
const CONFLICT_GRACE_MS = 1000;

/** One pass of one set over one connected cluster: render, write, repair, prune, and look at health. */
export class Delivery {
  private readonly written = new LastApplied();

  constructor(
    private readonly bindings: { size: number },
    private readonly visits: Visits,
    private readonly renderer: ClusterRenderer,
    private readonly assignments: Assignments,
    private readonly dependsOn: DependsOn,
  ) {}

  /** `report` writes the binding's status in the middle of the pass. */
  async deliver(errand: BindingScope, report: (early: BindingReport) => Promise<Binding>): Promise<Delivered> {
    try {
      const visit = await this.visits.open(errand, errand.binding);
      if (isProblem(visit)) return interrupted(visit, errand);
      const assignment = await this.assignments.of({ ...errand, inventory: visit.store.inventory });
      if (!assignment) return { outcome: {} };
      const set = asOf(errand.set, assignment);
      const binding = await takeTurn(errand, visit, assignment, report);
      return await this.tend({ ...errand, set, binding }, { ...visit, ...termsOf(set.spec) }, assignment);
    } catch (error) {
      if (error instanceof RecordOvertaken) return { outcome: { maxBackoff: AWAITING_MAX_MS } };
      return interrupted(clusterFault(error, errand.connection), errand);
    }
  }

  /** The set has left the cluster. */
  forget({ set, cluster }: Pair): void {
    this.written.forget(set, cluster);
  }

  private async tend(errand: BindingScope, visit: ApplyContext, assignment: Assignment): Promise<Delivered> {
    const { spec } = errand.set;
    const { retained } = errand;
    if (!visit.store.inventory && expectsInventory(errand.binding.status))
      visit.notify({ type: 'Warning', reason: 'RecordMissing', message: missingInventory(errand.cluster) });
    const imports = importsFor(errand.set, errand.cluster, errand.binding);
    if (imports.length > 0) await visit.store.save(withImports(visit.store.inventory, visit.set, spec, imports));
    const { frozen, waiting, turn, returning } = assignment;
    const { inventory } = visit.store;
    const { result, revision, secrets, empty } = await this.renderer.render({ ...errand, inventory, frozen });
    if (!result) return { outcome: {} };
    const isUpgrade = inventory?.revision !== undefined && inventory.revision !== revision;
    const emptyInputs = namesOfEmpty(empty);
    const hold = async (): Promise<Problem | undefined> =>
      returning ? undefined : this.dependsOn.hold(errand, isUpgrade);
    const applied = isProblem(result)
      ? unapplied(result)
      : await apply(errand, visit, { ...result, revision, emptyInputs }, hold);
    const sight = await watchInstalled(visit, spec);
    const drift = await tendDrift(
      visit,
      driftPolicyOf(spec),
      sight,
      this.written.lookup(visit.set, errand.pair.cluster, applied.objects),
    );
    const pruneHold = retained ? undefined : await prune(errand, visit, { ...applied, emptyInputs });
    const ailments = await checkHealth(visit, sight);
    const seen = {
      spec,
      inventory: visit.store.inventory,
      problem: applied.problem,
      ...drift,
      ailments,
      pruneHold,
      waiting,
      retained,
    };
    const findings = withoutSecrets(seen, secrets);
    announce(errand, visit, applied, findings);
    const resyncMs = Math.max(RESYNC_MS, this.bindings.size * RESYNC_MS_PER_BINDING);
    const untilUnhealthy = healthDeadline(errand.binding.status, findings, timestamp(new Date())) - Date.now();
    if (ailments.length > 0 && untilUnhealthy > -1000) visit.wakeIn(Math.max(untilUnhealthy, 0) + GATHER_MS);
    return {
      report: isFreshConflict(errand, visit, applied.problem)
        ? undefined
        : { found: 'record', ...findings, turn: turn && { ticket: turn.ticket, awaiting: isAwaiting(applied) } },
      isCurrent: !applied.problem && !assignment.behind && !retained && !hasLeftToPrune(spec, findings),
      outcome: retryFor(findings, applied) ?? { resyncAfter: jitter(sight.whole ? resyncMs : POLL_MS) },
    };
  }
}

/** A turn is reported before anything is written, so that a cluster which is lost over it counts as failed. */
async function takeTurn(
  { binding }: BindingScope,
  visit: ApplyContext,
  { turn }: Assignment,
  report: (early: BindingReport) => Promise<Binding>,
): Promise<Binding> {
  const reported = binding.status?.rollout?.ticket ?? 0;
  if (!turn || reported === turn.ticket) return binding;
  visit.memory.health.clear();
  if (reported >= turn.first) return binding;
  const problem: Problem = { reason: 'Progressing', message: 'Its turn in the rollout has come' };
  return report({ found: 'nothing', problem, turn: { ticket: turn.first } });
}

async function apply(
  { pair, set: { spec }, binding, retained }: BindingScope,
  visit: ApplyContext,
  rendered: Rendered & { revision: string; emptyInputs: string[] },
  hold: () => Promise<Problem | undefined>,
): Promise<Applied> {
  const objects = await resolveScope(visit.connection, rendered.objects, targetNamespaceOf(spec));
  if (!Array.isArray(objects)) return unapplied(objects);
  if (retained) return { written: 0, objects };
  const wanted = { ...pair, ...rendered, ...wantedBy(spec), installation: installationOf(binding), objects };
  return { ...(await install(visit, wanted, hold)), objects };
}

function hasLeftToPrune(spec: SetSpec, { pruneHold }: Findings): boolean {
  return strategyOf(spec) === 'Reconcile' && pruneHold !== undefined;
}

function isAwaiting({ awaitsOthers, problem }: Applied): true | undefined {
  return (awaitsOthers && problem?.reason === 'ApplyFailed') || undefined;
}

function unapplied(problem: Problem): Applied {
  return { written: 0, problem, objects: [] };
}

/** The watch outlasts the pass, so it is given no hold on the visit. */
function watchInstalled({ set, store, memory, site, wakeIn }: ApplyContext, spec: SetSpec): Promise<Sight> {
  const installed = installedObjects(store.inventory);
  const watched = driftPolicyOf(spec) === 'Ignore' ? installed.filter(hasHealth) : installed;
  memory.keepOnly(new Set(watched.map(objectKey)));
  return site.watch.observe(keyOf(set), watched, () => wakeIn(GATHER_MS));
}

function withoutSecrets(findings: Findings, secrets: readonly string[]): Findings {
  const hidden = <T extends { message: string }>(said: T | undefined): T | undefined =>
    said && { ...said, message: hideValues(said.message, secrets) };
  const { problem, unrepaired, pruneHold } = findings;
  const unchecked = findings.unchecked?.map((cause) => hideValues(cause, secrets));
  return {
    ...findings,
    unchecked,
    problem: hidden(problem),
    unrepaired: hidden(unrepaired),
    pruneHold: hidden(pruneHold),
  };
}

/** What is in the binding's status already is not news, so a restart posts nothing. */
function announce(
  { binding }: BindingScope,
  visit: ApplyContext,
  { written, problem }: Applied,
  findings: Findings,
): void {
  const { spec, inventory, drift, pruneHold } = findings;
  const reported = (type: string): string | undefined => findCondition(binding.status?.conditions, type)?.message;
  if (written > 0 && !problem) {
    const message = `Wrote ${count(written, 'object')} for revision ${inventory?.revision}`;
    visit.notify({ type: 'Normal', reason: 'Applied', message });
  }
  if (driftPolicyOf(spec) === 'Report' && drift.length > 0 && firstFew(drift) !== reported('Drifted')) {
    visit.notify({ type: 'Warning', reason: 'DriftDetected', message: firstFew(drift) });
  }
  if (pruneHold?.reason === 'NothingRendered' && pruneHold.message !== reported('Pruned')) {
    visit.notify({ type: 'Warning', reason: pruneHold.reason, message: pruneHold.message });
  }
}

function isFreshConflict({ binding }: BindingScope, visit: ApplyContext, problem: Problem | undefined): boolean {
  const isNews =
    problem?.reason === 'Conflict' && findCondition(binding.status?.conditions, 'Applied')?.reason !== 'Conflict';
  const left = CONFLICT_GRACE_MS - visit.memory.waited('conflict', isNews ? ['any'] : []);
  if (left > 0) visit.wakeIn(left);
  return left > 0;
}

function interrupted(problem: Problem, { connection }: BindingScope): Delivered {
  const outcome: Result = { maxBackoff: 30_000 };
  // The tracker replaced the connection, as it does when a certificate is rotated. That is no fault.
  return connection.retired ? { outcome } : { report: { found: 'nothing', problem }, outcome };
}

/** A fault in an input waits for that input to change. What no watch would show is tried again. */
function retryFor(findings: Findings, { awaitsOthers }: Applied): Result | undefined {
  const { problem, unrepaired, pruneHold, unchecked = [], ailments } = findings;
  const reasons = new Set<string | undefined>([problem?.reason, unrepaired?.reason, pruneHold?.reason]);
  if (
    awaitsOthers ||
    reasons.has('WaitingForCluster') ||
    reasons.has('Pruning') ||
    reasons.has('RecordUnreadable') ||
    unrepaired?.reason === 'ApplyFailed'
  ) {
    return { maxBackoff: AWAITING_MAX_MS };
  }
  if (unchecked.length > 0 || ailments.some(({ unknown }) => unknown)) return { maxBackoff: POLL_MS };
  if (
    problem?.retry ||
    ['ApplyFailed', 'SourceUnreadable', 'FetchFailed', 'PruneFailed'].some((reason) => reasons.has(reason))
  ) {
    return { maxBackoff: REFUSED_MAX_MS };
  }
  return undefined;
}
