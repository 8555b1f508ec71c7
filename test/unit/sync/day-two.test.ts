import { expect, test } from 'vitest';
import { durationMs } from '../../../src/api/duration.js';
import { HealthRegistry } from '../../../src/health/registry.js';
import { handFieldsTo } from '../../../src/kube/managed-fields.js';
import { canonicalJson, parseExactJson } from '../../../src/lib/json.js';
import { withLiveValues } from '../../../src/sync/apply/ignored-fields.js';
import { findDependencyCycle } from '../../../src/sync/gates/dependency-cycle.js';

const conditions = (...list) => ({ conditions: list.map(([type, status, reason]) => ({ type, status, reason })) });
const pods = (replicas, updatedReplicas, readyReplicas, availableReplicas = readyReplicas) => ({
  observedGeneration: 2,
  replicas,
  updatedReplicas,
  readyReplicas,
  availableReplicas,
});
const daemons = { observedGeneration: 2, desiredNumberScheduled: 3, numberReady: 3, numberAvailable: 3 };
const [TWO, ON_DELETE] = [{ replicas: 2 }, { updateStrategy: { type: 'OnDelete' } }];
const UNSEEN = 'its controller has not seen the change yet';

test.for([
  [
    'apps/v1 DaemonSet',
    {},
    { observedGeneration: 2 },
    'it wants no pods, because no node fits its selector or tolerations',
  ],
  ['apps/v1 DaemonSet', {}, { ...daemons, observedGeneration: 1 }, UNSEEN],
  ['apps/v1 DaemonSet', {}, { ...daemons, updatedNumberScheduled: 1 }, '1 of 3 pods updated'],
  ['apps/v1 DaemonSet', ON_DELETE, daemons, undefined],
  ['apps/v1 Deployment', TWO, pods(2, 2, 2), undefined],
  ['apps/v1 Deployment', { replicas: 0 }, { observedGeneration: 2 }, undefined],
  ['apps/v1 Deployment', TWO, pods(3, 2, 2), '1 old pod left'],
  ['apps/v1 Deployment', TWO, pods(2, 2, 2, 1), '1 of 2 pods available'],
  [
    'apps/v1 Deployment',
    TWO,
    { ...pods(0, 0, 0), ...conditions(['ReplicaFailure', 'True', 'Quota']) },
    '0 of 2 pods ready: Quota',
  ],
  [
    'apps/v1 Deployment',
    TWO,
    { ...pods(2, 2, 1), ...conditions(['Progressing', 'False', 'ProgressDeadlineExceeded']) },
    '1 of 2 pods ready, past its progress deadline!',
  ],
  ['apps/v1 StatefulSet', TWO, pods(2, 1, 2), '1 of 2 pods updated'],
  ['apps/v1 StatefulSet', { ...TWO, updateStrategy: { rollingUpdate: { partition: 1 } } }, pods(2, 1, 2), undefined],
  ['apps/v1 StatefulSet', { ...TWO, ...ON_DELETE }, pods(2, 0, 2), undefined],
  ['apps/v1 ReplicaSet', TWO, pods(2, 0, 1), '1 of 2 pods ready'],
  ['v1 Pod', {}, { phase: 'Succeeded' }, undefined],
  ['v1 Pod', {}, { phase: 'Running' }, 'it is Running and not ready'],
  ['v1 Pod', {}, { phase: 'Failed' }, 'it has failed!'],
  ['v1 PersistentVolumeClaim', {}, { phase: 'Pending' }, 'it is not bound'],
  [
    'apiregistration.k8s.io/v1 APIService',
    {},
    conditions(['Available', 'False', 'NoPods']),
    'it is not available: NoPods',
  ],
  ['apiregistration.k8s.io/v1 APIService', {}, conditions(['Available', 'True']), undefined],
  ['example.com/v1 Job', {}, undefined, undefined],
  ['example.com/v1 Thing', {}, { observedGeneration: 1, ...conditions(['Ready', 'True']) }, UNSEEN],
  ['example.com/v1 Thing', {}, conditions(['Ready', 'True'], ['Reconciling', 'True', 'New']), 'it is reconciling: New'],
  ['example.com/v1 Thing', {}, conditions(['Available', 'Unknown']), 'it is not available: no reason is given'],
  ['example.com/v1 Thing', {}, { conditions: 'not a list' }, undefined],
])('the health of a %s with the spec %j and the status %j is %s', ([type, spec, status, expected]: any) => {
  const [apiVersion, kind] = type.split(' ');
  const ailment = new HealthRegistry().check({ apiVersion, kind, name: 'x' }, {
    metadata: { generation: 2 },
    spec,
    status,
  } as any);
  expect(ailment && ailment.why + (ailment.final ? '!' : '')).toBe(expected);
});

test("a sensitive object's condition is not quoted", () => {
  const status = { conditions: [{ type: 'Ready', status: 'False', reason: 'Refused', message: 'bad token hunter2' }] };
  const id = { apiVersion: 'example.com/v1', kind: 'Thing', name: 'x', sensitive: true };
  expect(new HealthRegistry().check(id, { metadata: {}, status } as any)?.why).toBe('it is not ready: Refused');
});

const item = (name, cpu?) => ({ name, cpu });

test.for([
  ['/spec/a', { a: 1, b: 1 }, { a: 2, b: 2 }, { a: 2, b: 1 }],
  ['/spec/a', { a: 1 }, {}, {}],
  ['/spec/a', {}, { a: 2 }, { a: 2 }],
  ['/spec/a/b', {}, { a: { b: 2 } }, {}],
  ['/spec/a~1b', { 'a/b': 1 }, { 'a/b': 2 }, { 'a/b': 2 }],
  ['/spec/*', { a: 1 }, { a: 2, theirs: 2 }, { a: 2 }],
  ['/spec/1', [1, 1], [2, 2], [1, 2]],
  ['/spec/0/cpu', [item('app', 1)], [item('sidecar', 9), item('app', 2)], [item('app', 2)]],
  ['/spec/*/cpu', [item('app', 1), item('new', 1)], [item('app')], [item('app'), item('new', 1)]],
  ['/spec/a', { a: 1, big: 9223372036854775807n }, { a: 2 }, { a: 2, big: 9223372036854775807n }],
  ['/spec/__proto__/a', {}, { a: 2 }, {}],
])('ignoring %s in %o over %o sends %o', ([path, spec, live, sent]: any) => {
  const body = canonicalJson({ metadata: { name: 'x' }, spec });
  const result: any = parseExactJson(withLiveValues(body, { spec: live }, [path]));
  expect(result.spec).toEqual(sent);
});

test('however wide a path is, the object keeps its identity and our label', () => {
  const live: any = { kind: 'Other', metadata: { name: 'y', uid: 'u', managedFields: [], labels: { theirs: 'a' } } };
  expect(JSON.parse(withLiveValues('{"kind":"Thing","metadata":{"name":"x"}}', live, ['/*'], '7'))).toEqual({
    kind: 'Thing',
    metadata: {
      name: 'x',
      resourceVersion: '7',
      labels: { theirs: 'a', 'outfitter.cluster.x-k8s.io/managed': 'true' },
    },
  });
});

test('long digits in a string or a fraction are no bigint', () => {
  const text = '["12345678901234567890","\\" 12345678901234567890",0.12345678901234567,-12345678901234567890]';
  expect(parseExactJson(text)).toEqual([...JSON.parse(text).slice(0, 3), -12345678901234567890n]);
});

test("an heir gets the chosen managers' fields beside its own, and other entries stay", () => {
  const entry = (manager, fieldsV1, operation = 'Apply') => ({ manager, operation, fieldsV1 });
  const managedFields = [
    entry('heir', { a: {}, b: { x: {} } }),
    entry('old', { a: { y: {} }, b: { z: {} } }),
    entry('other', {}, 'Update'),
  ];
  expect(handFieldsTo('heir', { managedFields }, (manager) => manager === 'old')).toEqual([
    entry('other', {}, 'Update'),
    entry('heir', { a: { '.': {}, y: {} }, b: { x: {}, z: {} } }),
  ]);
});

test.for([
  [{ a: ['a'] }, 'a -> a'],
  [{ a: ['b', 'c'], b: ['c'], c: ['a'] }, 'a -> c -> a'],
  [{ a: ['b', 'c'], b: ['c'] }, undefined],
  [{ a: ['b'], b: ['c'], c: ['b'] }, undefined],
])('in %j the cycle through a is %s', ([graph, cycle]: any) => {
  expect(findDependencyCycle('a', (name) => graph[name] ?? [])?.message.split(': ')[1]).toBe(cycle);
});

test('a duration adds up its parts', () => {
  expect(['90s', '1h30m', '1h1s', '0s', 'soon'].map(durationMs)).toEqual([90_000, 5_400_000, 3_601_000, 0, 0]);
});
