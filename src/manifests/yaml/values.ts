// Turns YAML syntax trees into JSON values by kubectl's rules, within the limits on depth and aliases.
import { isAlias, isMap, isScalar, type Alias, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { overLimit, type Limits } from '../../api/limits.js';
import { isJsonObject, setKey, type Json, type JsonObject } from '../../lib/json.js';
import { InputError } from '../errors.js';

export type ScalarStyle = 'plain' | 'quoted' | 'block';

/** Is called with each string and the way it was written, and returns the string to use. */
export type StringHook = (text: string, style: ScalarStyle) => string;

interface Size {
  nodes: number;
  chars: number;
}

interface Anchored extends Size {
  value: Json;
  height: number;
}

const TAG_PREFIX = 'tag:yaml.org,2002:';

const TAG_ACCEPTS: Record<string, (value: Json) => boolean> = {
  null: (value) => value === null,
  bool: (value) => typeof value === 'boolean',
  int: (value) => typeof value === 'bigint' || Number.isInteger(value),
  float: (value) => typeof value === 'bigint' || typeof value === 'number',
};

/** Turns the syntax trees of one file into the values that kubectl would send. Aliases share their anchor's value. */
export class ValueBuilder {
  private readonly anchors = new Map<string, Anchored>();
  private readonly total: Size = { nodes: 0, chars: 0 };
  private aliasNodes = 0;
  private deepest = 0;
  private lineOf: (node: ParsedNode) => number = () => 1;

  constructor(
    private readonly limits: Limits,
    private readonly onString: StringHook = (text) => text,
  ) {}

  document(root: ParsedNode, lineOf: (node: ParsedNode) => number): Json {
    this.anchors.clear();
    this.lineOf = lineOf;
    return this.build(root, 0);
  }

  private build(node: ParsedNode | null, depth: number): Json {
    if (node === null) return null;
    if (isAlias(node)) return this.expand(node, depth);
    const before = { ...this.total, deepest: this.deepest };
    this.deepest = 0;
    this.reach(depth, node);
    this.total.nodes++;
    // An alias inside its own anchor must not find an older anchor of that name.
    if (node.anchor !== undefined) this.anchors.delete(node.anchor);
    let value: Json;
    if (isScalar(node)) value = this.scalar(node);
    else if (isMap(node)) value = this.map(node, depth + 1);
    else value = node.items.map((item) => this.build(item, depth + 1));
    if (node.anchor !== undefined) {
      const size = { nodes: this.total.nodes - before.nodes, chars: this.total.chars - before.chars };
      this.anchors.set(node.anchor, { value, height: this.deepest - depth, ...size });
    }
    this.deepest = Math.max(this.deepest, before.deepest);
    return value;
  }

  private reach(depth: number, node: ParsedNode): void {
    if (depth > this.limits.maxYamlDepth) throw this.error(overLimit('maxYamlDepth', this.limits), node);
    this.deepest = Math.max(this.deepest, depth);
  }

  private expand(alias: Alias.Parsed, depth: number): Json {
    const anchored = this.anchors.get(alias.source);
    if (!anchored) throw this.error('an alias names no earlier anchor; quote a value that starts with "*"', alias);
    this.reach(depth + anchored.height, alias);
    this.aliasNodes += anchored.nodes;
    this.total.nodes += anchored.nodes;
    this.total.chars += anchored.chars;
    if (this.aliasNodes > this.limits.maxAliasNodes) throw this.error(overLimit('maxAliasNodes', this.limits), alias);
    if (this.total.chars > this.limits.maxRenderBytes)
      throw this.error(overLimit('maxRenderBytes', this.limits), alias);
    return anchored.value;
  }

  /** As in kubectl, the last mention of a key wins, be it a repeated key or a merge. */
  private map(node: YAMLMap.Parsed, depth: number): JsonObject {
    const object: JsonObject = {};
    for (const pair of node.items) {
      if (isScalar(pair.key) && pair.key.type === 'PLAIN' && pair.key.source === '<<') {
        this.mergeInto(object, this.build(pair.value, depth), pair.key);
      } else {
        setKey(object, this.key(pair.key, depth), this.build(pair.value, depth));
      }
    }
    return object;
  }

  /** Handles the merge key `<<`. In a list of maps, the first one wins. */
  private mergeInto(object: JsonObject, maps: Json, mergeKey: ParsedNode): void {
    for (const map of [maps].flat().reverse()) {
      if (!isJsonObject(map)) throw this.error('"<<" takes a map or a list of maps', mergeKey);
      for (const [key, item] of Object.entries(map)) setKey(object, key, item);
    }
  }

  private key(node: ParsedNode, depth: number): string {
    const key = this.build(node, depth);
    if (key === null) throw this.error('a key is empty or null', node);
    if (typeof key !== 'object') return String(key);
    throw this.error(
      'a key is a map or a list; if this is {{ a template }}, set "template: true" on the resource',
      node,
    );
  }

  private scalar(node: Scalar.Parsed): Json {
    const tag = node.tag?.replace(TAG_PREFIX, '');
    this.total.chars += node.source.length;
    if (tag === 'binary') return this.binary(node);
    const isPlain = tag === undefined && node.type === 'PLAIN';
    const value = isPlain ? resolvePlain(node.source) : this.resolveByTag(node, tag);
    if (typeof value === 'number' && !Number.isFinite(value)) throw this.error('JSON has no .inf or .nan', node);
    if (typeof value !== 'string') return value;
    if (isPlain) return this.onString(value, 'plain');
    return this.onString(value, node.type?.startsWith('BLOCK') ? 'block' : 'quoted');
  }

  /** A scalar that is quoted or tagged is a string, unless its tag names another type. */
  private resolveByTag(node: Scalar.Parsed, tag: string | undefined): Json {
    const accepts = tag !== undefined && Object.hasOwn(TAG_ACCEPTS, tag) ? TAG_ACCEPTS[tag] : undefined;
    if (!accepts) return node.source;
    const value = resolvePlain(node.source);
    if (!accepts(value)) throw this.error(`the value is not a !!${tag}`, node);
    return value;
  }

  private binary(node: Scalar.Parsed): string {
    if (!/^[\sA-Za-z\d+/=]*$/.test(node.source)) throw this.error('a !!binary value is not base64', node);
    return Buffer.from(node.source, 'base64').toString();
  }

  private error(message: string, node: ParsedNode): InputError {
    return new InputError(message, this.lineOf(node));
  }
}

// What an unquoted scalar means to kubectl. Neither YAML 1.1 nor 1.2 agrees with it: `0644` is octal, `yes` and `n` are
// booleans and `1_000` is a number, but dates and `12:30` are strings.

const NULL = /^(~|null|Null|NULL|)$/;
const TRUE = /^(y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const FALSE = /^(n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/;
const INFINITY = /^[-+]?\.(inf|Inf|INF)$/;
const NOT_A_NUMBER = /^\.(nan|NaN|NAN)$/;
const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO][0-7]+|0[0-7]*|[1-9]\d*)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;
const FRACTION = /^\.\d+(_\d+)*([eE][-+]?\d+(_\d+)*)?$/;

export function resolvePlain(text: string): Json {
  if (NULL.test(text)) return null;
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  if (INFINITY.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  if (NOT_A_NUMBER.test(text)) return NaN;
  if (!/^[-+\d]/.test(text) && !FRACTION.test(text)) return text;
  const digits = text.replaceAll('_', '');
  return parseInteger(digits) ?? parseFiniteFloat(digits) ?? text;
}

function parseInteger(digits: string): number | bigint | undefined {
  const [, sign, body] = INTEGER.exec(digits) ?? [];
  if (body === undefined || body.length > 200) return undefined;
  const value = BigInt(body.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
  if (BigInt.asIntN(64, value) === value) return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  return sign === '' && value < 2n ** 64n ? Number(value) : undefined;
}

function parseFiniteFloat(digits: string): number | undefined {
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}
