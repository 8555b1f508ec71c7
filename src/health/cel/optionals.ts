// cel-go's optional values, and the field access that knows of them. syntax.ts calls the functions that start with `@`.
import {
  celFunc,
  celList,
  celMap,
  celMethod,
  CelScalar,
  celType,
  isCelList,
  isCelMap,
  isCelUint,
  listType,
  mapType,
  type CelFunc,
  type CelList,
  type CelMap,
  type CelValue,
} from '@bufbuild/cel';

const { BOOL, DYN } = CelScalar;
const LIST = listType(DYN);

/**
 * An optional is a map from this key, which is too large for CEL, to a list of its value or of none. That makes `==`
 * work on it.
 */
const KEY = 2n ** 64n;

export function noSuchKey(key: string): string {
  return `no such key: ${key}`;
}

function toOptional(value: CelValue | undefined): CelMap {
  return celMap(new Map([[KEY, celList(value === undefined ? [] : [value])]]));
}

function isOptional(value: CelValue): value is CelMap {
  return isCelMap(value) && value.size === 1 && value.has(KEY);
}

function contentOf(optional: CelValue): CelValue | undefined {
  if (!isOptional(optional)) throw new Error(`expected an optional, found ${celType(optional).name}`);
  return (optional.get(KEY) as CelList).get(0);
}

function valueOf(optional: CelValue): CelValue {
  const value = contentOf(optional);
  if (value === undefined) throw new Error('optional.none() dereference');
  return value;
}

/** Returns undefined if there is no such key. As in cel-go, a value that is no map or list has no keys. */
function lookUp(from: CelValue | undefined, key: CelValue): CelValue | undefined {
  if (from === undefined) return undefined;
  if (isOptional(from)) return lookUp(contentOf(from), key);
  if (isCelMap(from)) return from.get(key as string);
  if (!isCelList(from)) return undefined;
  const index = isCelUint(key) ? key.value : key;
  if (typeof index !== 'bigint' && !Number.isInteger(index))
    throw new Error(`a list's index cannot be of type ${celType(key).name}`);
  return from.get(Number(index));
}

function get(from: CelValue, key: CelValue): CelValue {
  const value = lookUp(from, key);
  if (isOptional(from)) return toOptional(value);
  if (value === undefined) throw new Error(noSuchKey(typeof key === 'object' ? celType(key).name : String(key)));
  return value;
}

function isZero(value: CelValue): boolean {
  if (isCelList(value) || isCelMap(value)) return value.size === 0;
  if (value instanceof Uint8Array) return value.length === 0;
  return isCelUint(value) ? !value.value : !value;
}

function unwrap(list: CelList): CelValue[] {
  return [...list].map(contentOf).filter((value) => value !== undefined);
}

function presentEntries(map: CelMap): CelMap {
  const entries = [...map].map(([key, optional]) => [key, contentOf(optional)] as const);
  const present = entries.filter((entry): entry is readonly [(typeof entry)[0], CelValue] => entry[1] !== undefined);
  return celMap(new Map(present));
}

export const OPTIONALS: CelFunc[] = [
  celFunc('@get', [DYN, DYN], DYN, get),
  celFunc('@find', [DYN, DYN], DYN, (from, key) => toOptional(lookUp(from, key))),
  celFunc('@has', [DYN, DYN], BOOL, (from, key) => lookUp(from, key) !== undefined),
  celFunc('@hasValue', [DYN], BOOL, (optional) => contentOf(optional) !== undefined),
  // In Flux's cel-go, `or` and `orValue` pass on a value that is no optional.
  celFunc('@isNone', [DYN], BOOL, (value) => isOptional(value) && contentOf(value) === undefined),
  celFunc('@plain', [DYN], DYN, (value) => (isOptional(value) ? valueOf(value) : value)),
  celFunc('@range', [DYN], DYN, (value) => {
    if (isOptional(value)) throw new Error('an optional is no list: add .orValue([])');
    return value;
  }),
  celFunc('@present', [mapType(DYN, DYN)], DYN, presentEntries),
  celFunc('optional.none', [], DYN, () => toOptional(undefined)),
  celFunc('optional.of', [DYN], DYN, toOptional),
  celFunc('optional.ofNonZeroValue', [DYN], DYN, (value) => toOptional(isZero(value) ? undefined : value)),
  celFunc('optional.unwrap', [LIST], LIST, unwrap),
  celMethod('hasValue', DYN, [], BOOL, function () {
    return contentOf(this) !== undefined;
  }),
  celMethod('value', DYN, [], DYN, function () {
    return valueOf(this);
  }),
  celMethod('unwrapOpt', LIST, [], LIST, function () {
    return unwrap(this);
  }),
  celMethod('first', LIST, [], DYN, function () {
    return toOptional(this.get(0));
  }),
  celMethod('last', LIST, [], DYN, function () {
    return toOptional(this.get(this.size - 1));
  }),
];
