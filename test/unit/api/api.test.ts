import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { crdFiles } from '../../../src/api/crds.js';
import { fieldManager, generatedBindingName, inventoryName } from '../../../src/api/names.js';
import { selects } from '../../../src/api/selector.js';
import { ROOT } from '../../support/paths.js';

test('crds/ is current: if not, run `npm run crds`', () => {
  const folder = join(ROOT, 'crds');
  const stored = readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]);
  expect(Object.fromEntries(stored)).toEqual(Object.fromEntries(crdFiles()));
});

test('every field has a description', () => {
  const bare = (schema, path) =>
    Object.entries<any>(schema.properties ?? schema.items?.properties ?? {}).flatMap(([name, field]) => [
      ...(field.description ? [] : [`${path}.${name}`]),
      ...bare(field, `${path}.${name}`),
    ]);
  // A CRD may not describe its own metadata.
  for (const text of crdFiles().values())
    expect(bare(parse(text).spec.versions[0].schema.openAPIV3Schema, '')).toEqual(['.metadata']);
});

test('the names that are stored in clusters never change', () => {
  const set = { namespace: 'fleet', name: 'network' };
  expect([generatedBindingName('east', set), inventoryName(set), fieldManager(set)]).toEqual([
    'east-network-574acc8fe5',
    'outfitter-fleet-network-67d41fda18',
    'outfitter/fleet/network',
  ]);
});

test('derived names cannot collide, and stay valid when they are cut', () => {
  const name = (cluster, set) => generatedBindingName(cluster, { namespace: 'n', name: set });
  const long = `${'a'.repeat(241)}.bbbbbbbb`;
  expect(name('a-b', 'c')).not.toBe(name('a', 'b-c'));
  expect(name(long, 'one')).not.toBe(name(long, 'two'));
  expect(name(long, 'one')).toMatch(/^a{241}-[0-9a-f]{10}$/);
});

test.for([
  [undefined, false],
  [{}, false],
  [{ matchLabels: { a: '1', empty: '' } }, true],
  [{ matchLabels: { a: '1', b: '' } }, false],
  [{ matchExpressions: [{ key: 'a', operator: 'In', values: ['1', '2'] }] }, true],
  [{ matchExpressions: [{ key: 'a', operator: 'NotIn', values: ['1'] }] }, false],
  [{ matchExpressions: [{ key: 'b', operator: 'NotIn', values: ['1'] }] }, true],
  [{ matchExpressions: [{ key: 'empty', operator: 'Exists' }] }, true],
  [{ matchExpressions: [{ key: 'constructor', operator: 'Exists' }] }, false],
  [{ matchLabels: { a: '1' }, matchExpressions: [{ key: 'a', operator: 'DoesNotExist' }] }, false],
])('the selector %j matches: %s', ([selector, expected]: any) => {
  expect(selects(selector, { a: '1', empty: '' })).toBe(expected);
});
