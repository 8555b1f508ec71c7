// Words the engine's prediction for `diff --offline`. With no server to merge objects, the fields are those of the two renders.
import { describeObject } from '../../../api/object.js';
import { sameEntry, strategyOf } from '../../../api/set.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../../inventory/objects.js';
import { sameJson } from '../../../lib/json.js';
import { fieldChanges, type FieldChange } from '../../../reports/field-changes.js';
import type { ChangeSetEntry } from '../../../workload/context.js';
import { maskOfBoth, type Masked } from '../../../workspace/masks.js';
import type { ObjectChange } from '../cluster-diff.js';
import type { Prediction, Side, Transition } from './predict.js';
import { steadyPart, type OfflineRender } from './render.js';

interface Version {
  object: Masked;
  render: OfflineRender;
}

/** `others` has the other sets as the base renders them. */
export async function describePrediction(
  { changes, waiting }: Prediction,
  transition: Transition,
  others: readonly Side[],
): Promise<ObjectChange[]> {
  const written = byObjectKey(changes.flatMap(({ object, preview }) => (preview ? object : [])));
  const writes: ObjectChange[] = [];
  for (const object of transition.after?.render.objects ?? []) {
    const change = written.has(objectKey(object)) ? await describeWrite(object, transition, others) : undefined;
    if (change) writes.push(change);
  }
  const removals = [...changes, ...waiting].flatMap((change): ObjectChange | [] => {
    const { action, object, note } = change;
    if (action !== 'delete' && action !== 'keep' && action !== 'orphan') return [];
    const held = (action === 'delete' && waiting.includes(change)) || undefined;
    return { action: action === 'delete' ? action : 'keep', object: describeObject(object), note, held };
  });
  return [...writes, ...(await describeHooks(changes, transition)), ...removals];
}

/** Undefined if only values differ that its chart generates anew in each run. */
async function describeWrite(
  object: PlacedObject,
  { before, after }: Transition,
  others: readonly Side[],
): Promise<ObjectChange | undefined> {
  const [earlier] = [before ?? [], others].flat().flatMap((side) => {
    const found = side.render.objects.find((other) => objectKey(other) === objectKey(object));
    return found ? { ...side, object: found } : [];
  });
  const isOwn = earlier !== undefined && earlier.render === before?.render;
  const fields = after ? await fieldsBetween(earlier, { object, render: after.render }) : [];
  const restarts = isOwn && earlier.object.configDigest !== object.configDigest;
  if (!after || (fields.length === 0 && !restarts)) return undefined;
  const isApplied = before?.set.spec.resources.some((entry) => sameEntry(entry, object.entry));
  const note = [
    earlier && !isOwn && `as compared with what set ${earlier.set.metadata.name} renders`,
    restarts && 'its Pods restart, because of restartOnChange',
    isApplied &&
      strategyOf(after.set.spec) === 'ApplyOnce' &&
      'only on clusters that get the set later: it is ApplyOnce',
  ].find((text) => typeof text === 'string');
  return { action: earlier ? 'update' : 'create', object: describeObject(object), note, fields };
}

/** The hooks that would run, and those that change even if they run at another time. */
async function describeHooks(
  changes: readonly ChangeSetEntry[],
  { before, after }: Transition,
): Promise<ObjectChange[]> {
  const old = byObjectKey(before?.render.hooks ?? []);
  const changed = new Map<string, ObjectChange>();
  for (const hook of after?.render.hooks ?? []) {
    const own = old.get(objectKey(hook));
    const earlier = own && before && { object: own, render: before.render };
    const fields = after ? await fieldsBetween(earlier, { object: hook, render: after.render }) : [];
    const note = `a hook: ${hook.events.join(', ')}`;
    if (fields.length > 0) changed.set(objectKey(hook), { action: 'run', object: describeObject(hook), note, fields });
  }
  const unchanged = changes.filter(({ action, object }) => action === 'run' && !changed.has(objectKey(object)));
  const runs = unchanged.map(({ object, note }): ObjectChange => ({
    action: 'run',
    object: describeObject(object),
    note,
  }));
  return [...runs, ...changed.values()];
}

async function fieldsBetween(before: Version | undefined, after: Version): Promise<FieldChange[]> {
  // Masks cost further renders, so they are made only for an object that differs.
  if (before && sameJson(steadyPart(before.object), steadyPart(after.object))) return [];
  const [old, current] = [await before?.render.show(before.object), await after.render.show(after.object)];
  return fieldChanges(old?.object, current.object, old ? maskOfBoth([old, current]) : current.mask);
}
