import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { applyPatches } from '../../../src/manifests/patches/patches.js';
import { findEmptyInputs } from '../../../src/sources/data/empty-inputs.js';
import {
  custom,
  deployment,
  inContainer,
  inPod,
  MERGES,
  objectsOf,
  renderMerged,
  UNLIKE_KUSTOMIZE,
} from '../../support/merges.js';

test.for([...MERGES, ...UNLIKE_KUSTOMIZE])('%s', ([, object, merge, expected]) => {
  const given = JSON.stringify(merge);
  expect(objectsOf(renderMerged(object, merge))).toEqual(expected ? [expected] : []);
  // Neither the patch nor the cached object has changed.
  expect(JSON.stringify(merge)).toBe(given);
  expect(objectsOf(renderMerged(object, {}))).toEqual([object]);
});

test.for([
  [inPod({ containers: [{ image: 'a' }] }), 'merge.spec.template.spec.containers[0] needs name'],
  [inPod({ containers: [null] }), 'containers[0] needs name'],
  [inPod({ containers: { name: 'main' } }), 'containers is a map, but the object has a list there'],
  [{ spec: 'a' }, 'merge.spec is a single value, but the object has a map there'],
  [{ spec: { $patch: 'remove' } }, 'merge.spec: $patch must be delete, replace or merge'],
  [inPod({ tolerations: [{ key: 'a', $patch: 'delete' }] }), 'tolerations has no merge key'],
  [{ spec: { $retainKeys: ['a'] } }, 'merge.spec.$retainKeys is not supported'],
  [{ $patch: 'replace', metadata: 'a' }, 'merge.metadata must be a map'],
])('%j fails without quoting the object', ([merge, cause]: any) => {
  const { message } = renderMerged(deployment(inContainer({ image: 'hunter2' })), merge);
  expect(message).toMatch(/^The set's patches\[0\]: Deployment a: /);
  expect(message).toContain(cause);
  expect(message).not.toContain('hunter2');
});

test('keys that JavaScript objects inherit are ordinary keys', () => {
  const merge = JSON.parse('{"spec": {"__proto__": {"a": 1}, "constructor": {"b": 2}}}');
  expect(renderMerged(deployment({ spec: {} }), merge).objects[0].body).toContain(
    '"spec":{"__proto__":{"a":1},"constructor":{"b":2}}',
  );
});

test.for([
  ['app=web', 'a'],
  ['app == web', 'a'],
  ['app!=web', 'b c'],
  ['app', 'a b'],
  ['!app', 'c'],
  ['app in (web, db),tier notin (x)', 'b'],
  ['index', 'c'],
])('the labelSelector %s selects %s', ([labelSelector, names]) => {
  const labels = { a: { app: 'web', tier: 'x' }, b: { app: 'db' }, c: { index: '' } };
  const objects = Object.entries(labels).map(([name, own]) => deployment({ metadata: { name, labels: own } }));
  const patched = objectsOf(renderMerged(objects, { spec: {} }, { labelSelector })).filter(({ spec }) => spec);
  expect(patched.map(({ metadata }) => metadata.name).join(' ')).toBe(names);
});

test('a merge that matches nothing is an error, unless it deletes and names no object', () => {
  const { message } = renderMerged(custom({}), { spec: {} }, { labelSelector: 'a=b' });
  expect(message).toContain('no rendered object matches the target {"labelSelector":"a=b"}');
  expect(renderMerged(custom({}), { $patch: 'delete' }, { name: 'typo' }).message).toContain('no rendered object');
  expect(objectsOf(renderMerged(custom({}), { $patch: 'delete' }, { labelSelector: 'a=b' }))).toHaveLength(1);
});

test('an entry whose objects a patch deletes is not taken for an emptied source', () => {
  const sources = [{ entry: { kind: 'ConfigMap', name: 'source' }, files: [] }];
  const rendered = renderMerged(custom({}), { $patch: 'delete' });
  expect(findEmptyInputs({ spec: { resources: [] }, pickedFiles: [] }, sources, [], rendered).entries).toEqual([]);
});

test("a chart's generated value is followed to its new place in a list", () => {
  const object = deployment(inContainer({ env: [{ name: 'TOKEN', value: 'random' }] }));
  const pointer = (index) => `/spec/template/spec/containers/0/env/${index}/value`;
  const patches = [{ target: { name: 'a' }, merge: inContainer({ env: [{ name: 'MORE', value: '1' }] }) }];
  const scope = { owner: 'set', targetNamespace: 'default', limits: DEFAULT_LIMITS } as const;
  expect(applyPatches([{ object, generated: [pointer(0)] }], patches, scope)[0]?.generated).toEqual([pointer(1)]);
});
