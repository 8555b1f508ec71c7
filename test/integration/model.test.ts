import { expect } from 'vitest';
import { test } from '../support/fixtures.js';
import { Sequence } from '../support/model.js';

/** `OUTFITTER_SEEDS=1-200` runs more, and `OUTFITTER_SEEDS=17` repeats one. */
const [first, last = first] = (process.env.OUTFITTER_SEEDS ?? '1-3').split('-').map(Number);
const SEEDS = Array.from({ length: last - first + 1 }, (_, index) => first + index);

test.concurrent.for(SEEDS)(
  'sequence %i ends with every object right, and none wrongly deleted, touched or leaked',
  { timeout: 400_000 },
  async (seed, { own, shared, proxies }) => {
    const [management, a, b] = await Promise.all([shared.management, shared.a, shared.b].map((to) => proxies.tcp(to)));
    const s = await own({ access: management.access });
    const sequence = new Sequence(s, { management, a, b }, () => s.restart('SIGKILL'), seed);
    await sequence.run().catch((error) => {
      error.message += `\nafter these steps:\n  ${sequence.steps.join('\n  ')}`;
      throw error;
    });
    expect(await s.management.list('AddonBinding', s.namespace)).toEqual([]);
  },
);
