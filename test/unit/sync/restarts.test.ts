import { expect, test } from 'vitest';
import { computeStamp, stampIn, withoutStamp, withStamp } from '../../../src/inventory/restart-stamps.js';
import { render } from '../../support/render.js';
import { configMap, deployment, job, manifests } from '../../support/scenario.js';

const secret = (name, stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });
const MOUNTED = { volumes: [{ configMap: { name: 'a' } }] };

function workloadOf(pod, configs, { workload = deployment('web') as any, ignoreFields = undefined as any } = {}) {
  const object = { ...workload, spec: { template: { spec: pod } } };
  return render(manifests(object, ...configs), { template: false, restartOnChange: { ignoreFields } }).objects[0];
}

const USES = (field, name = 'name') => ({ [field]: { [name]: 'a' } });

test.for<[string, any]>([
  ['ConfigMap', MOUNTED],
  ['Secret', { volumes: [USES('secret', 'secretName')] }],
  ['ConfigMap', { volumes: [{ projected: { sources: [USES('configMap')] } }] }],
  ['Secret', { volumes: [{ projected: { sources: [USES('secret')] } }] }],
  ['ConfigMap', { containers: [{}, { envFrom: [USES('configMapRef')] }] }],
  ['Secret', { initContainers: [{ envFrom: [USES('secretRef')] }] }],
  ['ConfigMap', { initContainers: [{ env: [{ valueFrom: USES('configMapKeyRef') }] }] }],
  ['Secret', { containers: [{ env: [{ value: 'x' }, { valueFrom: USES('secretKeyRef') }] }] }],
])('only the %s counts for %j', ([kind, pod]) => {
  const digest = (inMap, inSecret) =>
    workloadOf(pod, [configMap('a', { key: inMap }), secret('a', { key: inSecret })]).configDigest;
  const changed = [digest('2', '1'), digest('1', '2')].map((other) => other !== digest('1', '1'));
  expect(changed).toEqual([kind === 'ConfigMap', kind === 'Secret']);
});

test.for<[string, boolean]>([
  ['/data/key', false],
  ['/data/*', false],
  ['/data', false],
  ['/data/other', true],
  ['/metadata/labels', true],
])('with %s ignored, a change to the key counts: %s', ([path, counts]) => {
  const ignoreFields = [{ target: { namespace: 'default' }, paths: [path] }];
  const digest = (key) => workloadOf(MOUNTED, [configMap('a', { key })], { ignoreFields }).configDigest;
  expect(digest('1') !== digest('2')).toBe(counts);
});

test('labels do not count, and other namespaces, other kinds and malformed Pods get no digest', () => {
  const digest = (metadata, pod: any = MOUNTED, options?) =>
    workloadOf(pod, [configMap('a', { key: '1' }, metadata)], options).configDigest;
  expect(digest({ labels: { version: '2' }, namespace: 'default' })).toBe(digest({}) ?? 'none');
  expect(digest({ namespace: 'other' })).toBeUndefined();
  expect(digest({}, MOUNTED, { workload: job('task') })).toBeUndefined();
  expect(digest({}, { volumes: [null, 3], containers: 'none' })).toBeUndefined();
});

test('a stamp depends on the key, and can be read back from the hash', () => {
  const plain = workloadOf(MOUNTED, [configMap('a')]);
  const stamp = computeStamp(plain.configDigest, 'one');
  expect(stamp).not.toBe(computeStamp(plain.configDigest, 'two'));
  const { body, hash } = withStamp(plain, stamp);
  expect(body).not.toContain(plain.configDigest);
  expect(Object.values(JSON.parse(body).spec.template.metadata.annotations)).toEqual([stamp]);
  expect([stampIn(hash), withoutStamp(hash), stampIn(plain.hash)]).toEqual([stamp, plain.hash, undefined]);
});
