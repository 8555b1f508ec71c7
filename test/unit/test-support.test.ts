import { expect, onTestFinished, test, vi } from 'vitest';
import { skipOrFail } from '../support/programs.js';
import { unfinishedReconciles } from '../support/reconciles.js';

test('with the switch, a missing program is a failure', () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('OUTFITTER_REQUIRE_PROGRAMS', '1');
  expect(() => skipOrFail('flux is not installed')).toThrow('flux is not installed');
});

const line = (msg, more = {}) => JSON.stringify({ controller: 'binding', key: 'ours', ...more, msg });
const started = line('reconcile started');
const finished = (more = {}) => line('reconcile finished', more);
const polled = finished({ requeueAfter: 2000 });

test.for([
  ['runs', [started], true],
  ['has ended', [started, finished({ resyncAfter: 1000 })], false],
  ['waits for a grace', [started, polled], true],
  ['has run its grace out', [polled, started, finished()], false],
  ['waits for a soak', [finished({ requeueAfter: 3_600_000 })], false],
  ['only polls', [polled, polled, polled, polled], false],
  ["is another test's", [finished(), line('reconcile started', { key: 'theirs' })], false],
])('a barrier beside a reconcile that %s', ([, lines, isBusy]: any) => {
  expect(unfinishedReconciles(lines.join('\n'), 'ours', 0)).toEqual(isBusy ? ['binding ours'] : []);
});
