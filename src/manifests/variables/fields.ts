// Replaces variables in the fields of an object. Flux writes the object as YAML, replaces the variables in that text
// and parses it again. Here each string is handled by itself, so that a value cannot reach another field. A string that
// Flux would write without quotes is parsed again.
import type { Limits } from '../../api/limits.js';
import { isJsonObject, setKey, type Json, type JsonObject } from '../../lib/json.js';
import { InputError, within } from '../errors.js';
import { readYamlValue } from '../yaml/reader.js';
import { resolvePlain, type ScalarStyle } from '../yaml/values.js';
import { parseVariables, type VariableText } from './expressions.js';
import { losesSpelling, preservesSpelling } from './spelling.js';

export interface FillContext {
  /** Gives the text of an expression on one cluster. */
  expand: (expression: VariableText) => string;
  /** The object is from kustomize's output, which has lost the quotes of its source. */
  isBuilt: boolean;
}

/** Makes a value for one cluster. */
export type Filler = (context: FillContext) => Json;

/** Decides whether a text stays text, although YAML reads it as `value`. */
type StaysText = (text: string, value: Json) => boolean;

/** A private-use character that is put before a string which was written in quotes. */
const QUOTES_MARK = '\ue0f6';

/** What makes Go's YAML writer quote a string, or write it as a block. */
const QUOTED =
  /^([ #,[\]{}&*!|>'"%@`]|---|\.\.\.|[?-] )|: | #|[ :]$|[^ -~\u00a0-\ud7ff\ue000-\ufffd]|[\u2028\u2029\ufeff]/;

/** The parser's string callback: marks a string with a variable that is in quotes, which its value no longer shows. */
export function markQuotes(text: string, style: ScalarStyle): string {
  return style !== 'plain' && text.includes('${') ? QUOTES_MARK + text : text;
}

/**
 * Makes the filler for a value that was read with `markQuotes`. Returns undefined if the value has no variable and no
 * escape. The filler shares the parts that have none, and does not copy them.
 */
export function compileFields(value: Json, limits: Limits, path = ''): Filler | undefined {
  if (typeof value === 'string') return compileValue(value, limits, path);
  if (Array.isArray(value)) {
    const fillers = value.map((item, index) => compileFields(item, limits, `${path}[${index}]`));
    if (!fillers.some(Boolean)) return undefined;
    return (context) => value.map((item, index) => (fillers[index] ? fillers[index](context) : item));
  }
  return isJsonObject(value) ? compileMap(value, limits, path) : undefined;
}

function compileMap(map: JsonObject, limits: Limits, path: string): Filler | undefined {
  const fields = Object.entries(map).map(([marked, item]) => {
    const key = unmarked(marked);
    const place = path ? `${path}.${key}` : key;
    return { key, item, place, fillKey: compileString(key, limits, place), fill: compileFields(item, limits, place) };
  });
  if (!fields.some(({ fillKey, fill }) => fillKey ?? fill)) return undefined;
  return (context) => {
    const filled: JsonObject = {};
    for (const { key, item, place, fillKey, fill } of fields) {
      const name = fillKey ? fillKey(context, losesSpelling) : key;
      if (typeof name === 'object') throw new InputError(`${place}: the key is empty, a map or a list`);
      if (Object.hasOwn(filled, String(name)))
        throw new InputError(`${place}: a key made from a variable repeats another key of its map`);
      setKey(filled, String(name), fill ? fill(context) : item);
    }
    return filled;
  };
}

function compileValue(marked: string, limits: Limits, path: string): Filler | undefined {
  const fill = compileString(unmarked(marked), limits, path);
  if (!fill) return undefined;
  const written = marked.startsWith(QUOTES_MARK) ? 'quoted' : 'unquoted';
  return (context) => {
    const quoting = context.isBuilt ? 'unknown' : written;
    return fill(context, (text, value) => preservesSpelling(text, value, quoting, path));
  };
}

function compileString(
  text: string,
  limits: Limits,
  path: string,
): ((context: FillContext, staysText: StaysText) => Json) | undefined {
  if (!/\$[${]/.test(text)) return undefined;
  const expression = within(path, () => parseVariables(text));
  const isQuoted = QUOTED.test(text);
  return ({ expand }, staysText) =>
    within(path, () => {
      const expanded = expand(expression);
      return isQuoted ? chompBlock(expanded, text) : parseUnquoted(expanded, staysText, limits);
    });
}

function unmarked(text: string): string {
  return text.startsWith(QUOTES_MARK) ? text.slice(QUOTES_MARK.length) : text;
}

/** A block scalar drops the last lines that empty values have left blank. */
function chompBlock(expanded: string, written: string): string {
  const isBlock = written.includes('\n') && !/ \n|\n\n$/.test(written);
  if (!isBlock) return expanded;
  return expanded.replace(/(?<!\n)\n+$/, written.endsWith('\n') ? '\n' : '');
}

/**
 * Parses the expanded text of an unquoted string. Only quotes and brackets have a meaning in it. A comment, a tag, an
 * alias or a `: ` is text.
 */
function parseUnquoted(expanded: string, staysText: StaysText, limits: Limits): Json {
  const text = expanded.trim();
  if (/^["'[{]/.test(text)) return parseQuotedOrBracketed(text, limits);
  const value = resolvePlain(text);
  const isOutsideJson = typeof value === 'number' && !Number.isFinite(value);
  return isOutsideJson || staysText(text, value) ? text : value;
}

function parseQuotedOrBracketed(text: string, limits: Limits): Json {
  try {
    const [value, ...more] = readYamlValue(`- ${text}`, limits) as Json[];
    // `"a": b` starts with a quote too.
    if (value !== undefined && more.length === 0 && isJsonObject(value) === text.startsWith('{')) return value;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  throw new InputError(
    'with its variables replaced, the value starts with a quote or a bracket but is not valid YAML. To make it a string, put it in quotes within the variable',
  );
}
