import type { Problem } from '../api/reasons.js';
import { isJsonObject, keysOf, parseExactJson, valueAt, type Json } from '../lib/json.js';
import type { RenderedObject } from './job.js';

export const HIDDEN = '[hidden]';

/** Appended to a message that has a hidden part. */
export const SHOW_SECRETS =
  ' (What could come from a Secret is hidden. "outfitter render --show-secrets" shows the whole message.)';

/** A shorter value occurs in ordinary words, and hiding it there would reveal it. */
const MIN_LENGTH = 4;

/** A word that shares this many consecutive characters with a value counts as a part of that value. */
const FRAGMENT = 6;
const MAX_REFUSAL = 2000;

/** Quoted text that comes from the API server, not from the object. */
const SERVER_QUOTES = String.raw`(?:webhook |supported values: (?:"[^"]*", )*)"[^"]*"`;
const QUOTED = new RegExp(
  String.raw`${SERVER_QUOTES}|unknown field "[^"]*"|("(?:[^"\\]|\\.)*"|(?<![\\\w])"[^"]*$)`,
  'g',
);
const CHUNK = new RegExp(String.raw`${SERVER_QUOTES}|((?:[^\s[\],:]|\[\d+\])+)`, 'g');

const ALPHANUMERIC = /[\p{L}\p{N}]+/gu;

/** A field's name, a label's key, a file's name or a variable's. A token does not look like one. */
const PLAIN_KEY = /^(?:(?:[a-z]+(?:[A-Z]{1,6}[a-z]+){0,6}[A-Z]{0,5}|[A-Z]+|k8s)\d{0,3}(?:[./_-]|$))+$/;

/** The API server's own words. They are shown even if a script or a file in the object contains them. */
const SERVER_WORDS = new Set(
  `a admission an and are be by calling cannot character characters consist create declared denied duplicate empty end error
  exceeded expected failed field for forbidden found from in invalid is it key least long may more must name no not object of or
  patch request required schema set specified start supported than the to too type typed unknown unsupported valid value values
  webhook when with`.split(/\s+/),
);

/** The problem with `hide` applied to each of its texts. */
export function redacted(problem: Problem, hide: (text: string) => string): Problem {
  return { ...problem, message: hide(problem.message), detail: problem.detail && hide(problem.detail) };
}

/**
 * Hides each of the values in a text: whole or line by line, as it is, escaped, to or from base64, or cut short by "...".
 * It cannot find other text that was derived from them.
 */
export function hideValues(text: string, values: readonly string[]): string {
  const forms = values
    .flatMap((value) => [value, ...decoded(value)])
    .flatMap((value) => [value, ...value.split('\n').map((line) => line.trim())])
    .filter((value) => value.length >= MIN_LENGTH)
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1), Buffer.from(value).toString('base64')]);
  const found = [...new Set(forms)].flatMap((form) => [...(text.includes(form) ? [form] : []), ...cutsOf(form, text)]);
  return found.sort((a, b) => b.length - a.length).reduce((result, form) => result.replaceAll(form, HIDDEN), text);
}

/**
 * An API server's error about an object, safe to show. For an object that may hold secrets, the parts where the server
 * repeats a value are emptied first. Then every value of the object and every piece of one is hidden, since a webhook may
 * say anything.
 */
export function safeRefusal(
  message: string,
  object: Pick<
    RenderedObject,
    'apiVersion' | 'kind' | 'name' | 'namespace' | 'body' | 'sensitive' | 'lookedUp' | 'anonymous'
  >,
): string {
  if (!object.sensitive) return message.replace(/&value\.\w+\{Value:(.{0,200})\}$/gm, '$1');
  const known = [object.apiVersion, object.kind, ...(object.anonymous ? [] : [object.name, object.namespace ?? ''])];
  const emptied = message
    .replace(/(expected \w+), got .*/g, '$1')
    .replace(/((?:Invalid|Unsupported|Duplicate) value|Not found): [^"\n].*?(?=: [a-z]|$)/gm, `$1: ${HIDDEN}`)
    .replace(QUOTED, (whole, quoted?: string) =>
      quoted === undefined || known.includes(quoted.slice(1, -1)) ? whole : HIDDEN,
    );
  const content = parseExactJson(object.body);
  const encoded = leavesOf([valueAt(content, 'data') ?? null, valueAt(content, 'binaryData') ?? null]);
  const keys = keysOf(content);
  const copied = new Set(object.lookedUp ? freeKeysOf(content) : []);
  const isPlain = (key: string): boolean => key.length <= 100 && PLAIN_KEY.test(key) && !copied.has(key);
  const values = [
    ...leavesOf(content),
    object.namespace ?? '',
    ...encoded.map((text) => Buffer.from(text, 'base64').toString()),
    ...keys.filter((key) => !isPlain(key)),
  ].filter((value) => !known.includes(value));
  return hidePieces(hideValues(emptied, values).slice(0, MAX_REFUSAL), values, [...known, ...keys.filter(isPlain)]);
}

/** Hides each word that is a word of a value, however short, or the start of one, or that overlaps one. Case is ignored. */
function hidePieces(text: string, values: readonly string[], names: readonly string[]): string {
  const partsOf = (all: string): string[] => all.toLowerCase().match(ALPHANUMERIC) ?? [];
  const kept = new Set(partsOf([...names, HIDDEN].join(' ')));
  const haystack = ` ${[...new Set(partsOf(values.join(' ')))].join(' ')} `;
  const isPiece = (word: string): boolean => {
    if (kept.has(word) || SERVER_WORDS.has(word)) return false;
    if (word.length < MIN_LENGTH) return haystack.includes(` ${word} `);
    const size = Math.min(word.length, FRAGMENT);
    const windows = Array.from({ length: word.length - size + 1 }, (_, at) => word.slice(at, at + size));
    return windows.some((window) => haystack.includes(window));
  };
  return text.replace(CHUNK, (whole, chunk?: string) => {
    if (chunk === undefined) return whole;
    // Neither the index in a field's path nor an escape is part of a word.
    const words = partsOf(chunk.replace(/\[\d+\]|%[\dA-F]{2}|\\(?:[nrt]|x\w\w|u\w{4})/g, ' '));
    const isCutShort = /(\.\.\.|…)\W*$/.test(chunk) && haystack.includes(` ${words.at(-1)}`);
    return isCutShort || words.some(isPiece) ? HIDDEN : chunk;
  });
}

/** The prefixes of `form` that occur in the text before "...". */
function cutsOf(form: string, text: string): string[] {
  const head = form.slice(0, MIN_LENGTH);
  const cuts: string[] = [];
  for (let at = text.includes('...') ? text.indexOf(head) : -1; at !== -1; at = text.indexOf(head, at + 1)) {
    let length = MIN_LENGTH;
    while (length < form.length && text[at + length] === form[length]) length++;
    if (text.startsWith('...', at + length)) cuts.push(`${form.slice(0, length)}...`);
  }
  return cuts;
}

/** The decoded value, if it is text in base64. */
function decoded(value: string): string[] {
  const text = /^[A-Za-z\d+/=\s]+$/.test(value) ? Buffer.from(value, 'base64').toString() : '';
  return text === '' || text.includes('\ufffd') ? [] : [text];
}

/** The keys of the maps that take any key. */
function freeKeysOf(value: Json): string[] {
  return Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, item]) =>
    /^(data|binaryData|labels|annotations)$/.test(key) ? keysOf(item) : freeKeysOf(item),
  );
}

function leavesOf(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(leavesOf);
  if (isJsonObject(value)) return Object.values(value).flatMap(leavesOf);
  return value === null || typeof value === 'boolean' ? [] : [String(value)];
}

/** A run of text between white space, quotes, brackets and punctuation. `app.kubernetes.io/name` is one word. */
export const WORD = /[^\s"'`<>(){}[\]|,:;=\\]+/g;

export function wordsOf(text: string): string[] {
  return text.match(WORD) ?? [];
}

/**
 * The names that no secret value can have produced: the words of templates, and the keys of values. A Secret gives only
 * strings, so a key that comes out of one with `fromYaml` is not among them.
 */
export function publicNames(templates: readonly { text: string }[], values: Json[]): string[] {
  return [...new Set([...templates.flatMap(({ text }) => wordsOf(text)), ...keysOf(values)])];
}
