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
import { identityOf } from '../manifests.js';
import { strategicMerge } from './strategic-merge.js';

type Operation = NonNullable<Patch['operations']>[number];

export interface PatchScope {
  /** Whose `patches` they are. */
  owner: 'set' | 'binding';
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
  let added = 0;
  const grow = (value: Json): void => {
    added += canonicalJson(value).length;
    if (added > scope.limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', scope.limits));
  };
  return patches.reduce((current, { target, operations = [], merge }, index) => {
    const origin = { field: { of: scope.owner, name: 'patches', index } };
    return within({ place: `The ${scope.owner}'s patches[${index}]`, origin }, () => {
      const targets = new Set(targetsAmong(current, target, scope.targetNamespace));
      const dropsAny = merge?.$patch === 'delete' && target.name === undefined;
      if (targets.size === 0 && !scope.partial && !dropsAny)
        throw new InputError(`no rendered object matches the target ${canonicalJson(target)}`);
      return current.flatMap((item) => {
        if (!targets.has(item)) return [item];
        return within(describeObject(identityOf(item.object)), () => {
          if (!merge) return [{ ...item, object: patch(item.object, operations, grow) }];
          grow(merge);
          return merged(item, merge);
        });
      });
    });
  }, items);
}

function targetsAmong<T extends Patchable>(items: T[], target: Patch['target'], targetNamespace: string): T[] {
  const selector = target.labelSelector === undefined ? {} : parseSelector(target.labelSelector);
  return items.filter(({ object }) => {
    const identity = identityOf(object);
    const labels = (valueAt(object, 'metadata', 'labels') ?? {}) as Record<string, string>;
    return (
      isTarget(target, { ...identity, namespace: identity.namespace ?? targetNamespace }) && admits(selector, labels)
    );
  });
}

function merged<T extends Patchable>(item: T, merge: JsonObject): T[] {
  const object = strategicMerge(item.object, merge);
  if (!object) return [];
  if (!item.generated) return [{ ...item, object }];
  // A merge reorders lists, so the generated values must be found again.
  const without = strategicMerge(withoutValuesAt(item.object, item.generated), merge);
  return [{ ...item, object, generated: differences(object, without) }];
}

function patch(object: JsonObject, operations: Operation[], grow: (value: Json) => void): JsonObject {
  let document = copyJson(object);
  for (const operation of operations) {
    document = within(`${operation.op} ${operation.path}`, () => run(document, operation, grow));
  }
  if (!isJsonObject(document)) throw new InputError('the result is not an object');
  identityOf(document);
  return document;
}

// Paths are checked here, not by the library: its errors hold the whole document, it finds inherited keys such as
// `constructor`, and its move and copy cannot carry a bigint.
function run(document: Json, { op, path, from = '', value }: Operation, grow: (value: Json) => void): Json {
  if (op === 'move' || op === 'copy') {
    const found = ownValueAt(document, from);
    if (found === undefined) throw new InputError(`from ${from} does not exist`);
    const rest = op === 'move' ? run(document, { op: 'remove', path: from }, grow) : document;
    return run(rest, { op: 'add', path, value: found }, grow);
  }
  const parent = ownValueAt(document, path.slice(0, path.lastIndexOf('/')));
  if (op !== 'add' && ownValueAt(document, path) === undefined) throw new InputError('the path does not exist');
  if (typeof parent !== 'object' || parent === null) throw new InputError('the parent of the path does not exist');
  if (op !== 'remove' && value === undefined) throw new InputError('it needs a value');
  if (value !== undefined) grow(value);
  try {
    const operation = { op, path, value: value === undefined ? value : copyJson(value) } as jsonPatch.Operation;
    return jsonPatch.applyOperation(document, operation, true).newDocument;
  } catch {
    if (op === 'test') throw new InputError('test failed: the value differs');
    throw new InputError(
      Array.isArray(parent) ? 'the index is past the end, or is not a number or "-"' : 'the path is not allowed',
    );
  }
}
