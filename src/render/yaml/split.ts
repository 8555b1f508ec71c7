import { InputError } from '../errors.js';
import { countNewlines } from '../text.js';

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
