// The functions that a template may call.
import semver from 'semver';
import { overLimit, type Limits } from '../../api/limits.js';
import { canonicalJson, isJsonObject, sameJson, sha256, type Json } from '../../lib/json.js';
import { InputError, malformedInput } from '../errors.js';
import { decodeText } from '../text.js';
import { readYamlValue } from '../yaml/reader.js';
import { writeYaml } from '../yaml/writer.js';
import { parseAddress } from './address.js';
import { mergeChartValues } from './context.js';

interface OutputLayout {
  /** The text is YAML that may join the keys or items around it. */
  structure?: boolean;
  /** The number of spaces before each line. */
  indent?: number;
}

/** What a `{{ }}` yields: `value` where it is a whole unquoted YAML value, and `text` inside any longer text. */
export class Output {
  constructor(
    readonly text: string,
    readonly value: Json,
    readonly layout: OutputLayout = {},
  ) {}
}

export interface Helper {
  /** The fewest and the most arguments. */
  arity: [number, number];
  /**
   * Helm's function takes the subject last, where the helper takes it first. That order is accepted too, and is recognized
   * by a literal first argument and a last one that is not.
   */
  swappable?: true;
  run(args: unknown[], limits: Limits): unknown;
}

const MAX_INDENT = 200;

export const HELPERS: Record<string, Helper> = {
  quote: { arity: [1, 1], run: ([value]) => new Output(canonicalJson(toText(value)), toText(value)) },
  toJson: { arity: [1, 1], run: ([value]) => new Output(canonicalJson(toData(value)), toData(value)) },
  toYaml: { arity: [1, 1], run: ([value]) => toYaml(toData(value)) },
  fromYaml: { arity: [1, 1], run: ([text], limits) => readYamlValue(toText(text), limits) },
  indent: { arity: [2, 2], swappable: true, run: ([value, spaces]) => indent(toOutput(value), spaces) },
  trim: { arity: [1, 1], run: ([text]) => toText(text).trim() },
  upper: { arity: [1, 1], run: ([text]) => toText(text).toUpperCase() },
  lower: { arity: [1, 1], run: ([text]) => toText(text).toLowerCase() },
  replace: { arity: [3, 3], swappable: true, run: replace },
  split: { arity: [2, 2], swappable: true, run: ([text, separator]) => split(toText(text), toText(separator)) },
  contains: { arity: [2, 2], swappable: true, run: ([whole, part]) => contains(whole, part) },
  concat: { arity: [1, Infinity], run: concat },
  list: { arity: [0, Infinity], run: (items) => items.map(toData) },
  b64enc: { arity: [1, 1], run: ([text]) => Buffer.from(toText(text)).toString('base64') },
  b64dec: { arity: [1, 1], run: ([text]) => b64dec(toText(text)) },
  sha256: { arity: [1, 1], run: ([text]) => sha256(toText(text)) },
  default: { arity: [2, Infinity], swappable: true, run: firstPresent },
  required: { arity: [1, 2], swappable: true, run: required },
  join: { arity: [2, 2], swappable: true, run: ([list, separator]) => join(list, toText(separator)) },
  lookup: { arity: [2, 2], run: ([container, key]) => lookup(container, toText(key)) },
  hasKey: { arity: [2, 2], run: ([container, key]) => lookup(container, toText(key)) !== undefined },
  dict: { arity: [2, 2], run: ([key, value]) => ({ [toText(key)]: toData(value) }) },
  mergeOverwrite: { arity: [2, Infinity], run: mergeOverwrite },
  parseAddress: { arity: [1, 1], run: ([text]) => parseAddress(toText(text)) },
  eq: { arity: [2, 2], run: ([a, b]) => sameJson(toData(a), toData(b)) },
  ne: { arity: [2, 2], run: ([a, b]) => !sameJson(toData(a), toData(b)) },
  lt: { arity: [2, 2], run: ([a, b]) => toNumber(a, 'lt') < toNumber(b, 'lt') },
  gt: { arity: [2, 2], run: ([a, b]) => toNumber(a, 'gt') > toNumber(b, 'gt') },
  and: { arity: [2, Infinity], run: (args) => args.every(isTruthy) },
  or: { arity: [2, Infinity], run: (args) => args.some(isTruthy) },
  not: { arity: [1, 1], run: ([value]) => !isTruthy(value) },
  semver: { arity: [2, 2], swappable: true, run: ([version, range]) => satisfies(toText(version), toText(range)) },
};

export function isMissing(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

export function toOutput(value: unknown): Output {
  return value instanceof Output ? value : new Output(toText(value), value as Json);
}

export function toText(value: unknown): string {
  if (value instanceof Output) {
    const padding = ' '.repeat(value.layout.indent ?? 0);
    return padding + value.text.replaceAll('\n', `\n${padding}`);
  }
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean') return String(value);
  throw malformedInput(
    Array.isArray(value)
      ? 'a list stands where text is needed; use toYaml, toJson, join or #each'
      : 'a map stands where text is needed; use toYaml, toJson or #each',
  );
}

function toData(value: unknown): Json {
  return value instanceof Output ? toText(value) : (value as Json);
}

/** Truthiness as `#if` defines it. */
function isTruthy(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

function toYaml(value: Json): Output {
  const structure = typeof value === 'object' && value !== null && Object.keys(value).length > 0;
  return new Output(writeYaml(value), value, { structure });
}

function indent({ text, value, layout }: Output, spaces: unknown): Output {
  if (typeof spaces !== 'number' || !Number.isInteger(spaces) || spaces < 0 || spaces > MAX_INDENT) {
    throw new InputError(`indent takes a text and a whole number from 0 to ${MAX_INDENT}`);
  }
  return new Output(text, value, { ...layout, indent: (layout.indent ?? 0) + spaces });
}

function b64dec(text: string): string {
  const compact = text.replace(/\s/g, '');
  if (!/^[A-Za-z\d+/]*={0,2}$/.test(compact) || compact.length % 4 === 1) {
    throw new InputError('b64dec was given text that is not base64');
  }
  return decodeText(Buffer.from(compact, 'base64'));
}

/** A function among the choices reads a provider object. See fallbacks.ts. */
function firstPresent(choices: unknown[]): unknown {
  for (const choice of choices) {
    const value: unknown = typeof choice === 'function' ? (choice as () => unknown)() : choice;
    if (!isMissing(value)) return value;
  }
  return undefined;
}

function required([value, message, isComputed]: unknown[]): unknown {
  if (!isMissing(value) && value !== '') return value;
  const text = toText(message);
  throw new InputError(text, undefined, isComputed ? { computed: { text, after: '' } } : {});
}

function join(list: unknown, separator: string): string {
  if (!Array.isArray(list)) throw new InputError('join takes a list and a separator');
  return list.map(toText).join(separator);
}

/** A label is always a text, so a text that spells a number counts as one. Any other text would compare by its letters. */
function toNumber(value: unknown, helper: string): number | bigint {
  if (typeof value === 'number' || typeof value === 'bigint') return value;
  if (typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value.trim())) return Number(value);
  throw new InputError(`${helper} compares numbers. For versions, use semver`);
}

function replace(args: unknown[], limits: Limits): string {
  const [text = '', old = '', replacement = ''] = args.map(toText);
  if (old === '') throw new InputError('replace takes a text, what to find in it, and what to put there');
  const pieces = text.split(old);
  if (pieces.length * replacement.length > limits.maxRenderBytes)
    throw new InputError(overLimit('maxRenderBytes', limits));
  return pieces.join(replacement);
}

/** An empty text has no items, so that an empty label gives an empty list. */
function split(text: string, separator: string): string[] {
  if (separator === '') throw new InputError('split takes a text and a separator that is not empty');
  return text === '' ? [] : text.split(separator);
}

function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(whole)) return whole.some((item) => sameJson(item, toData(part)));
  return toText(whole).includes(toText(part));
}

/** Joins lists into one list, as in Helm, or texts into one text. */
function concat(parts: unknown[], limits: Limits): unknown {
  const lists = parts.filter((part) => Array.isArray(part));
  if (lists.length > 0 && lists.length < parts.length) throw malformedInput('concat takes either lists or texts');
  const sequences = lists.length > 0 ? lists : parts.map(toText);
  const length = sequences.reduce((sum, sequence) => sum + sequence.length, 0);
  if (length > limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', limits));
  return lists.length > 0 ? lists.flat() : sequences.join('');
}

function lookup(container: unknown, key: string): unknown {
  const hasEntry = (isJsonObject(container) || Array.isArray(container)) && Object.hasOwn(container, key);
  return hasEntry ? (container as Record<string, unknown>)[key] : undefined;
}

function mergeOverwrite(maps: unknown[]): Json {
  const layers = maps.map(toData);
  if (!layers.every(isJsonObject)) throw malformedInput('mergeOverwrite takes maps');
  return mergeChartValues(layers);
}

function satisfies(version: string, range: string): boolean {
  // Coercing drops a vendor's suffix, as in v1.34.1-eks-1, which would count as a pre-release and fit no range.
  const coerced = semver.coerce(version);
  if (!coerced || semver.validRange(range) === null) {
    throw new InputError('semver takes a version and a range, as in (semver cluster.kubernetesVersion ">=1.33")');
  }
  return semver.satisfies(coerced, range);
}
