import { expect, test } from 'vitest';
import { newProblem } from '../../../src/api/reasons.js';
import { RetryGate } from '../../../src/runtime/backoff.js';

const OVERRUN = { ...newProblem('RenderFailed', 'over the limit'), retry: 'backoff' } as const;

/** Asks for each key every `stepMs`, and resolves to the tries that were let through. */
async function tries(keys, { stepMs, forMs, fails = (_key, _count) => true }) {
  let now = 0;
  const gate = new RetryGate(() => now);
  const made: { key: string; at: number }[] = [];
  const open = new Set<string>(keys);
  for (; now < forMs; now += stepMs) {
    for (const key of open) {
      const result = await gate.run({ key, group: 'set' }, () => {
        made.push({ key, at: now });
        return Promise.resolve(fails(key, made.filter((attempt) => attempt.key === key).length) ? OVERRUN : {});
      });
      if (result !== OVERRUN) open.delete(key);
    }
  }
  return made;
}

test('a runaway is tried again after a time that grows to half an hour', async () => {
  const made = await tries(['a'], { stepMs: 1000, forMs: 2 * 3600_000 });
  expect(made.slice(1).map(({ at }, index) => (at - made[index].at) / 1000)).toEqual([
    2, 8, 32, 128, 512, 1800, 1800, 1800,
  ]);
});

test('a runaway on many clusters is tried once for each, and then a few times an hour in all', async () => {
  const keys = Array.from({ length: 200 }, (_, index) => `c${index}`);
  expect((await tries(keys, { stepMs: 60_000, forMs: 3 * 3600_000 })).length - keys.length).toBeLessThan(20);
});

test("clusters that failed once come back, also behind another's runaway", async () => {
  const fails = (key, count) => key === 'runaway' || count === 1;
  const made = await tries(['runaway', 'a', 'b'], { stepMs: 1000, forMs: 10_000, fails });
  expect(made.map(({ key }) => key).filter((key) => key !== 'runaway')).toEqual(['a', 'b', 'a', 'b']);
});

test('a retry that throws does not block its group', async () => {
  let now = 0;
  const gate = new RetryGate(() => now);
  const id = { key: 'a', group: 'set' };
  await gate.run(id, () => Promise.resolve(OVERRUN));
  now += 2000;
  await expect(gate.run(id, () => Promise.reject(new Error('closed')))).rejects.toThrow('closed');
  expect(gate.pendingProblem(id)).toBeUndefined();
});
