import { createHash } from 'node:crypto';
import { inject } from 'vitest';

/** The same seed gives the same choices. */
export function seeded(seed) {
  let draws = 0;
  const below = (bound) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % bound;
  return { below, pick: (items) => items[below(items.length)] };
}

/** The seeds that OUTFITTER_SEEDS names, such as 1-200, or else the running project's share of the first `usual`. */
export function seeds(usual) {
  const count = Math.ceil(usual * ((inject as any)('shareOfSeeds') ?? 1));
  const [first = 1, last = first] = (process.env.OUTFITTER_SEEDS ?? `1-${count}`).split('-').map(Number);
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}
