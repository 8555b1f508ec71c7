// Random sequences of changes, rollbacks, losses and restores, beside a model of what each cluster must run.
import PQueue from 'p-queue';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runBatch, STEPS } from '../../support/model/state/batch.js';
import type { Sequence } from '../../support/model/state/sequence.js';
import { openSite } from '../../support/model/state/site.js';
import { HELM } from '../../support/programs.js';
import { seeds } from '../../support/random.js';

const SEEDS = seeds(12);
const BATCH_SIZE = 12;

/** A batch spends much of its time waiting for its slowest sequence. So many of them keep two cores busy. */
const BATCHES_AT_ONCE = 3;

describe.skipIf(!HELM[4])(
  'no value in use is lost or shared, and no cluster gets ahead of its wave or goes back, in',
  () => {
    const queue = new PQueue({ concurrency: BATCHES_AT_ONCE });
    const batchOfSeed = new Map<number, Promise<Sequence[]>>();
    const seedsByOutcome = new Map<string, number[]>();
    let site;

    beforeAll(async () => {
      site = await openSite();
      for (let first = 0; first < SEEDS.length; first += BATCH_SIZE) {
        const batchSeeds = SEEDS.slice(first, first + BATCH_SIZE);
        const batch = queue.add(() => runBatch(site, batchSeeds));
        // The tests of its seeds report a batch that fails as a whole.
        batch.catch(() => undefined);
        for (const seed of batchSeeds) batchOfSeed.set(seed, batch);
      }
    }, 900_000);

    afterAll(async () => {
      queue.clear();
      await queue.onIdle();
      await site?.close();
      for (const [outcome, found] of seedsByOutcome) console.log(`${outcome}: ${found.length} (${found.join(', ')})`);
    }, 1_800_000);

    test.for(SEEDS)('sequence %i', { timeout: 1_800_000 }, async (seed) => {
      const batch = await batchOfSeed.get(seed)!;
      const { outcome, failure, steps } = batch.find((sequence) => sequence.seed === seed)!;
      seedsByOutcome.set(outcome, [...(seedsByOutcome.get(outcome) ?? []), seed]);
      if (failure) throw failure;
      expect(steps).toHaveLength(STEPS);
    });
  },
);
