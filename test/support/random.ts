import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export function seeded(seed) {
  let draws = 0;
  const below = (bound) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % bound;
  return { below, pick: (items) => items[below(items.length)] };
}

const AWKWARD = [
  ...[
    '',
    ' ',
    '\n',
    '\t',
    '\r',
    ': ',
    ' #',
    '- ',
    '---',
    '...',
    '"',
    "'",
    '\\',
    '{',
    '}',
    '[',
    ']',
    ',',
    '&a',
    '*a',
    '!',
    '|',
    '>',
  ],
  ...[
    'yes',
    'N',
    'null',
    '~',
    '0644',
    '1_000',
    '1e3',
    '.inf',
    '12:30',
    '2027-01-05',
    '<<',
    '=',
    '?',
    '%',
    '@',
    '/',
    '~1',
    '0',
    '-',
  ],
  ...['é', '😀', '\u0085', '\u2028', '\ufeff', '__proto__', 'constructor', 'word'],
];

export const awkwardText = ({ below, pick }) => Array.from({ length: below(4) }, () => pick(AWKWARD)).join('');

/** A JSON value whose keys and strings are ones that YAML or JavaScript has a meaning for. */
export function awkwardValue(random, depth = 3) {
  const some = (make) => Array.from({ length: random.below(4) }, make);
  const choice = random.below(depth > 0 ? 7 : 3);
  if (choice === 0) return random.pick([null, true, false, 0, -7, 1.5, 1e21, 2 ** 40]);
  if (choice < 3) return awkwardText(random);
  if (choice < 5) return some(() => awkwardValue(random, depth - 1));
  return Object.fromEntries(some(() => [awkwardText(random), awkwardValue(random, depth - 1)]));
}

/** The text after a few cuts, repeats and insertions. */
export function mangled(random, text, insertions = AWKWARD) {
  let result = text;
  for (let edits = 1 + random.below(4); edits > 0; edits--) {
    const at = random.below(result.length + 1);
    const put = random.pick([
      '',
      random.pick(insertions),
      random.pick(insertions),
      result.slice(random.below(at + 1), at),
    ]);
    result = result.slice(0, at) + put + result.slice(at + random.pick([0, 0, 1, 5]));
  }
  return result;
}

/** The seeds that OUTFITTER_SEEDS names, such as 1-200, or else the first few. */
export function seeds(usual) {
  const [first = 1, last = first] = (process.env.OUTFITTER_SEEDS ?? `1-${usual}`).split('-').map(Number);
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}
