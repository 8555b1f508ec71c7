import { installationOf, type Binding } from '../../api/binding.js';
import { findCondition } from '../../api/conditions.js';
import type { Inventory } from '../../api/inventory.js';
import { hasFinalizer } from '../../api/names.js';
import { describeObject } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { overstepOf } from '../../fleet/overrides.js';
import { isWanted, type PairView } from '../../fleet/pairing.js';
import { pauseOf } from '../../fleet/pauses.js';
import { hasLaterClaim } from '../../inventory/claims.js';
import { ForeignWriteDetector } from '../../inventory/contention.js';
import { diffInventory, droppedObjects } from '../../inventory/delta.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import { inStages } from '../../inventory/stages.js';
import type { DryRunInventories } from '../../inventory/store.js';
import { canonicalJson, parseExactJson, type Json } from '../../lib/json.js';
import { upgradeGate } from '../../lifecycle/upgrade-gate.js';
import { hideValues } from '../../manifests/redact.js';
import { fieldChanges, withFieldsOf, type FieldChange } from '../../reports/field-changes.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import type { ApplyResult } from '../../sync/apply/apply.js';
import { DryRunWriter } from '../../sync/apply/dry-run.js';
import { contentOf } from '../../sync/drift/check.js';
import type { Engine } from '../../sync/engine.js';
import { DependsOn } from '../../sync/gates/depends-on.js';
import { changesInstalled, isNewOnCluster } from '../../sync/gates/replacements.js';
import { checkAllGates, sync } from '../../sync/index.js';
import { openTarget } from '../../sync/open.js';
import type { PruneWait } from '../../sync/prune/plan.js';
import { deletionPolicyOf } from '../../sync/prune/uninstall-verdict.js';
import { uninstall } from '../../sync/prune/uninstall.js';
import { resolve, type Resolved } from '../../sync/resolve.js';
import type { BindingScope } from '../../sync/scope.js';
import type { ClusterTarget } from '../../sync/target.js';
import { ClusterState } from '../../workload/cluster-state.js';
import { inParallel, type ChangeSetEntry } from '../../workload/context.js';
import { masksFor, UNMASKED, type Mask } from '../../workspace/masks.js';
import type { Workspace } from '../../workspace/workspace.js';

/** `keep`: the object leaves the set and stays in the cluster. `run`: it is a hook. */
export interface ObjectChange {
  action: 'create' | 'update' | 'recreate' | 'delete' | 'keep' | 'run';
  object: string;
  note?: string;
  fields?: FieldChange[];
  /** The controller would not do it yet: it waits for an approval, or for what the note says. */
  held?: true;
}

/** What would happen to one set on one cluster. */
export interface PairDiff {
  pair: Pair;
  changes: ObjectChange[];
  problems: Problem[];
  /** Why its prune would wait for an approval, if it would. */
  held?: string;
  /** The set is new on the cluster, and would change what another has installed. */
  replaces?: boolean;
  /** What would delay the whole change. */
  note?: string;
}

export interface ClusterDiffOptions {
  showSecrets: boolean;
  /** The Kubernetes version that the files upgrade the cluster to. The connection must then answer with it. */
  upgrade?: string;
  /** Whether the set's uninstall from this binding's cluster would wait for an approval. */
  isUninstallHeld: (set: ResourceSet, binding: Binding) => boolean;
}

/** One pair's dry run. */
interface Simulation {
  scope: BindingScope;
  target: ClusterTarget;
  /** The inventory as the cluster has it. */
  before?: Inventory;
  /** Absent if the set would leave the cluster. */
  resolved?: Resolved;
  note?: string;
  replaces?: boolean;
  applied?: ApplyResult;
  pruneWait?: PruneWait;
}

/** Moving an object takes several rounds: one set drops it, the next takes it over, and the first then prunes the rest. */
export const MAX_ROUNDS = 4;

/** Every cluster is shown with the newest revision, which is what a rollout brings it in the end. */
export function dryRunEngine({ fleet, renderer, parts: { revisions, providers } }: Workspace): Engine {
  const assignments = { of: () => Promise.resolve({}) };
  const dependsOn = new DependsOn(fleet, revisions, { positionOf: () => 'unread' });
  return { fleet, renderer, revisions, assignments, gates: [dependsOn.gate, upgradeGate(providers)] };
}

/** Runs the controller's engine as a dry run for several sets on one cluster, so that each sees what the others would do. */
export class ClusterDiff {
  private readonly engine: Engine;
  private readonly state: ClusterState;
  private readonly inventories: DryRunInventories = new Map();

  constructor(
    private readonly workspace: Workspace,
    private readonly connection: Connection,
    private readonly options: ClusterDiffOptions,
  ) {
    this.engine = dryRunEngine(workspace);
    this.state = new ClusterState(connection, Date.now);
  }

  async run(pairs: Pair[]): Promise<PairDiff[]> {
    const opened = await Promise.all(pairs.map((pair) => this.open(pair)));
    const asked = opened.filter((one) => 'target' in one);
    const sharing = await Promise.all((await this.sharingPairs(asked, pairs)).map((pair) => this.open(pair)));
    const bystanders = sharing.filter((one) => 'target' in one);
    const all = [...asked, ...bystanders];
    for (let round = 0, before = ''; round < (all.length > 1 ? MAX_ROUNDS : 1); round++) {
      for (const simulation of all) await this.simulate(simulation);
      const after = canonicalJson([...this.inventories]);
      if (after === before) break;
      before = after;
    }
    const diffs = await Promise.all(opened.map(async (one) => ('target' in one ? this.describe(one) : one)));
    for (const simulation of bystanders) {
      // Of a set that is not in the files, only what the files bring about is shown.
      const diff = await this.describe(simulation);
      const wasApplied = findCondition(simulation.scope.binding?.status?.conditions, 'Applied')?.status === 'True';
      const problems = diff.problems.filter(({ reason }) => wasApplied && reason === 'Conflict');
      if (problems.length > 0 || diff.changes.some(({ held }) => !held)) diffs.push({ ...diff, problems });
    }
    return diffs;
  }

  private async open(pair: Pair): Promise<Simulation | PairDiff> {
    const { engine, connection, state } = this;
    const { upgrade } = this.options;
    const view = engine.fleet.view(pair);
    const { set, cluster } = view as Required<PairView>;
    const pairing = this.workspace.fleet.pairingOf(view);
    const { active } = pairing;
    const wanted = isWanted(pairing);
    const unchanged = { pair, changes: [], problems: [] };
    const overstep = wanted && overstepOf(set, active);
    if (overstep) return { ...unchanged, problems: [overstep] };
    if (wanted && active?.spec.revision)
      return { ...unchanged, note: `it is pinned to revision ${active.spec.revision}` };
    const inUse = view.bindings.find(hasFinalizer);
    const binding = wanted ? active : inUse;
    const context = { track: UNTRACKED, changed: () => undefined, superseded: () => false };
    const installation = inUse ? installationOf(inUse) : 'new';
    const scope = {
      ...context,
      pair,
      set,
      cluster,
      binding,
      installation,
      connection,
      asUpgraded: upgrade !== undefined,
    };
    // The other sets must not see the end of an uninstall that is held.
    const isHeld = !wanted && inUse && this.options.isUninstallHeld(set, inUse);
    const dryRun = isHeld ? new Map() : this.inventories;
    const foreignWrites = new ForeignWriteDetector(Date.now);
    const target = await openTarget(engine, scope, { state, foreignWrites, pruneGraceMs: 0, dryRun });
    if (isProblem(target)) return { ...unchanged, problems: [target] };
    const pause = pauseOf({ set, cluster, binding });
    const note = pause && `nothing is written while ${pause}`;
    if (!wanted) return { scope, target, note };
    const resolved = await resolve(engine, scope, target, {});
    const before = target.store.inventory;
    if (!resolved) return unchanged;
    const { desired } = resolved;
    // A gate only delays a change, so the change is shown with a note.
    const hold = isProblem(desired) ? undefined : await checkAllGates(engine, target, resolved);
    const upgraded = upgrade && `this is as after its upgrade to Kubernetes ${upgrade}`;
    const mayReplace = set.spec.rollout !== undefined && isNewOnCluster(before);
    const replaces = mayReplace && !isProblem(desired) && (await changesInstalled(target, desired));
    return {
      scope,
      target,
      before,
      resolved,
      replaces,
      note: note ?? (hold && `it waits: ${hold.message}`) ?? upgraded,
    };
  }

  /** The other sets whose next step may depend on these: they share an object, or have a prune pending. */
  private async sharingPairs([first]: Simulation[], asked: Pair[]): Promise<Pair[]> {
    const { inventories = [] } = (await first?.target.store.readPeers()) ?? {};
    return inventories.flatMap(({ set: name, objects, releases }) => {
      const pair = { set: name, cluster: first?.scope.pair.cluster ?? name };
      const view = this.engine.fleet.view(pair);
      const pairing = this.workspace.fleet.pairingOf(view);
      const binding = pairing.active;
      const wanted = isWanted(pairing);
      const isSteady =
        (view.set?.status?.rollout?.phase ?? 'Complete') === 'Complete' &&
        !releases?.some(({ run }) => run) &&
        !pauseOf({ ...view, binding });
      const isNew = !asked.some((one) => pairKey(one) === pairKey(pair));
      return wanted && isSteady && isNew && objects.some((object) => hasLaterClaim(object) || object.dropped)
        ? pair
        : [];
    });
  }

  private async simulate(simulation: Simulation): Promise<void> {
    const { scope, target, resolved } = simulation;
    const { set, cluster, binding } = scope;
    const { engine } = this;
    if (resolved && !isProblem(resolved.desired)) {
      const synced = await sync(engine, target, resolved);
      simulation.applied = synced;
      simulation.pruneWait = synced.pruneWait;
    } else if (!resolved && binding) {
      const result = await uninstall(engine, { ...scope, binding }, target, {
        policy: deletionPolicyOf(set, cluster, binding),
      });
      simulation.pruneWait = result.outcome === 'deleting' ? result.wait : undefined;
      simulation.applied = result.outcome === 'blocked' ? { problem: result.wait, failures: [] } : undefined;
    }
  }

  private async describe(simulation: Simulation): Promise<PairDiff> {
    const { scope, target, resolved, applied, pruneWait } = simulation;
    const { pair, set, binding } = scope;
    const { showSecrets, isUninstallHeld } = this.options;
    const secrets = showSecrets ? [] : (resolved?.secrets ?? []);
    const waiting = [...(await heldWrites(simulation)), ...heldDeletions(target.store.inventory, pruneWait)];
    // An object whose kind is not served is shown as a change that waits.
    const failures = applied?.failures.filter(({ object }) => object.plural !== undefined) ?? [];
    const unapplied = applied?.failures.length ? undefined : applied?.problem;
    const overall = resolved && isProblem(resolved.desired) ? resolved.desired : unapplied;
    const problems = [overall ?? [], failures]
      .flat()
      .map(({ reason, message }) => newProblem(reason, hideValues(message, secrets)));

    const isAllHeld = !resolved && binding && isUninstallHeld(set, binding);
    const all = [...target.changes, ...waiting];
    const wasSensitive = new Set(simulation.before?.objects.filter(({ sensitive }) => sensitive).map(objectKey));
    const isSensitive = (object: PlacedObject): boolean =>
      !showSecrets && (object.sensitive || wasSensitive.has(objectKey(object)));
    const request = { ...scope, inventory: simulation.before };
    const sensitive = all.flatMap(({ preview }) => (preview && isSensitive(preview.desired) ? preview.desired : []));
    const maskOf = sensitive.length > 0 ? await masksFor(this.workspace, request, secrets, sensitive) : undefined;
    const changes = all.flatMap((change): ObjectChange | [] => {
      const { action, object, note, preview } = change;
      if (action === 'takeOver' || action === 'repair') return [];
      const fields =
        preview && fieldsOf(preview, maskOf && isSensitive(preview.desired) ? maskOf(preview.desired) : UNMASKED);
      if (fields?.length === 0 && (preview?.merged || action === 'create')) return [];
      const held = ((isAllHeld || waiting.includes(change)) && action !== 'keep') || undefined;
      return { action: action === 'orphan' ? 'keep' : action, object: describeObject(object), note, fields, held };
    });
    return {
      pair,
      changes,
      problems,
      held: pruneWait?.toApprove?.cause,
      replaces: simulation.replaces,
      note: changes.length > 0 ? simulation.note : undefined,
    };
  }
}

/** The objects that would be written if their kind were served, or if no other object were refused. */
async function heldWrites({ target, resolved, applied }: Simulation): Promise<ChangeSetEntry[]> {
  if (!resolved || isProblem(resolved.desired) || !applied?.failures.length) return [];
  const failed = new Set(applied.failures.map(({ object }) => objectKey(object)));
  const { toApply: changed } = diffInventory(target.store.inventory, resolved.desired);
  const toApply = changed.map((object) => ({ ...object, renew: true }));
  const writer = new DryRunWriter(target, resolved.desired.strategy, toApply);
  const results = await inParallel(inStages(toApply).flat(), async (object): Promise<ChangeSetEntry | undefined> => {
    const note = `it waits until the cluster serves ${object.kind} in ${object.apiVersion}`;
    if (object.plural === undefined) return { action: 'create', object, note, preview: { desired: object } };
    const result = failed.has(objectKey(object)) ? undefined : await writer.write(object);
    if (result && isProblem(result)) applied.failures.push(result);
    return result && !isProblem(result) && result.change
      ? { ...result.change, note: 'not yet: another object cannot be applied' }
      : undefined;
  });
  return results.flatMap(([, change]) => change ?? []);
}

/** What would become of the dropped objects once the hold ends. */
export function heldDeletions(inventory: Inventory | undefined, hold: PruneWait | undefined): ChangeSetEntry[] {
  if (!hold) return [];
  const { plan, reason, message } = hold;
  if (!plan) {
    const change =
      reason === 'NothingRendered'
        ? ({ action: 'keep', note: 'the set renders nothing' } as const)
        : ({ action: 'delete', note: `not yet, and not if something protects it: ${message}` } as const);
    return droppedObjects(inventory).map((object) => ({ ...change, object }));
  }
  // The set's summary names a hold for approval.
  const note = reason === 'WaitingForApproval' ? undefined : `not yet: ${message}`;
  const [deleted, kept] = [inStages(plan.delete).reverse().flat(), [...plan.protected, ...plan.awaited]];
  return [
    ...deleted.map((object): ChangeSetEntry => ({ action: 'delete', object, note })),
    ...kept.map(({ recorded, why }): ChangeSetEntry => ({ action: 'keep', object: recorded, note: why })),
  ];
}

function fieldsOf({ desired, live, merged }: NonNullable<ChangeSetEntry['preview']>, mask: Mask): FieldChange[] {
  if (live && merged) return fieldChanges(contentOf(live) as Json, contentOf(merged) as Json, mask);
  const wanted = parseExactJson(desired.body);
  return fieldChanges(live && withFieldsOf(wanted, live as unknown as Json), wanted, mask);
}
