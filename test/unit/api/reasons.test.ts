import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isFailure, PROBLEM_REASONS } from '../../../src/api/reasons.js';
import { ROOT } from '../../support/paths.js';

const page = readFileSync(join(ROOT, 'docs/operate/troubleshooting.md'), 'utf8');
const reasons = Object.keys(PROBLEM_REASONS);

function missingFrom(heading, wanted) {
  const section = page.split('\n## ').find((text) => text.startsWith(heading)) ?? '';
  const firstCells = section.split('\n').map((line) => line.split('|')[1] ?? '');
  return wanted.filter((reason) => !firstCells.some((cell) => cell.includes(`\`${reason}\``)));
}

test('the manual explains every reason, and says what ends every wait', () => {
  expect(missingFrom('Reasons', reasons)).toEqual([]);
  expect(
    missingFrom(
      'What ends each wait',
      reasons.filter((reason) => !isFailure(reason)),
    ),
  ).toEqual([]);
});
