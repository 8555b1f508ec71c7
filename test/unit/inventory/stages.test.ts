import { expect, test } from 'vitest';
import { inStages, isFoundation, restsOn } from '../../../src/inventory/stages.js';
import { placed } from '../../support/plan.js';

const of = (type, more = {}) => ({ apiVersion: type.split(' ')[0], kind: type.split(' ')[1], ...more });
const [CRD, DEPLOYMENT, POOL] = [
  'apiextensions.k8s.io/v1 CustomResourceDefinition',
  'apps/v1 Deployment',
  'example.com/v1 Pool',
].map((type) => of(type));

test.for([
  ['a Namespace before what it holds', of('v1 Namespace'), of('v1 ConfigMap')],
  ['a CRD before its resources', CRD, POOL],
  ['RBAC before workloads', of('rbac.authorization.k8s.io/v1 ClusterRole'), DEPLOYMENT],
  ['a Secret before a Job', of('v1 Secret'), of('batch/v1 Job')],
  ['a PriorityClass before a Pod', of('scheduling.k8s.io/v1 PriorityClass'), of('v1 Pod')],
  ['a ServiceAccount before its token', of('v1 ServiceAccount'), of('v1 Secret', { accountToken: true })],
  ['an operator before its resources, so that it is deleted after them', DEPLOYMENT, POOL],
  ['an operator before custom resources in a k8s.io group', DEPLOYMENT, of('gateway.networking.k8s.io/v1 Gateway')],
  ['an operator before a custom kind named Namespace', DEPLOYMENT, of('example.com/v1 Namespace')],
  [
    'resources before the webhook that would refuse them',
    POOL,
    of('admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration'),
  ],
  ['a server before its APIService', DEPLOYMENT, of('apiregistration.k8s.io/v1 APIService')],
])('the order has %s', ([, first, second]: any) => {
  expect(inStages([second, first])).toEqual([[first], [second]]);
});

const POOLS = placed('CustomResourceDefinition pools', { defines: { group: 'example.com', kind: 'Pool' } });

test.for([
  ['an object needs its Namespace', placed('a'), placed('Namespace net'), true],
  ['an object needs no other Namespace', placed('a'), placed('Namespace other'), false],
  ['a resource needs its CRD', placed('Pool p'), POOLS, true],
  ["a resource needs no other group's CRD", placed('Pool p', { apiVersion: 'other.io/v1' }), POOLS, false],
  ['a Pod needs a ServiceAccount', placed('Pod net/p'), placed('ServiceAccount net/s'), true],
  ['a DaemonSet needs no ServiceAccount', placed('DaemonSet net/d'), placed('ServiceAccount net/s'), false],
  ['a Pod needs no ConfigMap', placed('Pod net/p'), placed('a'), false],
  [
    'a Pod needs no custom kind named ServiceAccount',
    placed('Pod net/p'),
    placed('ServiceAccount net/s', { apiVersion: 'iam.example.com/v1' }),
    false,
  ],
])('for a dry run, %s', ([, object, other, expected]: any) => {
  expect(isFoundation(other) && restsOn(object, other)).toBe(expected);
});
