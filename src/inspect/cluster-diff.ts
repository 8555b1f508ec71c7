import { installationOf, type Binding } from '../api/binding.js';
import type { Inventory } from '../api/inventory.js';
import { parseExactJson, type Json, type JsonObject } from '../api/json.js';
import { hasFinalizer, isOutfitterManager } from '../api/names.js';
import { describeObject, type KubeObject } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { strategyOf, targetNamespaceOf, type SetSpec } from '../api/set.js';
import { readOthers, refusalOnly, type ApplyContext } from '../apply/context.js';
import { pathsToKeep } from '../apply/drift/check.js';
import { contentOf } from '../apply/drift/difference.js';
import { isOnlyImmutable, isRefused, refusalOf, type ApplyError } from '../apply/errors.js';
import { finishedJobs } from '../apply/finished-jobs.js';
import { beginReleases } from '../apply/helm-hooks/releases.js';
import { keepingLive } from '../apply/ignored-fields.js';
import { inParallel } from '../apply/in-parallel.js';
import { leftoverAdvice } from '../apply/leftover-fields.js';
import { isPredecessor, originOf } from '../apply/ownership.js';
import { pruneToApprove, type PruneLimits } from '../apply/prune/approval.js';
import { foreseeFates } from '../apply/prune/delete.js';
import { needsOptIn } from '../apply/prune/filters.js';
import { clearTheWay } from '../apply/recreate.js';
import { resolveScope } from '../apply/resolve-scope.js';
import { predecessorsOf } from '../apply/takeover.js';
import type { BindingScope } from '../controllers/binding/scope.js';
import { planChanges, uninstalling, wantedBy } from '../inventory/changes.js';
import { claimObjects } from '../inventory/claims.js';
import { byObjectKey, isNamespace, objectKey, type PlacedObject } from '../inventory/objects.js';
import { hooksFor, releaseOf, wantedReleases, type WantedRelease } from '../inventory/releases.js';
import { inStages, isFoundation, restsOn } from '../inventory/stages.js';
import { ApiError, ignoring } from '../kube/errors.js';
import { handedTo } from '../kube/managed-fields.js';
import { pathOf } from '../kube/paths.js';
import { hideValues } from '../render/redact.js';
import { namesOfEmpty } from '../sources/empty-inputs.js';
import { fieldChanges, type FieldChange } from './field-changes.js';
import { masksFor, UNMASKED, type Mask } from './masks.js';
import type { Workspace } from './workspace.js';

/** `keep`: the set lets go of the object, which stays. `run`: it is a hook. */
export interface ObjectChange {
  action: 'create' | 'update' | 'recreate' | 'delete' | 'keep' | 'run';
  object: string;
  note?: string;
  fields?: FieldChange[];
}

export interface ClusterDiff {
  changes: ObjectChange[];
  problems: Problem[];
  /** Why its prune would wait for an approval, if it would. */
  held?: string;
}

/** What the controller's next passes would write and delete, found by its own planning and by dry runs. */
export async function diffDelivery(
  workspace: Workspace,
  errand: BindingScope,
  visit: ApplyContext,
  showSecrets: boolean,
): Promise<ClusterDiff> {
  const { spec } = errand.set;
  const { inventory } = visit.store;
  const request = { ...errand, inventory };
  const { result, revision, secrets, empty } = await workspace.renderer.render(request);
  const failure = (reason: Problem['reason'], message: string): Problem => ({
    reason,
    message: hideValues(message, showSecrets ? [] : secrets),
  });
  const objects =
    !result || isProblem(result)
      ? result
      : await resolveScope(visit.connection, result.objects, targetNamespaceOf(spec));
  if (!result || isProblem(result) || !Array.isArray(objects)) {
    return {
      changes: [],
      problems: objects && !Array.isArray(objects) ? [failure(objects.reason, objects.message)] : [],
    };
  }
  const strategy = strategyOf(spec);
  const holder = workspace.fleet.view(errand.pair).bindings.find(hasFinalizer);
  const emptyInputs = namesOfEmpty(empty);
  const installation = installationOf(holder);
  const wanted = { ...errand.pair, ...result, ...wantedBy(spec), installation, revision, emptyInputs, objects };
  const planned = planChanges(inventory, wanted);
  const others = await readOthers(visit);
  const releases = wantedReleases(planned);
  const base = await beginReleases(visit, planned.base, releases, others);
  const finished = await finishedJobs(visit.connection, planned.due, [base, ...others.inventories]);
  const { toWrite, conflicts, intent } = claimObjects({ ...planned, base }, others, finished);
  const recorded = byObjectKey(inventory?.objects ?? []);
  const isSensitive = (object: PlacedObject): boolean =>
    !showSecrets && (object.sensitive || recorded.get(objectKey(object))?.sensitive === true);
  const maskOf = toWrite.some(isSensitive) ? await masksFor(workspace, request, secrets) : undefined;
  const foundations = toWrite.filter(isFoundation);
  const tried = await inParallel(inStages(toWrite).flat(), (object) =>
    tryOut(visit, object, {
      mask: maskOf && isSensitive(object) ? maskOf(object) : UNMASKED,
      onlyCreates: strategy === 'ApplyOnce',
      foundation: foundations.find((other) => restsOn(object, other)),
    }),
  );
  const outcomes = tried.flatMap(([, outcome]) => outcome ?? []);
  const problems = [
    ...outcomes.flatMap((outcome) => ('cause' in outcome ? failure('ApplyFailed', outcome.message) : [])),
    ...[...conflicts.values()].map((message) => failure('Conflict', message)),
  ];
  const limits = { ...spec.deletionGuard, emptyInputs };
  const leaving =
    strategy === 'ApplyOnce'
      ? { changes: [] }
      : await droppedFrom(visit, intent, whyNotPruned(spec, holder, objects), limits);
  return {
    changes: [
      ...outcomes.flatMap((outcome) => ('cause' in outcome ? [] : outcome)),
      ...hooksToRun(base, releases),
      ...leaving.changes,
    ],
    problems,
    held: leaving.held,
  };
}

function whyNotPruned(spec: SetSpec, binding: Binding | undefined, objects: PlacedObject[]): string | undefined {
  if (!spec.prune) return 'the set does not prune';
  if (binding?.status?.keep?.dropped) return 'prune was off while this cluster was behind';
  return objects.length > 0 ? undefined : 'the set renders nothing';
}

/** For a cluster that the set would no longer want. */
export async function diffParting(visit: ApplyContext, deletes: boolean): Promise<ClusterDiff> {
  const { inventory } = visit.store;
  if (!inventory || inventory.released) return { changes: [], problems: [] };
  const stay = deletes ? undefined : 'the set leaves the cluster, with deletionPolicy Orphan';
  return { ...(await droppedFrom(visit, uninstalling(inventory), stay)), problems: [] };
}

interface Trial {
  mask: Mask;
  onlyCreates: boolean;
  /** An object of the same change without which a dry run of this one may fail. */
  foundation?: PlacedObject;
}

async function tryOut(
  visit: ApplyContext,
  object: PlacedObject,
  { mask, onlyCreates, foundation }: Trial,
): Promise<ObjectChange | ApplyError | undefined> {
  const { client } = visit.connection;
  const { apiVersion, kind, plural } = object;
  const identity = describeObject(object);
  const whole = (action: ObjectChange['action'], note?: string): ObjectChange => ({
    action,
    object: identity,
    note,
    fields: fieldChanges(undefined, parseExactJson(object.body), mask),
  });
  if (plural === undefined) return whole('create', `it waits until the cluster serves ${kind} in ${apiVersion}`);
  const path = pathOf({ apiVersion, plural }, object);
  const text = await client.text('GET', path).catch(ignoring(404));
  if (text !== undefined && onlyCreates) return undefined;
  const live = text === undefined ? undefined : (JSON.parse(text) as KubeObject);
  const recorded = visit.store.inventory?.objects.find((known) => objectKey(known) === objectKey(object));
  const kept = pathsToKeep(visit, object);
  const body =
    text !== undefined && kept.length > 0 ? keepingLive(object.body, parseExactJson(text), kept) : object.body;
  const after = await client.preview(path, body, visit.manager).catch(refusalOnly);
  if (after instanceof ApiError) {
    if (live && isOnlyImmutable(after)) {
      const origin = originOf(live.metadata, recorded, [], predecessorsOf(visit, object, recorded, live));
      const stuck = { path, object, recorded, origin, error: after };
      const obstacle = await clearTheWay(visit, stuck, true).catch(refusalOnly);
      return obstacle instanceof ApiError
        ? refusalOf(object, obstacle)
        : (obstacle ?? whole('recreate', 'an immutable field changes'));
    }
    const leftovers = after.code === 422 ? live?.metadata.managedFields : undefined;
    const advice = leftoverAdvice(after.causes, leftovers);
    const staying =
      live &&
      leftovers?.filter(({ manager }) => !isPredecessor(manager, predecessorsOf(visit, object, recorded, live)));
    if (advice && !leftoverAdvice(after.causes, staying))
      return whole('update', "no dry run is possible before its earlier owner's fields are taken over");
    const refusal = refusalOf(object, after, advice);
    const restsOnChange = foundation && (!isRefused(refusal) || !isNamespace(foundation));
    if (!restsOnChange && (isRefused(refusal) || after.code === 404)) return refusal;
    return whole(
      live ? 'update' : 'create',
      `no dry run is possible before ${restsOnChange ? describeObject(foundation) : 'its webhook'} is there`,
    );
  }
  if (!live) return whole('create');
  const fields = fieldChanges(contentOf(live) as Json, contentOf(after) as JsonObject, mask);
  const predecessors = predecessorsOf(visit, object, recorded, live);
  const isTakenOver =
    !isNamespace(object) &&
    handedTo(visit.manager, live.metadata, (other) => isPredecessor(other, predecessors) || isOutfitterManager(other));
  const isFound = !recorded && !needsOptIn(object) && originOf(live.metadata, recorded, [], predecessors) === 'found';
  const note = isFound
    ? 'it was there first, so the set marks it as found and never deletes it'
    : isTakenOver
      ? 'if it is taken over, fields that only its earlier owner set go too'
      : undefined;
  return fields.length > 0 ? { action: 'update', object: identity, note, fields } : undefined;
}

function hooksToRun(inventory: Inventory, releases: WantedRelease[]): ObjectChange[] {
  return releases.flatMap(({ entry, hooks }) => {
    const event = releaseOf(inventory, entry)?.run?.event;
    return (event ? (['pre', 'post'] as const) : []).flatMap((phase) =>
      hooksFor(hooks, { phase, event: event ?? 'install' }).map((hook): ObjectChange => ({
        action: 'run',
        object: describeObject(hook),
        note: `a ${phase}-${event} hook`,
      })),
    );
  });
}

/** `stay` is why none of the inventory's dropped objects is deleted, if none is. */
async function droppedFrom(
  visit: ApplyContext,
  inventory: Inventory,
  stay: string | undefined,
  limits?: PruneLimits,
): Promise<Omit<ClusterDiff, 'problems'>> {
  const dropped = inventory.objects.filter((object) => object.dropped);
  const all = (action: ObjectChange['action'], note: string): Pick<ClusterDiff, 'changes'> => ({
    changes: dropped.map((object) => ({ action, object: describeObject(object), note })),
  });
  if (stay !== undefined || dropped.length === 0) return all('keep', stay ?? '');
  const fates = await foreseeFates(visit, inventory);
  if (!('doomed' in fates)) return all('delete', `not yet, and not if something protects it: ${fates.message}`);
  const note = fates.unless && `not yet: ${fates.unless.message}`;
  const changes = [
    ...inStages(fates.doomed)
      .reverse()
      .flat()
      .map((object): ObjectChange => ({ action: 'delete', object: describeObject(object), note })),
    ...[...fates.kept, ...fates.awaited].map(({ recorded, why }): ObjectChange => ({
      action: 'keep',
      object: describeObject(recorded),
      note: why,
    })),
  ];
  return { changes, held: limits && pruneToApprove(inventory, fates.doomed, limits)?.cause };
}
