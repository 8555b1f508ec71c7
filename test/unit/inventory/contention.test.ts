import { expect, test } from 'vitest';
import {
  afterForeignWrite,
  deletesResumeAt,
  ForeignWriteDetector,
  writesResumeAt,
} from '../../../src/inventory/contention.js';
import { MINUTE } from '../../support/plan.js';

const struck = (strikes, answered = true) => ({ strikes, since: 0, answered });

test.for([
  ['one foreign write, as after a restore, delays no write', undefined, 1000, 0],
  ['a second one after a write of ours starts the back-off', struck(1), 1000, 10_000],
  ['each further round doubles it', struck(3), MINUTE, 40_000],
  ['it stops at half an hour', struck(40), 31 * MINUTE, 30 * MINUTE],
  ['foreign writes with none of ours between count once', struck(1, false), 1000, 0],
  ['a quiet half hour clears a short back-off', struck(3), 30 * MINUTE, 0],
  ['a long back-off is not cleared by its own wait', struck(40), 61 * MINUTE, 30 * MINUTE],
])('%s', ([, before, now, waitMs]: any) => {
  expect(Math.max(writesResumeAt(afterForeignWrite(before, now)) - now, 0)).toBe(waitMs);
});

test.for([1, 2, 5, 40])("after %i strikes, a delete waits for the other controller's next write", (strikes) => {
  const theirs = afterForeignWrite(struck(strikes), writesResumeAt(struck(strikes)));
  expect(deletesResumeAt(struck(strikes))).toBeGreaterThan(writesResumeAt(theirs));
});

test.for([
  ['changed', 'theirs', true],
  ['deleted', '', false],
] as const)('an inventory that is %s twice', ([, found, isContended]) => {
  const detector = new ForeignWriteDetector(() => 0);
  for (const ours of ['first', 'second']) {
    detector.wrote(ours);
    detector.read(found);
  }
  expect(detector.isContended).toBe(isContended);
});
