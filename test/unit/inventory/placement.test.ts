import { expect, test } from 'vitest';
import { describeObject } from '../../../src/api/object.js';
import { objectKey, placeObjects } from '../../../src/inventory/objects.js';
import { ENTRY, id, placed } from '../../support/plan.js';

const SERVED = new Map([
  ['v1/Secret', { plural: 'secrets', namespaced: true }],
  ['rbac.authorization.k8s.io/v1/ClusterRole', { plural: 'clusterroles', namespaced: false }],
]);
const place = (objects, served = SERVED): any => placeObjects(objects, served, 'target');
const defines = { group: 'example.com', kind: 'Pool', plural: 'pools', namespaced: true, versions: ['v1'] };
const CRD = placed('CustomResourceDefinition pools', { defines });

test.for([
  ['an object with no namespace gets the target namespace', [placed('Secret s')], 'Secret target/s', 'secrets'],
  ['an object keeps its own namespace', [placed('Secret net/s')], 'Secret net/s', 'secrets'],
  ['a cluster-scoped object loses its namespace', [placed('ClusterRole net/r')], 'ClusterRole r', 'clusterroles'],
  ['an unknown kind is left as written', [placed('Pool p')], 'Pool p', undefined],
  ["the set's own CRD gives the scope", [placed('Pool p'), CRD], 'Pool target/p', 'pools'],
  [
    'but not of a version that it lacks',
    [placed('Pool p', { apiVersion: 'example.com/v2' }), CRD],
    'Pool p',
    undefined,
  ],
  [
    "the cluster's scope beats the CRD's",
    [placed('Pool p'), CRD],
    'Pool p',
    'pools',
    new Map([['example.com/v1/Pool', { plural: 'pools', namespaced: false }]]),
  ],
])('%s', ([, objects, identity, plural, served]: any) => {
  const [first] = place(objects, served);
  expect([describeObject(first), first.plural]).toEqual([identity, plural]);
});

const SECOND = { kind: 'Secret', name: 'second' };

test.for([
  ['in one entry is one object', {}, [{ entries: [ENTRY] }]],
  ['in two entries is one object of both', { entry: SECOND }, [{ entry: ENTRY, entries: [ENTRY, SECOND] }]],
  [
    'with other content is refused, with both places',
    { hash: 'v2', place: 'line 9' },
    { reason: 'RenderFailed', message: expect.stringMatching(/Secret target\/s.*line 1.*line 9/) },
  ],
])('a repeat %s', ([, more, expected]: any) => {
  expect(place([placed('Secret s'), placed('Secret target/s', more)])).toMatchObject(expected);
});

test.for([
  ['version is the same object', { apiVersion: 'example.com/v2' }, true],
  ['group is another object', { apiVersion: 'other.io/v1' }, false],
  ['kind is another object', { kind: 'Peer' }, false],
  ['namespace is another object', { namespace: 'other' }, false],
])('another %s', ([, more, expected]: any) => {
  expect(objectKey({ ...id('Pool net/p'), ...more }) === objectKey(id('Pool net/p'))).toBe(expected);
});
