import { expect } from 'vitest';
import { test } from '../support/fixtures.js';
import { Sequence } from '../support/model.js';
import { seeds } from '../support/random.js';

test.concurrent.for(seeds(3))(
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
