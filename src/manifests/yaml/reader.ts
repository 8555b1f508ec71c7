import {
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type ErrorCode,
  type ParsedNode,
  type YAMLError,
} from 'yaml';
import { overLimit, type Limits } from '../../api/limits.js';
import type { Json } from '../../lib/json.js';
import { InputError, malformedInput } from '../errors.js';
import { countNewlines, normalizeText } from '../text.js';
import { reindent } from './reindent.js';
import { ValueBuilder, type StringHook } from './values.js';

export interface YamlDocument {
  value: Json;
  line: number;
  /** The line of each item, if the document is a list or has `items`. */
  itemLines: number[];
}

export type Path = (string | number)[];

interface Parsed {
  root: ParsedNode | null;
  error: YAMLError | undefined;
  lineAt: (offset: number) => number;
}

// The library's own messages can quote the source, which may be a Secret.
const EXPLANATIONS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a double-quoted string has an unknown escape',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value that holds ": " needs quotes',
  BLOCK_IN_FLOW: 'a block stands inside [...] or {...}',
  KEY_OVER_1024_CHARS: 'a key is longer than 1024 characters',
  MISSING_CHAR: 'a closing quote or bracket, a comma, a colon or a space is missing',
  MULTILINE_IMPLICIT_KEY: 'a key has no colon, or the indentation is wrong',
  MULTIPLE_DOCS: 'a second document needs "---" before it',
  TAB_AS_INDENT: 'a tab is used for indentation',
  UNEXPECTED_TOKEN: 'something stands here that does not belong',
};

// oxlint-disable-next-line no-control-regex
const CONTROL_CHARACTER = /[\x00-\x08\x0b\x0c\x0e-\x1f]/;

/** Reads YAML or JSON as kubectl does. Empty documents are left out. */
export function readYaml(source: string, limits: Limits, onString?: StringHook): YamlDocument[] {
  const text = normalizeText(source);
  const control = text.search(CONTROL_CHARACTER);
  if (control !== -1)
    throw malformedInput('invalid YAML: it holds a control character', countNewlines(text.slice(0, control)) + 1);
  const builder = new ValueBuilder(limits, onString);
  const documents: YamlDocument[] = [];
  for (const piece of splitDocuments(text)) {
    const { root, lineAt } = parseLeniently(piece, limits);
    if (root === null) continue;
    const lineOf = (node: ParsedNode): number => lineAt(node.range[0]);
    const value = builder.document(root, lineOf);
    const items: unknown = isMap(root) ? root.get('items', true) : root;
    const itemLines = isSeq<ParsedNode>(items) ? items.items.map(lineOf) : [];
    if (value !== null) documents.push({ value, line: lineOf(root), itemLines });
  }
  return documents;
}

/** Reads a file that holds one value at most. */
export function readYamlValue(source: string, limits: Limits): Json {
  const [first, second] = readYaml(source, limits);
  if (second) throw new InputError('only one YAML document may stand here', second.line);
  return first?.value ?? null;
}

/**
 * The line of a field in the object that starts at line `start`, or of its nearest ancestor that is present. For a
 * block scalar it is the first line of the text.
 */
export function lineOfPath(source: string, start: number, path: Path): number {
  const piece = splitDocuments(normalizeText(source)).findLast(({ line }) => line <= start);
  if (!piece) return start;
  const { root, lineAt } = parse({ ...piece, text: reindent(piece.text) });
  const lineOf = (node: unknown): number | undefined =>
    isNode(node) && node.range ? lineAt(node.range[0]) : undefined;
  const list: unknown = isMap(root) && /List$/.test(String(root.get('kind'))) ? root.get('items', true) : root;
  let node: unknown = isSeq(list) ? list.items.find((item) => lineOf(item) === start) : root;
  let line = start;
  for (const step of path) {
    const pair = isMap(node) ? node.items.findLast(({ key }) => isScalar(key) && key.source === `${step}`) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    line = lineOf(pair?.key ?? node) ?? line;
  }
  return isScalar(node) && node.type?.startsWith('BLOCK') ? line + 1 : line;
}

function parseLeniently(piece: Piece, limits: Limits): Parsed {
  const strict = parse(piece);
  const { error } = strict;
  if (!error) return strict;
  const line = strict.lineAt(error.pos[0]);
  if (error.code === 'RESOURCE_EXHAUSTION') throw new InputError(overLimit('maxYamlDepth', limits), line);
  const text = reindent(piece.text);
  const repaired = text === piece.text ? strict : parse({ ...piece, text });
  if (!repaired.error) return repaired;
  const explanation = EXPLANATIONS[error.code] ?? error.code.toLowerCase().replaceAll('_', ' ');
  throw malformedInput(`invalid YAML: ${explanation}`, line);
}

function parse({ text, line }: Piece): Parsed {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    schema: 'failsafe',
    resolveKnownTags: false,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'error',
    lineCounter,
  });
  // An error at the very end belongs to the last line that is not blank.
  const lastOffset = Math.max(text.trimEnd().length - 1, 0);
  return {
    root: document.contents,
    error: document.errors.find(({ code }) => code === 'RESOURCE_EXHAUSTION') ?? document.errors[0],
    lineAt: (offset) => line + Math.max(lineCounter.linePos(Math.min(offset, lastOffset)).line, 1) - 1,
  };
}

/** The text of one document, and the line of the file that it starts on. */
export interface Piece {
  text: string;
  line: number;
}

/** Cuts a file into documents as kubectl does: a run of JSON values, or YAML between lines that start with `---`. */
export function splitDocuments(text: string): Piece[] {
  return splitJson(text) ?? splitYaml(text);
}

function splitYaml(text: string): Piece[] {
  // kubectl adds a missing final newline, which matters to a block scalar at the end of the file.
  const lines = text.replace(/\n$/, '').split('\n');
  const pieces: Piece[] = [];
  let start = 0;
  const cutAt = (end: number): void => {
    if (end > start) pieces.push({ text: `${lines.slice(start, end).join('\n')}\n`, line: start + 1 });
    start = end + 1;
  };
  lines.forEach((line, index) => {
    if (!line.startsWith('---')) return;
    if (!/^---\s*(#.*)?$/.test(line)) throw new InputError('only a comment may follow "---" on its line', index + 1);
    cutAt(index);
  });
  cutAt(lines.length);
  return pieces;
}

function splitJson(text: string): Piece[] | undefined {
  const pieces: Piece[] = [];
  let line = 1;
  let start = 0;
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const char = text.charAt(at);
    if (inString) {
      if (char === '\\') at++;
      else if (char === '"') inString = false;
    } else if (char === '{' || char === '[') depth++;
    else if (depth === 0 && char.trim() !== '') return undefined;
    else if (char === '"') inString = true;
    else if ((char === '}' || char === ']') && --depth === 0) {
      const piece = text.slice(start, at + 1);
      if (!isJson(piece)) return undefined;
      // Valid JSON has tabs only between tokens, where YAML would take them for indentation.
      pieces.push({ text: piece.replaceAll('\t', ' '), line });
      line += countNewlines(piece);
      start = at + 1;
    }
  }
  return depth === 0 ? pieces : undefined;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
