// What each operator does in Flux. Unlike in bash, `:?` and `:+` give a default, and `/` takes no wildcards.
import { hasDefault } from './expressions.js';

/**
 * Applies an operator to a variable's value. Before a result that may be far longer than the inputs is built, `reserve`
 * is called with its length.
 */
export function applyOperator(
  operator: string,
  value: string,
  args: string[],
  reserve: (size: number) => void,
): string {
  const [first = ''] = args;
  if (hasDefault(operator)) return value || first;
  if (operator.startsWith('/')) return replace(operator, value, args, reserve);
  switch (operator) {
    case 'length':
      return String(Buffer.byteLength(value));
    case ',':
      return value.replace(/^./u, (char) => char.toLowerCase());
    case ',,':
      return value.toLowerCase();
    case '^':
      return value.replace(/^./u, (char) => char.toUpperCase());
    case '^^':
      return value.toUpperCase();
    case ':':
      return substring(value, args);
    case '#':
    case '##':
      return withoutPrefix(value, first, operator === '##');
    case '%':
    case '%%':
      return reversed(withoutPrefix(reversed(value), reversed(first), operator === '%%'));
    default:
      return value;
  }
}

/** The operators that replace the first occurrence of a text, every occurrence, a prefix or a suffix. */
function replace(operator: string, value: string, args: string[], reserve: (size: number) => void): string {
  const [searched = '', replacement] = args;
  if (operator === '/') return value.replace(searched, () => replacement ?? '');
  if (operator === '//') {
    reserve(value.split(searched).length * (replacement?.length ?? 0));
    return value.replaceAll(searched, () => replacement ?? '');
  }
  if (replacement === undefined) return value;
  if (operator === '/#' && value.startsWith(searched)) return replacement + value.slice(searched.length);
  if (operator === '/%' && value.endsWith(searched))
    return value.slice(0, value.length - searched.length) + replacement;
  return value;
}

/** The offset and the length count bytes. If either is not a number, the value is left whole. */
function substring(value: string, args: string[]): string {
  if (!args.every((arg) => /^[-+]?\d+$/.test(arg))) return value;
  const [start = 0, length = Infinity] = args.map(Number);
  return Buffer.from(value).subarray(start).subarray(0, length).toString();
}

/** Removes the prefix that matches a glob. A glob that is malformed or matches nothing leaves the value whole. */
function withoutPrefix(value: string, glob: string, longest: boolean): string {
  const pattern = globToPattern(glob, longest);
  try {
    return value.replace(new RegExp(`^${pattern}(?<=.)`, 'su'), '');
  } catch {
    return value;
  }
}

/** A run of stars, a character class, or one character that may be escaped. */
const GLOB_TOKEN = /\*+|\[(\^?)((?:\\.|[^\]\\])+)\]|\\?(.)/gsu;
const MATCHES_NOTHING = '(?!)';

function globToPattern(glob: string, longest: boolean): string {
  return glob.replace(GLOB_TOKEN, (token, negation: string, members?: string, char?: string) => {
    if (members) return `[${negation}${escapeClassMembers(members)}]`;
    if (char === undefined) return longest ? '.*' : '.*?';
    if (token === '?') return '.';
    if (token === '[' || token === '\\') return MATCHES_NOTHING;
    return escapeCharacter(char);
  });
}

function escapeClassMembers(members: string): string {
  return members.replace(/\\?(.)/gsu, (token, char: string) => (token === '-' ? token : escapeCharacter(char)));
}

function escapeCharacter(char: string): string {
  return `\\u{${char.codePointAt(0)?.toString(16)}}`;
}

function reversed(text: string): string {
  return Array.from(text).reverse().join('');
}
