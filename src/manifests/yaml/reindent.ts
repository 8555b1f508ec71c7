import { CST, Lexer } from 'yaml';

interface Token {
  type: CST.TokenType | null;
  source: string;
  offset: number;
}

const MAX_REPAIRS = 200;

/**
 * kubectl lets the later lines of a quoted string, `[...]` or `{...}` start at any column, where the standard wants them
 * indented. Leading space means nothing there, so this adds it. Line numbers stay as they are.
 */
export function reindent(original: string): string {
  let text = original;
  let lastRepaired = -1;
  for (let repairs = 0; repairs < MAX_REPAIRS; repairs++) {
    const start = firstCutShort(text);
    if (start === undefined || start <= lastRepaired) break;
    const length = lengthOfValue(text.slice(start));
    if (length === undefined) break;
    const padding = ' '.repeat(Math.min(start - text.lastIndexOf('\n', start), 256));
    const value = text.slice(start, start + length).replaceAll('\n', `\n${padding}`);
    text = text.slice(0, start) + value + text.slice(start + length);
    lastRepaired = start;
  }
  return text;
}

/** The offset of the first value that the lexer gave up on for lack of indentation. */
function firstCutShort(text: string): number | undefined {
  const open: number[] = [];
  for (const token of tokenize(text)) {
    if (opens(token)) open.push(token.offset);
    else if (closes(token)) open.pop();
    else if (token.type === 'flow-error-end') return open[0];
    else if (isQuoted(token) && !isClosed(token.source)) return open[0] ?? token.offset;
  }
  return undefined;
}

/** The length of the value that opens `text`. At the top level the lexer needs no indentation. */
function lengthOfValue(text: string): number | undefined {
  let depth = 0;
  for (const token of tokenize(text)) {
    if (opens(token)) depth++;
    else if ((closes(token) && --depth === 0) || (isQuoted(token) && depth === 0)) {
      return token.offset + token.source.length;
    }
  }
  return undefined;
}

function* tokenize(text: string): Generator<Token> {
  let offset = 0;
  let scalarIsNext = false;
  for (const source of new Lexer().lex(text)) {
    const type: Token['type'] = scalarIsNext ? null : CST.tokenType(source);
    scalarIsNext = type === 'scalar';
    yield { type, source, offset };
    if (type !== 'scalar' && type !== 'doc-mode' && type !== 'flow-error-end') offset += source.length;
  }
}

function opens({ type }: Token): boolean {
  return type === 'flow-map-start' || type === 'flow-seq-start';
}

function closes({ type }: Token): boolean {
  return type === 'flow-map-end' || type === 'flow-seq-end';
}

function isQuoted({ type }: Token): boolean {
  return type === 'single-quoted-scalar' || type === 'double-quoted-scalar';
}

function isClosed(source: string): boolean {
  const quote = source.charAt(0);
  return source
    .slice(1)
    .replace(quote === '"' ? /\\[^]/g : /''/g, '')
    .endsWith(quote);
}
