// What each operator does in Flux. Unlike in bash, `:?` and `:+` give a default, and `/` takes no wildcards.
import { hasDefault } from './expressions.js';

/** `reserve` is told of a length that may be far more than that of the inputs, before the text is built. */
export function applyOperator(
  operator: string,
  value: string,
  args: string[],
  reserve: (size: number) => void,
): string {
  const [first = '', second] = args;
  if (hasDefault(operator)) return value || first;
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
    case '/':
      return value.replace(first, () => second ?? '');
    case '//':
      reserve(value.split(first).length * (second?.length ?? 0));
      return value.replaceAll(first, () => second ?? '');
    case '/#':
      return second !== undefined && value.startsWith(first) ? second + value.slice(first.length) : value;
    case '/%':
      return second !== undefined && value.endsWith(first)
        ? value.slice(0, value.length - first.length) + second
        : value;
    default:
      return value;
  }
}

/** Offsets count bytes. One that is not a number leaves the value whole. */
function substring(value: string, args: string[]): string {
  if (!args.every((arg) => /^[-+]?\d+$/.test(arg))) return value;
  const [start = 0, length = Infinity] = args.map(Number);
  return Buffer.from(value).subarray(start).subarray(0, length).toString();
}

/** A glob that is malformed or matches nothing leaves the value whole. */
function withoutPrefix(value: string, glob: string, longest: boolean): string {
  const literal = (char: string): string => `\\u{${char.codePointAt(0)?.toString(16)}}`;
  const pattern = glob.replace(
    /\*+|\[(\^?)((?:\\.|[^\]\\])+)\]|\\?(.)/gsu,
    (token, not, set?: string, char?: string) => {
      if (set)
        return `[${not}${set.replace(/\\?(.)/gsu, (whole, one: string) => (whole === '-' ? whole : literal(one)))}]`;
      if (char === undefined) return longest ? '.*' : '.*?';
      if (token === '?') return '.';
      return token === '[' || token === '\\' ? '(?!)' : literal(char);
    },
  );
  try {
    return value.replace(new RegExp(`^${pattern}(?<=.)`, 'su'), '');
  } catch {
    return value;
  }
}

function reversed(text: string): string {
  return Array.from(text).reverse().join('');
}
