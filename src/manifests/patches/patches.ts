// Applies the `patches` of a set or a binding: JSON patches, and strategic merge patches.
import jsonPatch from 'fast-json-patch';
import { isTarget, type Patch } from '../../api/fields.js';
import { overLimit, type Limits } from '../../api/limits.js';
import { describeObject } from '../../api/object.js';
import { admits, parseSelector } from '../../api/selector.js';
import {
  canonicalJson,
  copyJson,
  differences,
  isJsonObject,
  ownValueAt,
  valueAt,
  withoutValuesAt,
  type Json,
  type JsonObject,
} from '../../lib/json.js';
import { InputError, within } from '../errors.js';
import { readObjectIdentity } from '../manifests.js';
import { strategicMerge } from './strategic-merge.js';

type Operation = NonNullable<Patch['operations']>[number];

export interface PatchScope {
  /** The object that the patches come from. */
  owner: 'set' | 'binding';
  /** The layer of the set that has them, if one does. */
  layer?: string;
  targetNamespace: string;
  /** The items are only some of the set's, so a patch may match nothing. */
  partial?: boolean;
  limits: Limits;
}

interface Patchable {
  object: JsonObject;
  /** See `RenderedObject.generated`. */
  generated?: string[];
}

/**
 * Returns the items with their objects patched, and without those that a patch deletes. Nothing passed in is changed,
 * since caches share it between clusters.
 */
export function applyPatches<T extends Patchable>(items: T[], patches: Patch[], scope: PatchScope): T[] {
  const countGrowth = createGrowthCounter(scope.limits);
  let patched = items;
  for (const [index, patch] of patches.entries()) {
    const { owner, layer } = scope;
    const place = layer ? `Layer ${layer}, patches[${index}]` : `The ${owner}'s patches[${index}]`;
    const origin = { field: { of: owner, name: 'patches', index }, layer };
    patched = within({ place, origin }, () => applyPatch(patched, patch, scope, countGrowth));
  }
  return patched;
}

/** Counts a value that a patch adds, and throws once the total is over the limit. */
type GrowthCounter = (value: Json) => void;

function createGrowthCounter(limits: Limits): GrowthCounter {
  let added = 0;
  return (value) => {
    added += canonicalJson(value).length;
    if (added > limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', limits));
  };
}

function applyPatch<T extends Patchable>(items: T[], patch: Patch, scope: PatchScope, countGrowth: GrowthCounter): T[] {
  const { target, operations = [], merge } = patch;
  const targets = new Set(findTargets(items, target, scope.targetNamespace));
  const deletesWhateverMatches = merge?.$patch === 'delete' && target.name === undefined;
  if (targets.size === 0 && !scope.partial && !deletesWhateverMatches) {
    throw new InputError(`no rendered object matches the target ${canonicalJson(target)}`);
  }

  const patchItem = (item: T): T | undefined => {
    if (!merge) return { ...item, object: applyOperations(item.object, operations, countGrowth) };
    countGrowth(merge);
    return applyMerge(item, merge);
  };
  return items
    .map((item) =>
      targets.has(item) ? within(describeObject(readObjectIdentity(item.object)), () => patchItem(item)) : item,
    )
    .filter((item) => item !== undefined);
}

function findTargets<T extends Patchable>(items: T[], target: Patch['target'], targetNamespace: string): T[] {
  const selector = target.labelSelector === undefined ? {} : parseSelector(target.labelSelector);
  return items.filter(({ object }) => {
    const identity = readObjectIdentity(object);
    const labels = (valueAt(object, 'metadata', 'labels') ?? {}) as Record<string, string>;
    return (
      isTarget(target, { ...identity, namespace: identity.namespace ?? targetNamespace }) && admits(selector, labels)
    );
  });
}

/** Returns undefined if the patch deletes the object. */
function applyMerge<T extends Patchable>(item: T, merge: JsonObject): T | undefined {
  const object = strategicMerge(item.object, merge);
  if (!object) return undefined;
  if (!item.generated) return { ...item, object };
  // A merge reorders lists, so the generated values must be found again.
  const withoutGenerated = strategicMerge(withoutValuesAt(item.object, item.generated), merge);
  return { ...item, object, generated: differences(object, withoutGenerated) };
}

function applyOperations(object: JsonObject, operations: Operation[], countGrowth: GrowthCounter): JsonObject {
  let document = copyJson(object);
  for (const operation of operations) {
    document = within(`${operation.op} ${operation.path}`, () => applyOperation(document, operation, countGrowth));
  }
  if (!isJsonObject(document)) throw new InputError('the result is not an object');
  readObjectIdentity(document);
  return document;
}

/**
 * Paths are checked here, not by the library: its errors contain the whole document, it finds inherited keys such as
 * `constructor`, and its move and copy cannot carry a bigint.
 */
function applyOperation(document: Json, operation: Operation, countGrowth: GrowthCounter): Json {
  const { op, path, value } = operation;
  if (op === 'move' || op === 'copy') return moveOrCopy(document, operation, countGrowth);

  const parent = ownValueAt(document, path.slice(0, path.lastIndexOf('/')));
  if (op !== 'add' && ownValueAt(document, path) === undefined) throw new InputError('the path does not exist');
  if (typeof parent !== 'object' || parent === null) throw new InputError('the parent of the path does not exist');
  if (op !== 'remove' && value === undefined) throw new InputError('it needs a value');
  if (value !== undefined) countGrowth(value);
  try {
    const checked = { op, path, value: value === undefined ? value : copyJson(value) } as jsonPatch.Operation;
    return jsonPatch.applyOperation(document, checked, true).newDocument;
  } catch {
    throw new InputError(explainFailure(op, parent));
  }
}

function moveOrCopy(document: Json, { op, path, from = '' }: Operation, countGrowth: GrowthCounter): Json {
  const value = ownValueAt(document, from);
  if (value === undefined) throw new InputError(`from ${from} does not exist`);
  const rest = op === 'move' ? applyOperation(document, { op: 'remove', path: from }, countGrowth) : document;
  return applyOperation(rest, { op: 'add', path, value }, countGrowth);
}

/** Why the library refused an operation whose path has passed the checks here. */
function explainFailure(op: Operation['op'], parent: Json): string {
  if (op === 'test') return 'test failed: the value differs';
  if (Array.isArray(parent)) return 'the index is past the end, or is not a number or "-"';
  return 'the path is not allowed';
}
