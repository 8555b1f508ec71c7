// The dry run of one set on one cluster, and how its result is put into words.
import type { Inventory } from '../../api/inventory.js';
import { describeObject } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { diffInventory } from '../../inventory/delta.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import { inStages } from '../../inventory/stages.js';
import { parseExactJson, type Json } from '../../lib/json.js';
import { hideValues } from '../../manifests/redact.js';
import { diffFields, limitToWantedFields, type FieldChange } from '../../reports/field-changes.js';
import type { ApplyResult } from '../../sync/apply/apply.js';
import { DryRunWriter } from '../../sync/apply/dry-run.js';
import { comparableContent } from '../../sync/drift/check.js';
import type { Engine } from '../../sync/engine.js';
import { sync } from '../../sync/index.js';
import type { PruneWait } from '../../sync/prune/plan.js';
import { requestedDeletionPolicy } from '../../sync/prune/uninstall-verdict.js';
import { uninstall } from '../../sync/prune/uninstall.js';
import type { Resolved } from '../../sync/resolve.js';
import type { BindingScope } from '../../sync/scope.js';
import type { ClusterTarget } from '../../sync/target.js';
import { inParallel, type ChangeSetEntry } from '../../workload/context.js';
import { buildMasks, UNMASKED, type Mask } from '../../workspace/masks.js';
import type { Workspace } from '../../workspace/workspace.js';
import { waitingDeletions } from './dry-run.js';
import { mayHaveSecrets } from './live-secrets.js';
import { describeMoves } from './moves.js';
import type { ObjectChange, PairDiff } from './results.js';

export interface SimulationBase {
  scope: BindingScope;
  target: ClusterTarget;
  /** What would delay the whole change, as a note and as words that follow "after". */
  delay?: { note: string; after?: string };
  /** The result of the latest round. */
  applied?: ApplyResult;
  pruneWait?: PruneWait;
}

/** The set is wanted on the cluster. */
interface SyncSimulation extends SimulationBase {
  kind: 'sync';
  resolved: Resolved;
  /** The inventory as the cluster has it, before any round. */
  before: Inventory | undefined;
  /** The set is new on the cluster, and would change what another set or tool has installed. */
  replaces: boolean;
  /** Reads the other sets' inventories as the cluster has them. */
  readStoredPeers: () => Promise<readonly Inventory[]>;
}

/** The set would leave the cluster. */
interface UninstallSimulation extends SimulationBase {
  kind: 'uninstall';
  awaitsApproval: boolean;
}

export type Simulation = SyncSimulation | UninstallSimulation;

type ChangePreview = NonNullable<ChangeSetEntry['preview']>;

/** Takes one step, as one reconcile of the controller would, and records its result in the simulation. */
export async function advanceSimulation(engine: Engine, simulation: Simulation): Promise<void> {
  const { scope, target } = simulation;
  if (simulation.kind === 'sync') {
    if (isProblem(simulation.resolved.desired)) return;
    const synced = await sync(engine, target, simulation.resolved);
    simulation.applied = synced;
    simulation.pruneWait = synced.pruneWait;
    return;
  }
  const { set, cluster, binding } = scope;
  if (!binding) return;
  const policy = requestedDeletionPolicy(set, cluster, binding);
  const result = await uninstall(engine, { ...scope, binding }, target, { policy });
  simulation.pruneWait = result.outcome === 'deleting' ? result.wait : undefined;
  simulation.applied = result.outcome === 'sourceUnreadable' ? { problem: result.wait, failures: [] } : undefined;
}

export async function describeSimulation(
  workspace: Workspace,
  simulation: Simulation,
  showSecrets: boolean,
): Promise<PairDiff> {
  const { scope, target, pruneWait } = simulation;
  const secrets = simulation.kind === 'sync' && !showSecrets ? simulation.resolved.secrets : [];
  const blocked = await previewBlockedWrites(simulation);
  const waiting = [...blocked.changes, ...waitingDeletions(target.store.inventory, pruneWait)];
  const problems = problemsIn(simulation, blocked.failures).map(({ reason, message }) =>
    newProblem(reason, hideValues(message, secrets)),
  );

  const entries = [...target.changes, ...waiting];
  const maskFor = showSecrets ? () => UNMASKED : await prepareMasks(workspace, simulation, secrets, entries);
  const allWait = simulation.kind === 'uninstall' && simulation.awaitsApproval;
  const awaitsApproval = allWait || pruneWait?.reason === 'WaitingForApproval';
  const gateOf = ({ action }: ObjectChange): string | undefined =>
    awaitsApproval && action === 'delete' ? 'its deletions are approved' : simulation.delay?.after;
  const changes = entries
    .map((entry) => describeEntry(entry, maskFor, allWait || waiting.includes(entry)))
    .filter((change) => change !== undefined)
    .map((change) => ({ ...change, after: gateOf(change) }));
  return {
    pair: scope.pair,
    changes,
    problems,
    moves: movesIn(simulation),
    approvalCause: pruneWait?.toApprove?.cause,
    replaces: simulation.kind === 'sync' && simulation.replaces,
    inventory: simulation.kind === 'sync' ? simulation.before : undefined,
    note: changes.length > 0 ? simulation.delay?.note : undefined,
  };
}

function movesIn(simulation: Simulation): string[] {
  if (simulation.kind !== 'sync' || simulation.before?.released) return [];
  const { desired } = simulation.resolved;
  // ApplyOnce leaves what it has applied as it is, whatever the labels become.
  return isProblem(desired) || desired.strategy === 'ApplyOnce' ? [] : describeMoves(simulation.before, desired);
}

/** Previews the objects that would be written if their kind were served, or if no other object were refused. */
async function previewBlockedWrites(
  simulation: Simulation,
): Promise<{ changes: ChangeSetEntry[]; failures: ApplyResult['failures'] }> {
  const { target, applied } = simulation;
  const desired = simulation.kind === 'sync' ? simulation.resolved.desired : undefined;
  if (!desired || isProblem(desired) || !applied?.failures.length) return { changes: [], failures: [] };
  const failed = new Set(applied.failures.map(({ object }) => objectKey(object)));
  const toApply = diffInventory(target.store.inventory, desired).toApply.map((object) => ({ ...object, renew: true }));
  const writer = new DryRunWriter(target, desired, toApply);
  const failures: ApplyResult['failures'] = [];
  const results = await inParallel(inStages(toApply).flat(), async (object): Promise<ChangeSetEntry | undefined> => {
    if (object.plural === undefined) {
      const note = `it waits until the cluster serves ${object.kind} in ${object.apiVersion}`;
      return { action: 'create', object, note, preview: { desired: object } };
    }
    if (failed.has(objectKey(object))) return undefined;
    const result = await writer.write(object);
    if (!result) return undefined;
    if (!isProblem(result))
      return result.change && { ...result.change, note: 'not yet: another object cannot be applied' };
    failures.push(result);
    return undefined;
  });
  return { changes: results.map(([, change]) => change).filter((change) => change !== undefined), failures };
}

/** `laterFailures` are those of the objects that the sync itself did not get to. */
function problemsIn(
  simulation: Simulation,
  laterFailures: ApplyResult['failures'],
): Pick<Problem, 'reason' | 'message'>[] {
  if (simulation.kind === 'sync' && isProblem(simulation.resolved.desired)) return [simulation.resolved.desired];
  const { problem, failures = [] } = simulation.applied ?? {};
  if (failures.length === 0) return problem ? [problem] : [];
  // An object whose kind is not served is shown as a change that waits.
  return [...failures, ...laterFailures].filter(({ object }) => object.plural !== undefined);
}

/** Returns the mask of each object. An object is masked if it is sensitive now, or may be so in the cluster. */
async function prepareMasks(
  workspace: Workspace,
  simulation: Simulation,
  secrets: string[],
  entries: ChangeSetEntry[],
): Promise<(object: PlacedObject) => Mask> {
  const inventory = simulation.kind === 'sync' ? simulation.before : undefined;
  const previews = entries.map(({ preview }) => preview).filter((preview) => preview !== undefined);
  const wasSensitive = await findLiveSecrets(simulation, previews);
  const isSensitive = (object: PlacedObject): boolean => object.sensitive || wasSensitive.has(objectKey(object));
  const sensitive = previews.map(({ desired }) => desired).filter(isSensitive);
  if (sensitive.length === 0) return () => UNMASKED;
  const maskOf = await buildMasks(workspace, { ...simulation.scope, inventory }, secrets, sensitive);
  return (object) => (isSensitive(object) ? maskOf(object) : UNMASKED);
}

/** The keys of the objects that may have secret values in the cluster. */
async function findLiveSecrets(simulation: Simulation, previews: ChangePreview[]): Promise<Set<string>> {
  if (simulation.kind !== 'sync') return new Set();
  const own = simulation.before ? [simulation.before] : [];
  const findWith = (inventories: Inventory[]): string[] =>
    previews
      .filter(({ desired, live }) => live && mayHaveSecrets(desired, live.metadata, inventories))
      .map(({ desired }) => objectKey(desired));
  const marked = simulation.before?.objects.filter(({ sensitive }) => sensitive).map(objectKey) ?? [];
  const needsPeers = findWith(own).some((key) => !marked.includes(key));
  const peers = needsPeers ? await simulation.readStoredPeers() : [];
  return new Set([...marked, ...findWith([...own, ...peers])]);
}

/** Undefined for an entry that a diff does not show. */
function describeEntry(
  { action, object, note, preview, replacesValues }: ChangeSetEntry,
  maskFor: (object: PlacedObject) => Mask,
  waits: boolean,
): ObjectChange | undefined {
  if (action === 'takeOver' || action === 'repair') return undefined;
  const fields = preview && changedFields(preview, maskFor(preview.desired));
  if (fields?.length === 0 && (preview?.merged || action === 'create')) return undefined;
  const held = waits && action !== 'keep' ? true : undefined;
  return {
    action: action === 'orphan' ? 'keep' : action,
    object: describeObject(object),
    note,
    fields,
    held,
    replacesValues,
  };
}

function changedFields({ desired, live, merged }: ChangePreview, mask: Mask): FieldChange[] {
  if (live && merged) return diffFields(comparableContent(live) as Json, comparableContent(merged) as Json, mask);
  const wanted = parseExactJson(desired.body);
  return diffFields(live && limitToWantedFields(wanted, live as unknown as Json), wanted, mask);
}
