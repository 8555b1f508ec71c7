import { isJsonObject, parseJson } from '../api/json.js';
import { wordsOf } from '../render/public-names.js';

/** What appears literally in a chart's own files, and so is no secret. */
export interface ChartText {
  /** The words of its templates and values, the strings of its schemas, and the steps of its paths. */
  names: ReadonlySet<string>;
  /** Each two words that follow each other in a template, by `pairKey`. */
  pairs: ReadonlySet<string>;
}

/** How much of a chart is read, since that happens on the main thread. The rest counts as unknown. */
const MAX_BYTES = 4 * 1024 * 1024;

const TEMPLATE = /(^|\/)templates\//;
const SCHEMA = /(^|\/)values\.schema\.json$/;
const SETTINGS = /(^|\/)(Chart|requirements|values)\.yaml$/;
const ESCAPE_OR_VERB = /\\[nt]|%[-+#\d.]{0,5}[a-zA-Z]/g;

export function chartTextOf(files: ReadonlyMap<string, Buffer>): ChartText {
  const names = new Set([...files.keys()].flatMap((path) => path.split('/')));
  const pairs = new Set<string>();
  let left = MAX_BYTES;
  const textsOf = (pattern: RegExp): string[] =>
    [...files].flatMap(([path, content]) => {
      if (!pattern.test(path) || content.length > left) return [];
      left -= content.length;
      return content.toString();
    });
  const addWords = (words: string[]): void => {
    for (const word of words) for (const name of [word, ...word.split('.')]) names.add(name);
  };
  for (const text of textsOf(SCHEMA)) for (const name of stringsOf(parseJson(text))) names.add(name);
  for (const text of textsOf(TEMPLATE)) {
    const words = wordsOf(text.replace(ESCAPE_OR_VERB, ' ')).filter((word) => word !== '.');
    addWords(words);
    words.forEach((word, at) => pairs.add(pairKey(words[at - 1] ?? '', word)));
  }
  for (const text of textsOf(SETTINGS)) addWords(wordsOf(text));
  return { names, pairs };
}

export function pairKey(first: string, second: string): string {
  return `${first} ${second}`;
}

function stringsOf(schema: unknown): string[] {
  const parts = [schema];
  for (const part of parts) {
    const inner: unknown[] = isJsonObject(part) ? Object.entries(part).flat() : Array.isArray(part) ? part : [];
    for (const item of inner) parts.push(item);
  }
  return parts.filter((part) => typeof part === 'string');
}
