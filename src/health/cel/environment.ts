// The functions that Flux enables: CEL's own, optionals, and cel-go's extensions for strings, sets and encoders.
import {
  celEnv,
  celFunc,
  celMethod,
  CelScalar,
  isCelError,
  listType,
  parse,
  plan,
  type CelFunc,
  type CelValue,
} from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { OPTIONALS } from './optionals.js';

const { BOOL, BYTES, DYN, STRING } = CelScalar;
const LISTS = [listType(DYN), listType(DYN)] as const;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

/** A function of `a` and `b` that is written in CEL, so that it has CEL's equality and regular expressions. */
function inCel(text: string): (a: CelValue, b: CelValue) => boolean {
  const program = plan(celEnv(), parse(text));
  return (a, b) => {
    const result = program({ a, b });
    if (isCelError(result)) throw result;
    return result === true;
  };
}

const contains = inCel('b.all(item, item in a)');

const MISSING_FROM_LIBRARY: CelFunc[] = [
  celFunc('matches', [STRING, STRING], BOOL, inCel('a.matches(b)')),
  celFunc('sets.contains', LISTS, BOOL, contains),
  celFunc('sets.equivalent', LISTS, BOOL, (a, b) => contains(a, b) && contains(b, a)),
  celFunc('sets.intersects', LISTS, BOOL, inCel('b.exists(item, item in a)')),
  celFunc('base64.encode', [BYTES], STRING, (bytes) => Buffer.from(bytes).toString('base64')),
  celFunc('base64.decode', [STRING], BYTES, (text) => {
    if (!BASE64.test(text.replace(/[\r\n]/g, ''))) throw new Error('illegal base64 data');
    return new Uint8Array(Buffer.from(text, 'base64'));
  }),
  celMethod('reverse', STRING, [], STRING, function () {
    return Array.from(this).reverse().join('');
  }),
];

export const ENVIRONMENT = celEnv({ funcs: [...strings, ...OPTIONALS, ...MISSING_FROM_LIBRARY] });
