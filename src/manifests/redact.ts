// Hides secret values in messages that others wrote, such as an API server's, a webhook's or Helm's.
import type { Problem } from '../api/reasons.js';
import { collectKeys, isJsonObject, parseExactJson, valueAt, type Json } from '../lib/json.js';
import type { RenderedObject } from './job.js';

export const HIDDEN = '[hidden]';

/** The advice that is appended to a message with a hidden part. */
export const SHOW_SECRETS =
  ' (What could come from a Secret is hidden. "outfitter render --show-secrets" shows the whole message.)';

/** The shortest value that is hidden. A shorter one occurs in ordinary words, and hiding it there would reveal it. */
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

/** Matches the name of a field, a label, a file or a variable. A secret token does not look like such a name. */
const PLAIN_KEY = /^(?:(?:[a-z]+(?:[A-Z]{1,6}[a-z]+){0,6}[A-Z]{0,5}|[A-Z]+|k8s)\d{0,3}(?:[./_-]|$))+$/;

/** The API server's own words. They are shown even if a script or a file in the object contains them. */
const SERVER_WORDS = new Set(
  `a admission an and are be by calling cannot character characters consist create declared denied duplicate empty end error
  exceeded expected failed field for forbidden found from in invalid is it key least long may more must name no not object of or
  patch request required schema set specified start supported than the to too type typed unknown unsupported valid value values
  webhook when with`.split(/\s+/),
);

/** The problem with `hide` applied to each of its texts. */
export function redactProblem(problem: Problem, hide: (text: string) => string): Problem {
  return { ...problem, message: hide(problem.message), detail: problem.detail && hide(problem.detail) };
}

/**
 * Hides each of the values in a text. A value is found whole or line by line: as it is, escaped, converted to or from
 * base64, or cut short by "...". Other text that was derived from a value is not found.
 */
export function hideValues(text: string, values: readonly string[]): string {
  const forms = values
    .flatMap(withDecodedForm)
    .flatMap((value) => [value, ...value.split('\n').map((line) => line.trim())])
    .filter((value) => value.length >= MIN_LENGTH)
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1), Buffer.from(value).toString('base64')]);
  const occurring = [...new Set(forms)].flatMap((form) => {
    const cuts = findCutPrefixes(form, text);
    return text.includes(form) ? [form, ...cuts] : cuts;
  });
  const longestFirst = occurring.sort((a, b) => b.length - a.length);
  return longestFirst.reduce((result, form) => result.replaceAll(form, HIDDEN), text);
}

/**
 * Makes an API server's error about an object safe to show. If the object may contain secrets, the parts where the
 * server repeats a value are hidden first. Then every value of the object is hidden, and every piece of a value, since
 * a webhook may say anything.
 */
export function safeRefusal(
  message: string,
  object: Pick<
    RenderedObject,
    'apiVersion' | 'kind' | 'name' | 'namespace' | 'body' | 'sensitive' | 'lookedUp' | 'anonymous'
  >,
): string {
  if (!object.sensitive) return message.replace(/&value\.\w+\{Value:(.{0,200})\}$/gm, '$1');

  const identity = [object.apiVersion, object.kind];
  if (!object.anonymous) identity.push(object.name, object.namespace ?? '');
  const content = parseExactJson(object.body);
  const { plainKeys, secretKeys } = classifyKeys(content, object.lookedUp ?? false);
  const candidates = [...collectScalars(content), object.namespace ?? '', ...decodeData(content), ...secretKeys];
  const secrets = candidates.filter((value) => !identity.includes(value));

  const withoutRepeats = hideRepeatedValues(message, identity);
  const withoutValues = hideValues(withoutRepeats, secrets).slice(0, MAX_REFUSAL);
  return hidePieces(withoutValues, secrets, [...identity, ...plainKeys]);
}

/** Hides the places where an API server is known to repeat a value. A quoted text that is among `shown` stays. */
function hideRepeatedValues(message: string, shown: readonly string[]): string {
  return message
    .replace(/(expected \w+), got .*/g, '$1')
    .replace(/((?:Invalid|Unsupported|Duplicate) value|Not found): [^"\n].*?(?=: [a-z]|$)/gm, `$1: ${HIDDEN}`)
    .replace(QUOTED, (whole, quoted?: string) =>
      quoted === undefined || shown.includes(quoted.slice(1, -1)) ? whole : HIDDEN,
    );
}

/** A key may be secret if it does not look like a name, or if a chart may have copied it from what it looked up. */
function classifyKeys(content: Json, isLookedUp: boolean): { plainKeys: string[]; secretKeys: string[] } {
  const copied = new Set(isLookedUp ? collectFreeKeys(content) : []);
  const isPlain = (key: string): boolean => key.length <= 100 && PLAIN_KEY.test(key) && !copied.has(key);
  const keys = collectKeys(content);
  return { plainKeys: keys.filter(isPlain), secretKeys: keys.filter((key) => !isPlain(key)) };
}

/** The values of `data` and `binaryData`, decoded from base64. */
function decodeData(content: Json): string[] {
  const encoded = collectScalars([valueAt(content, 'data') ?? null, valueAt(content, 'binaryData') ?? null]);
  return encoded.map((text) => Buffer.from(text, 'base64').toString());
}

/**
 * Hides each word of the text that is a word of a value, however short, or is the start of such a word, or overlaps
 * one. The words of `names` stay. Case is ignored.
 */
function hidePieces(text: string, values: readonly string[], names: readonly string[]): string {
  const splitWords = (all: string): string[] => all.toLowerCase().match(ALPHANUMERIC) ?? [];
  const shownWords = new Set(splitWords([...names, HIDDEN].join(' ')));
  const haystack = ` ${[...new Set(splitWords(values.join(' ')))].join(' ')} `;
  const isPiece = (word: string): boolean => {
    if (shownWords.has(word) || SERVER_WORDS.has(word)) return false;
    if (word.length < MIN_LENGTH) return haystack.includes(` ${word} `);
    const size = Math.min(word.length, FRAGMENT);
    const windows = Array.from({ length: word.length - size + 1 }, (_, at) => word.slice(at, at + size));
    return windows.some((window) => haystack.includes(window));
  };
  return text.replace(CHUNK, (whole, chunk?: string) => {
    if (chunk === undefined) return whole;
    // Neither the index in a field's path nor an escape is part of a word.
    const words = splitWords(chunk.replace(/\[\d+\]|%[\dA-F]{2}|\\(?:[nrt]|x\w\w|u\w{4})/g, ' '));
    const isCutShort = /(\.\.\.|…)\W*$/.test(chunk) && haystack.includes(` ${words.at(-1)}`);
    return isCutShort || words.some(isPiece) ? HIDDEN : chunk;
  });
}

/** The prefixes of `form` that occur in the text before "...", each with those dots. */
function findCutPrefixes(form: string, text: string): string[] {
  if (!text.includes('...')) return [];
  const head = form.slice(0, MIN_LENGTH);
  const cuts: string[] = [];
  for (let at = text.indexOf(head); at !== -1; at = text.indexOf(head, at + 1)) {
    let length = MIN_LENGTH;
    while (length < form.length && text[at + length] === form[length]) length++;
    if (text.startsWith('...', at + length)) cuts.push(`${form.slice(0, length)}...`);
  }
  return cuts;
}

/** The value, and also what it decodes to if it is text in base64. */
function withDecodedForm(value: string): string[] {
  if (!/^[A-Za-z\d+/=\s]+$/.test(value)) return [value];
  const decoded = Buffer.from(value, 'base64').toString();
  const isText = decoded !== '' && !decoded.includes('\ufffd');
  return isText ? [value, decoded] : [value];
}

/** The keys of the maps that take any key. */
function collectFreeKeys(value: Json): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    /^(data|binaryData|labels|annotations)$/.test(key) ? collectKeys(item) : collectFreeKeys(item),
  );
}

function collectScalars(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(collectScalars);
  if (isJsonObject(value)) return Object.values(value).flatMap(collectScalars);
  return value === null || typeof value === 'boolean' ? [] : [String(value)];
}

/** A run of text between white space, quotes, brackets and punctuation. `app.kubernetes.io/name` is one word. */
export const WORD = /[^\s"'`<>(){}[\]|,:;=\\]+/g;

export function splitIntoWords(text: string): string[] {
  return text.match(WORD) ?? [];
}

/**
 * The names that no secret value can have produced: the words of templates, and the keys of values. A Secret gives only
 * strings, so a key that comes out of one with `fromYaml` is not among them.
 */
export function publicNames(templates: readonly { text: string }[], values: Json[]): string[] {
  return [...new Set([...templates.flatMap(({ text }) => splitIntoWords(text)), ...collectKeys(values)])];
}
