// Words the engine's prediction for `diff --offline`. With no server to merge objects, the fields are those of the two renders.
import { describeObject } from '../../../api/object.js';
import { sameEntry, strategyOf, type ResourceSet } from '../../../api/set.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../../inventory/objects.js';
import { sameJson } from '../../../lib/json.js';
import { diffFields, type FieldChange } from '../../../reports/field-changes.js';
import type { ChangeSetEntry } from '../../../workload/context.js';
import { combineMasks, type MaskableObject } from '../../../workspace/masks.js';
import type { ObjectChange } from '../results.js';
import type { Prediction, RenderedSide, Transition } from './predict.js';
import { steadyPart, type OfflineRender } from './render.js';

/** An object as one checkout renders it. */
interface ObjectVersion {
  object: MaskableObject;
  render: OfflineRender;
}

/** An object as the base renders it, with the set that has it there. */
interface BaseVersion extends ObjectVersion {
  object: PlacedObject;
  set: ResourceSet;
}

/** `others` has the other sets as the base renders them. */
export async function describePrediction(
  prediction: Prediction,
  transition: Transition,
  others: readonly RenderedSide[],
): Promise<ObjectChange[]> {
  const { before, after } = transition;
  const writes = after ? await describeWrites(prediction.changes, before, after, others) : [];
  return [...writes, ...(await describeHooks(prediction.changes, transition)), ...describeRemovals(prediction)];
}

async function describeWrites(
  changes: readonly ChangeSetEntry[],
  before: RenderedSide | undefined,
  after: RenderedSide,
  others: readonly RenderedSide[],
): Promise<ObjectChange[]> {
  const written = new Set(changes.filter(({ preview }) => preview).map(({ object }) => objectKey(object)));
  const inBase = indexBaseVersions(before ? [before, ...others] : others);
  const writes: ObjectChange[] = [];
  for (const object of after.render.objects) {
    if (!written.has(objectKey(object))) continue;
    const change = await describeWrite(object, inBase.get(objectKey(object)), before, after);
    if (change) writes.push(change);
  }
  return writes;
}

/** By object key. If several sets render an object, the first of `sides` counts. */
function indexBaseVersions(sides: readonly RenderedSide[]): Map<string, BaseVersion> {
  const versions = new Map<string, BaseVersion>();
  for (const { set, render } of sides) {
    for (const object of render.objects) {
      if (!versions.has(objectKey(object))) versions.set(objectKey(object), { object, render, set });
    }
  }
  return versions;
}

/** Undefined if the only values that differ are those that the object's chart generates anew in each run. */
async function describeWrite(
  object: PlacedObject,
  earlier: BaseVersion | undefined,
  before: RenderedSide | undefined,
  after: RenderedSide,
): Promise<ObjectChange | undefined> {
  const fields = await fieldsBetween(earlier, { object, render: after.render });
  const isOwn = earlier !== undefined && earlier.render === before?.render;
  const restarts = isOwn && earlier.object.configDigest !== object.configDigest;
  if (fields.length === 0 && !restarts) return undefined;
  let note: string | undefined;
  if (earlier && !isOwn) note = `as compared with what set ${earlier.set.metadata.name} renders`;
  else if (restarts) note = 'its Pods restart, because of restartOnChange';
  else if (isAppliedOnceAlready(object, before, after))
    note = 'only on clusters that get the set later: it is ApplyOnce';
  return { action: earlier ? 'update' : 'create', object: describeObject(object), note, fields };
}

function isAppliedOnceAlready(object: PlacedObject, before: RenderedSide | undefined, after: RenderedSide): boolean {
  if (!before || strategyOf(after.set.spec) !== 'ApplyOnce') return false;
  return before.set.spec.resources.some((entry) => sameEntry(entry, object.entry));
}

/** The hooks that would run, and those that change even if they run at another time. */
async function describeHooks(
  changes: readonly ChangeSetEntry[],
  { before, after }: Transition,
): Promise<ObjectChange[]> {
  const changed = after ? await describeChangedHooks(before?.render, after.render) : new Map<string, ObjectChange>();
  const unchanged = changes
    .filter(({ action, object }) => action === 'run' && !changed.has(objectKey(object)))
    .map(({ object, note }): ObjectChange => ({ action: 'run', object: describeObject(object), note }));
  return [...unchanged, ...changed.values()];
}

async function describeChangedHooks(
  before: OfflineRender | undefined,
  after: OfflineRender,
): Promise<Map<string, ObjectChange>> {
  const oldHooks = byObjectKey(before?.hooks ?? []);
  const changed = new Map<string, ObjectChange>();
  for (const hook of after.hooks) {
    const oldHook = oldHooks.get(objectKey(hook));
    const earlier = oldHook && before && { object: oldHook, render: before };
    const fields = await fieldsBetween(earlier, { object: hook, render: after });
    const note = `a hook: ${hook.events.join(', ')}`;
    if (fields.length > 0) changed.set(objectKey(hook), { action: 'run', object: describeObject(hook), note, fields });
  }
  return changed;
}

function describeRemovals({ changes, waiting }: Prediction): ObjectChange[] {
  return [...changes, ...waiting]
    .filter(({ action }) => action === 'delete' || action === 'keep' || action === 'orphan')
    .map((change) => ({
      action: change.action === 'delete' ? 'delete' : 'keep',
      object: describeObject(change.object),
      note: change.note,
      held: change.action === 'delete' && waiting.includes(change) ? true : undefined,
    }));
}

async function fieldsBetween(before: ObjectVersion | undefined, after: ObjectVersion): Promise<FieldChange[]> {
  // Masks cost further renders, so they are made only for an object that differs.
  if (before && sameJson(steadyPart(before.object), steadyPart(after.object))) return [];
  const old = await before?.render.show(before.object);
  const current = await after.render.show(after.object);
  return diffFields(old?.object, current.object, old ? combineMasks([old, current]) : current.mask);
}
