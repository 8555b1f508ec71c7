// The values in use: what a chart generated or looked up, such as a password, and what a user has since made of it.
import jsonPatch from 'fast-json-patch';
import {
  ownValueAt,
  parseExactJson,
  sameJson,
  splitPointer,
  stringAt,
  valueAt,
  type Json,
  type JsonObject,
} from '../lib/json.js';
import { serializeBody, type RenderedObject } from '../manifests/job.js';

type Valued = Pick<RenderedObject, 'body' | 'generated' | 'lookedUpValues'>;

export function valuePointers({ generated = [], lookedUpValues = [] }: Valued): string[] {
  return [...new Set([...generated, ...lookedUpValues])];
}

export function hasValues(object: Valued): boolean {
  return valuePointers(object).length > 0;
}

/**
 * Finds a list's item in another version of the list. An injected sidecar shifts a list, so items with names are paired
 * by name.
 */
export function findCounterpart(item: Json | undefined, index: number, others: Json[]): Json | undefined {
  const name = stringAt(item, 'name');
  return name === undefined ? others[index] : others.find((other) => stringAt(other, 'name') === name);
}

/** What another version of an object has in the place that `pointer` names in `own`. */
export function valueLike(own: Json, other: Json, pointer: string): Json | undefined {
  let ownPart: Json | undefined = own;
  let otherPart: Json | undefined = other;
  for (const step of splitPointer(pointer)) {
    if (Array.isArray(ownPart)) {
      ownPart = ownPart[Number(step)];
      otherPart = Array.isArray(otherPart) ? findCounterpart(ownPart, Number(step), otherPart) : undefined;
    } else {
      ownPart = valueAt(ownPart, step);
      otherPart = valueAt(otherPart, step);
    }
  }
  return otherPart;
}

/** The object with the values that `source` has at the pointers. Returns `object` itself if none differs. */
export function withValuesFrom<T extends Valued>(object: T, source: Json, pointers = valuePointers(object)): T {
  if (pointers.length === 0) return object;
  const content = parseExactJson(object.body) as JsonObject;
  const values = pointers.map((pointer) => [pointer, valueLike(content, source, pointer)] as const);
  return replaceValues(object, content, new Map(values));
}

/** The object with these values, by pointer. Returns `object` itself if none differs. */
export function withValues<T extends Valued>(object: T, values: ReadonlyMap<string, Json | undefined>): T {
  return replaceValues(object, parseExactJson(object.body) as JsonObject, values);
}

/** `content` is the object's parsed body, and is changed in place. */
function replaceValues<T extends Valued>(
  object: T,
  content: JsonObject,
  values: ReadonlyMap<string, Json | undefined>,
): T {
  const changed = [...values].filter(([pointer, value]) => {
    const own = ownValueAt(content, pointer);
    return own !== undefined && value !== undefined && !sameJson(own, value);
  });
  if (changed.length === 0) return object;
  for (const [path, value] of changed) jsonPatch.applyOperation(content, { op: 'replace', path, value });
  const { metadata, ...rest } = content;
  return { ...object, body: serializeBody(metadata as JsonObject, rest) };
}

/** The pointers at which two versions of an object have the same value. */
export function sharedPointers(object: Valued, other: Valued): string[] {
  const own = parseExactJson(object.body);
  const others = parseExactJson(other.body);
  return valuePointers(object).filter((pointer) => sameJson(ownValueAt(own, pointer), valueLike(own, others, pointer)));
}

/** Whether the object has a generated value for which an earlier version of it has none. */
export function generatesMore(object: Valued, earlier: Valued | undefined): boolean {
  const own = parseExactJson(object.body);
  const others = earlier ? parseExactJson(earlier.body) : null;
  return (object.generated ?? []).some(
    (pointer) => ownValueAt(own, pointer) !== undefined && valueLike(own, others, pointer) === undefined,
  );
}
