import { expect, test } from 'vitest';
import { checkOverrides, withAllowedOverrides } from '../../../src/fleet/overrides.js';
import { whyPaused } from '../../../src/fleet/pauses.js';

const setWith = (overrides): any => ({ metadata: { name: 'network' }, spec: { overrides } });
const bindingWith = (spec, annotations = {}): any => ({ metadata: { name: 'mine', annotations }, spec });
const ALL = { values: { a: 1 }, patches: [{}], revision: 'a'.repeat(10), suspend: true };
const NONE = { values: [], patches: false, revision: false, suspend: false };

test.for([
  [undefined, ALL, undefined],
  [{}, ALL, undefined],
  [NONE, { values: {}, patches: [], suspend: false }, undefined],
  [NONE, ALL, 'spec.values.a, spec.patches, spec.revision, spec.suspend'],
  [{ patches: false }, ALL, 'spec.patches'],
  [{ values: ['a'] }, { values: { a: { b: null } } }, undefined],
  [{ values: ['a'] }, { values: { ab: 1 } }, 'spec.values.ab'],
  [{ values: ['a.b'] }, { values: { a: { b: 1, c: 2 } } }, 'spec.values.a.c'],
  [{ values: ['a.b'] }, { values: { a: null } }, 'spec.values.a'],
  [{ values: ['a.b'] }, { values: { a: [{ b: 1 }] } }, 'spec.values.a'],
  [{ values: ['labels.example.com/team'] }, { values: { labels: { 'example.com/team': 'x' } } }, undefined],
])('overrides %j, for the binding %j, refuse %s', ([overrides, spec, refused]: any) => {
  const { message = '' } = checkOverrides(setWith(overrides), bindingWith(spec)) ?? {};
  expect(/do not allow (.*?)\. /.exec(message)?.[1]).toBe(refused);
});

test('the allowed part of a binding has only the allowed values', () => {
  const binding = bindingWith({ values: { a: { b: 1, c: 2 }, d: 3 }, patches: [{}] });
  expect(withAllowedOverrides(setWith({ ...NONE, values: ['a.b'] }), binding).spec).toEqual({
    values: { a: { b: 1 } },
  });
});

test('a binding that may not be suspended cannot be paused by annotation either', () => {
  const binding = bindingWith({}, { 'cluster.x-k8s.io/paused': '' });
  expect(whyPaused({ set: setWith({}), binding })).toContain('has the annotation');
  expect(whyPaused({ set: setWith(NONE), binding })).toBeUndefined();
  expect(checkOverrides(setWith(NONE), binding)?.message).toContain('the annotation cluster.x-k8s.io/paused');
});
