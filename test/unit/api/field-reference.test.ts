import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fieldReference } from '../../../scripts/field-reference.js';
import { ROOT } from '../../support/paths.js';

test('docs/reference/fields.md is current: if not, run `npm run crds`', () => {
  expect(readFileSync(join(ROOT, 'docs/reference/fields.md'), 'utf8')).toBe(fieldReference());
});

test('every field in the reference has a description', () => {
  expect(fieldReference()).not.toContain('undefined');
});

test.for([
  '| `resources` | list of up to 100 objects, required |',
  '| `resources[].chart.secretRef.name` | string, required |',
  '| `deletionPolicy` | `Orphan` or `Delete` |',
  '| `rollout.maxFailures` | count or percentage |',
  '| `versions[].kubernetes` | string |',
  'Same fields as `clusterSelector`.',
  '- `resources[]`: catalog is for an Addon',
])('the reference has %s', (text) => {
  expect(fieldReference()).toContain(text);
});
