// Reads YAML and JSON files as kubectl does, with line numbers, and with errors that never quote the source.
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
import { parseJson, type Json } from '../../lib/json.js';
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

/** Reads a file that contains one value at most. */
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
  const items = findListItems(root);
  let node: unknown = items ? items.find((item) => lineOf(item) === start) : root;
  let line = start;
  for (const step of path) {
    const { key, value } = findChild(node, step);
    node = value;
    line = lineOf(key ?? value) ?? line;
  }
  return isScalar(node) && node.type?.startsWith('BLOCK') ? line + 1 : line;
}

/** The items of a document that is a sequence, or of a kind such as `List`. */
function findListItems(root: ParsedNode | null): unknown[] | undefined {
  const isListKind = isMap(root) && /List$/.test(String(root.get('kind')));
  const list: unknown = isListKind ? root.get('items', true) : root;
  return isSeq(list) ? list.items : undefined;
}

/** The nodes of a map's key and its value, or the node of a sequence's item. */
function findChild(node: unknown, step: Path[number]): { key?: unknown; value?: unknown } {
  if (isSeq(node)) return { value: node.items[Number(step)] };
  if (!isMap(node)) return {};
  return node.items.findLast(({ key }) => isScalar(key) && key.source === `${step}`) ?? {};
}

/** Parses a document. If that fails, it is tried again with the indentation that kubectl does not ask for. */
function parseLeniently(piece: DocumentText, limits: Limits): Parsed {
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

function parse({ text, line }: DocumentText): Parsed {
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
interface DocumentText {
  text: string;
  line: number;
}

/** Cuts a file into documents as kubectl does: a run of JSON values, or YAML between lines that start with `---`. */
function splitDocuments(text: string): DocumentText[] {
  return splitJson(text) ?? splitYaml(text);
}

function splitYaml(text: string): DocumentText[] {
  // kubectl adds a missing final newline, which matters to a block scalar at the end of the file.
  const lines = text.replace(/\n$/, '').split('\n');
  const pieces: DocumentText[] = [];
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

/** Returns undefined unless the whole text is a run of JSON objects and arrays. */
function splitJson(text: string): DocumentText[] | undefined {
  const pieces: DocumentText[] = [];
  let line = 1;
  let start = 0;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text.charAt(at);
    if (char === '{' || char === '[') {
      depth++;
    } else if (depth === 0) {
      if (char.trim() !== '') return undefined;
    } else if (char === '"') {
      at = findClosingQuote(text, at);
    } else if (char === '}' || char === ']') {
      depth--;
      if (depth > 0) continue;
      const piece = text.slice(start, at + 1);
      if (parseJson(piece) === undefined) return undefined;
      // Valid JSON has tabs only between tokens, where YAML would take them for indentation.
      pieces.push({ text: piece.replaceAll('\t', ' '), line });
      line += countNewlines(piece);
      start = at + 1;
    }
  }
  return depth === 0 ? pieces : undefined;
}

/** The offset of the quote that closes a JSON string, or one past the text if there is none. */
function findClosingQuote(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}
