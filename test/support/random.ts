import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export function seeded(seed) {
  let draws = 0;
  const below = (bound) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % bound;
  return { below, pick: (items) => items[below(items.length)] };
}
