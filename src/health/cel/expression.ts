// Compiles one CEL expression, and turns an object into the variables that it is evaluated with.
import { celError, plan, type CelInput, type CelResult } from '@bufbuild/cel';
import { isJsonObject, type Json, type JsonObject } from '../../lib/json.js';
import { ENVIRONMENT } from './environment.js';
import { noSuchKey } from './optionals.js';
import { parseWithOptionals } from './syntax.js';

/** An object's top-level fields. */
export type CelVariables = Record<string, CelInput>;

export interface CelExpression {
  evaluate(variables: CelVariables): CelResult;
  /** Whether an error's message contains nothing but words of the expression. Any other message may repeat a value. */
  isSafe(message: string): boolean;
}

const TYPE_NAMES = new Set('bool bytes double int list map null_type string type uint'.split(' '));

/** Throws if the text is not CEL, or calls a function that does not exist. */
export function compile(text: string): CelExpression {
  const { tree, names } = parseWithOptionals(text);
  const unknown = [...names.functions].find((name) => !ENVIRONMENT.funcs.find(name));
  if (unknown === 'has') throw new Error('has() takes a field of something, as in has(status.ready)');
  if (unknown) throw new Error(`there is no function ${unknown} that takes these arguments`);
  const program = plan(ENVIRONMENT, tree);
  const variables = [...names.variables].filter((name) => !TYPE_NAMES.has(name));
  if (variables.includes('self')) throw new Error('there is no self. Start at a top-level field, as in status.ready');
  const absent = Object.fromEntries(variables.map((name) => [name, celError(noSuchKey(name))]));
  const safe = new Set([...variables, ...names.fields].map(noSuchKey));
  return {
    // The library takes an error as a variable's value, which its types do not say.
    evaluate: (fields) => program({ ...absent, ...fields } as CelVariables),
    isSafe: (message) => safe.has(message),
  };
}

export function toCelVariables(object: JsonObject): CelVariables {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, toCelInput(value)]));
}

/** As in Kubernetes' unstructured objects, a whole number is an int. */
function toCelInput(value: Json): CelInput {
  if (typeof value === 'number') return Number.isInteger(value) && Math.abs(value) < 2 ** 63 ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(toCelInput);
  return isJsonObject(value) ? new Map(Object.entries(value).map(([key, item]) => [key, toCelInput(item)])) : value;
}
