import { isJsonObject, valueAt, type Json } from '../api/json.js';
import type { RenderedObject } from '../render/job.js';

export const HIDDEN = '[hidden]';

/** Anything shorter turns up in ordinary words, and hiding it there would show what it is. */
const MIN_LENGTH = 4;

/** Hides each of the values in a text: whole or line by line, as it is, escaped, or in base64. */
export function hideValues(text: string, values: readonly string[]): string {
  const forms = values
    .flatMap((value) => [value, ...value.split('\n').map((line) => line.trim())])
    .filter((value) => value.length >= MIN_LENGTH)
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1), Buffer.from(value).toString('base64')]);
  const found = [...new Set(forms)].filter((form) => text.includes(form)).sort((a, b) => b.length - a.length);
  return found.reduce((result, form) => result.replaceAll(form, HIDDEN), text);
}

/**
 * An API server's refusal of an object, fit to show. For an object that may hold secrets, the places where the server
 * repeats a value are emptied first, and then every value of the object is hidden, since a webhook may say anything.
 */
export function safeRefusal(
  message: string,
  object: Pick<RenderedObject, 'apiVersion' | 'kind' | 'name' | 'namespace' | 'body' | 'sensitive'>,
): string {
  if (!object.sensitive) return message.replace(/&value\.\w+\{Value:(.{0,200})\}$/gm, '$1');
  const known = [object.apiVersion, object.kind, object.name, object.namespace];
  const emptied = message
    .replace(/(expected \w+), got .*/g, '$1')
    .replace(/((?:Invalid|Unsupported|Duplicate) value|Not found): [^"\n].*?(?=: [a-z]|$)/gm, `$1: ${HIDDEN}`)
    .replace(
      /(?:(?:webhook|unknown field) |supported values: (?:"[^"]*", )*)"[^"]*"|("(?:[^"\\]|\\.)*")/g,
      (whole, quoted?: string) => (quoted === undefined || known.includes(quoted.slice(1, -1)) ? whole : HIDDEN),
    );
  const content = JSON.parse(object.body) as Json;
  const encoded = leavesOf([valueAt(content, 'data') ?? null, valueAt(content, 'binaryData') ?? null]);
  const values = [...leavesOf(content), ...encoded.map((text) => Buffer.from(text, 'base64').toString())];
  return hideValues(
    emptied,
    values.filter((value) => !known.includes(value)),
  );
}

function leavesOf(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(leavesOf);
  if (isJsonObject(value)) return Object.values(value).flatMap(leavesOf);
  return value === null || typeof value === 'boolean' ? [] : [String(value)];
}
