// Parses Flux's post-build variables. Their syntax is that of Flux's envsubst package, which looks like bash but
// differs in details.
import { malformedInput } from '../errors.js';

export interface Variable {
  name: string;
  /** The operator, such as `:=` or `%%`. `${#name}` has `length`, and `${name}` has the empty string. */
  operator: string;
  args: VariableText[];
}

/** A text, split into its literal parts and its variables. */
export type VariableText = (string | Variable)[];

const NAME = /[\p{L}\p{Nd}_]+/uy;
const OPERATOR = /:[-=?+]?|=|[,^]{1,2}|\/[/#%]?|##?|%%?/y;
const MAX_DEPTH = 20;

// The literal text of each kind of argument. It ends at a nested variable or at the argument's delimiter.
const ARGUMENT = /(?:(?!\$\{)[^}])+/y;
const OFFSET = /(?:(?!\$\{)[^:}])+/y;
const SEARCH_TEXT = /(?:\$\$|\\[/\\]|(?!\$\{)[^/])+/y;
const REPLACEMENT = /(?:\$\$|(?!\$\{)[^}])+/y;

export function hasDefault(operator: string): boolean {
  return /^(=|:.)$/.test(operator);
}

/** Every name that may be a variable of the text. */
export function variableNamesIn(text: string): string[] {
  return [...text.matchAll(new RegExp(String.raw`\$\{#?(${NAME.source})`, 'gu'))].map(([, name = '']) => name);
}

/** Splits a text at its variables. `$$` is a dollar sign wherever it stands, and `$name` is plain text. */
export function parseVariables(text: string): VariableText {
  return new VariableParser(text).parse();
}

class VariableParser {
  private position = 0;

  constructor(private readonly text: string) {}

  parse(): VariableText {
    const parts: VariableText = [];
    while (this.position < this.text.length) {
      if (this.take(/\$\{/y)) parts.push(this.readVariable(1));
      else if (this.take(/\$\$/y)) parts.push('$');
      else parts.push(this.expect(/[^$]+|\$/y));
    }
    return parts;
  }

  /** Reads what follows a `${`. */
  private readVariable(depth: number): Variable {
    if (depth > MAX_DEPTH) fail();
    const isLength = this.take(/#/y) !== undefined;
    const name = this.expect(NAME);
    const operator = isLength ? 'length' : (this.take(OPERATOR) ?? '');
    const args = this.readArguments(operator, depth);
    this.expect(/\}/y);
    return { name, operator, args };
  }

  private readArguments(operator: string, depth: number): VariableText[] {
    if (hasDefault(operator)) return [this.readDefault(depth)];
    if (operator === ':') return this.readRange(depth);
    if (operator.startsWith('/')) return this.readReplacement(depth);
    if (/^[#%]/.test(operator)) return [[this.readPart(ARGUMENT, depth)]];
    return [];
  }

  /** Only a default may mix literal text and variables. */
  private readDefault(depth: number): VariableText {
    const parts: VariableText = [];
    while (!this.isAtClosingBrace()) parts.push(this.readPart(ARGUMENT, depth));
    return parts;
  }

  /** Reads `offset` or `offset:length`. */
  private readRange(depth: number): VariableText[] {
    const offset = this.readPart(OFFSET, depth);
    if (!this.take(/:+/y)) return [[offset]];
    return [[offset], [this.readPart(ARGUMENT, depth)]];
  }

  /** Reads `old/` or `old/new`. */
  private readReplacement(depth: number): VariableText[] {
    const searched = withoutEscapes(this.readPart(SEARCH_TEXT, depth));
    this.expect(/\/+/y);
    if (this.isAtClosingBrace()) return [[searched]];
    return [[searched], [withoutEscapes(this.readPart(REPLACEMENT, depth))]];
  }

  /** Reads a nested variable, or else literal text. */
  private readPart(literal: RegExp, depth: number): string | Variable {
    return this.take(/\$\{/y) ? this.readVariable(depth + 1) : this.expect(literal);
  }

  private isAtClosingBrace(): boolean {
    return this.text[this.position] === '}';
  }

  /** Consumes the text that a sticky pattern matches at the current position, if it matches. */
  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.text)?.[0];
    this.position += match?.length ?? 0;
    return match;
  }

  private expect(pattern: RegExp): string {
    return this.take(pattern) ?? fail();
  }
}

function withoutEscapes(part: string | Variable): string | Variable {
  return typeof part === 'string' ? part.replace(/\$(\$)|\\([/\\])/g, '$1$2') : part;
}

export const HOW_TO_ESCAPE =
  'To keep the text, write $${ for ${, or annotate the object with kustomize.toolkit.fluxcd.io/substitute: disabled';

function fail(): never {
  throw malformedInput(`a \${ } is malformed. ${HOW_TO_ESCAPE}`);
}
