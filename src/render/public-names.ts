import { keysOf, type Json } from '../api/json.js';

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
