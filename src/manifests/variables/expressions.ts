// The syntax of Flux's post-build variables, which is that of its envsubst package. It looks like bash, and differs in details.
import { malformedInput } from '../errors.js';

export interface Variable {
  name: string;
  /** Such as `:=` or `%%`. `${#name}` has `length`, and `${name}` has the empty string. */
  operator: string;
  args: Expression[];
}

export type Expression = (string | Variable)[];

const NAME = /[\p{L}\p{Nd}_]+/uy;
const OPERATOR = /:[-=?+]?|=|[,^]{1,2}|\/[/#%]?|##?|%%?/y;
const MAX_DEPTH = 20;

export function hasDefault(operator: string): boolean {
  return /^(=|:.)$/.test(operator);
}

/** Every name that may be a variable of the text. */
export function variableNamesIn(text: string): string[] {
  return [...text.matchAll(new RegExp(String.raw`\$\{#?(${NAME.source})`, 'gu'))].map(([, name = '']) => name);
}

/** `$$` is a dollar sign, wherever it stands. `$name` is plain text. */
export function parseExpression(text: string): Expression {
  let at = 0;
  const take = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = at;
    const [found] = pattern.exec(text) ?? [];
    at += found?.length ?? 0;
    return found;
  };
  const need = (pattern: RegExp): string => take(pattern) ?? fail();
  const nested = (depth: number): Variable | undefined => (take(/\$\{/y) ? variable(depth + 1) : undefined);
  const argument = (depth: number, pattern = /(?:(?!\$\{)[^}])+/y): string | Variable => nested(depth) ?? need(pattern);
  const unescaped = (part: string | Variable): string | Variable =>
    typeof part === 'string' ? part.replace(/\$(\$)|\\([/\\])/g, '$1$2') : part;

  function argumentsOf(operator: string, depth: number): Expression[] {
    if (hasDefault(operator)) {
      const parts: Expression = [];
      while (text[at] !== '}') parts.push(argument(depth));
      return [parts];
    }
    if (operator === ':') {
      const start = argument(depth, /(?:(?!\$\{)[^:}])+/y);
      return take(/:+/y) ? [[start], [argument(depth)]] : [[start]];
    }
    if (!operator.startsWith('/')) return /^[#%]/.test(operator) ? [[argument(depth)]] : [];
    const old = unescaped(argument(depth, /(?:\$\$|\\[/\\]|(?!\$\{)[^/])+/y));
    need(/\/+/y);
    return text[at] === '}' ? [[old]] : [[old], [unescaped(argument(depth, /(?:\$\$|(?!\$\{)[^}])+/y))]];
  }

  function variable(depth: number): Variable {
    if (depth > MAX_DEPTH) fail();
    const isLength = take(/#/y) !== undefined;
    const name = need(NAME);
    const operator = isLength ? 'length' : (take(OPERATOR) ?? '');
    const args = argumentsOf(operator, depth);
    need(/\}/y);
    return { name, operator, args };
  }

  const parts: Expression = [];
  while (at < text.length) parts.push(nested(0) ?? (take(/\$\$/y) ? '$' : need(/[^$]+|\$/y)));
  return parts;
}

export const HOW_TO_ESCAPE =
  'To keep the text, write $${ for ${, or annotate the object with kustomize.toolkit.fluxcd.io/substitute: disabled';

function fail(): never {
  throw malformedInput(`a \${ } is malformed. ${HOW_TO_ESCAPE}`);
}
