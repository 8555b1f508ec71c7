import { expect, test } from 'vitest';
import { repeatUntilSettled } from '../../../src/commands/diff/dry-run.js';

test.for([
  { changing: 0, minRounds: 1, expected: 1 },
  { changing: 0, minRounds: 2, expected: 2 },
  { changing: 1, minRounds: 1, expected: 2 },
  { changing: 2, minRounds: 2, expected: 3 },
  { changing: 9, minRounds: 1, expected: 4 },
])(
  '$changing changing rounds and a minimum of $minRounds take $expected',
  async ({ changing, minRounds, expected }) => {
    const inventories = new Map();
    let rounds = 0;
    const runRound = async () => {
      if (++rounds <= changing) inventories.set('set', { rounds });
    };
    await repeatUntilSettled(inventories, runRound, { minRounds });
    expect(rounds).toBe(expected);
  },
);
