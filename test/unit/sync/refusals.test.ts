import { expect, test } from 'vitest';
import { isGoingBack } from '../../../src/inventory/left-objects.js';
import { ApiError } from '../../../src/kube/errors.js';
import { planAdmissionSteps } from '../../../src/sync/apply/admission.js';
import { isDowngrade } from '../../../src/sync/apply/going-back.js';
import { StagedWrites } from '../../../src/sync/apply/staged-writes.js';
import { dropsFieldOf } from '../../../src/sync/gates/helm-takeovers.js';
import { deleteCommand } from '../../../src/workload/commands.js';
import { classifyRefusal, refused } from '../../../src/workload/refusals.js';
import { id, namesIn, placed } from '../../support/plan.js';

test.for([
  [400, 'admission webhook "a.example.com" denied the request: no', [], 'webhook'],
  [422, "x is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no", [], 'policy'],
  [403, 'x is forbidden: exceeded quota: q', [], 'plugin'],
  [422, 'invalid', [{ field: 'status.storedVersions[1]' }], 'storedVersion'],
  [422, 'invalid', [{ field: 'status.storedVersions[1]' }, { field: 'spec.scope' }], 'content'],
  [422, 'invalid', [{ message: 'provided port is already allocated' }], 'allocation'],
  [400, 'unknown field', [], 'content'],
  [500, 'etcdserver: request timed out', [], undefined],
  [429, 'too many requests', [], undefined],
])('a refusal with %i and "%s"', ([code, message, causes, expected]: any) => {
  expect(classifyRefusal(new ApiError(code, { message, details: { causes } }))?.of).toBe(expected);
});

const webhooks = (name, webhook) =>
  placed(`ValidatingWebhookConfiguration ${name}`, {
    apiVersion: 'admissionregistration.k8s.io/v1',
    body: `{"webhooks":[{"name":"${webhook}"}]}`,
  });
const UPDATE = [
  ...['new-settings', 'settings', 'ClusterRole new-role', 'ClusterRole role', 'Pool net/rule', 'Service net/front'].map(
    (text) => placed(text),
  ),
  placed('ResourceQuota net/quota'),
  placed('DaemonSet net/new-agent'),
  webhooks('guard', 'a.example.com'),
  webhooks('new-guard', 'b.example.com'),
];
const BY_WEBHOOK = { of: 'webhook', webhook: 'a.example.com', text: 'denied' };
const BY_POLICY = { of: 'policy', policy: 'p' };
const CREATED = ['new-settings', 'new-role'];

test.for([
  ['a webhook', 'Pool net/a', BY_WEBHOOK, undefined, [CREATED, ['role', 'rule', 'quota', 'guard']]],
  ['a webhook, of a workload', 'DaemonSet net/a', BY_WEBHOOK, undefined, [CREATED, ['guard']]],
  ['a named rule', 'DaemonSet net/a', { ...BY_WEBHOOK, text: '[rule] no' }, undefined, [CREATED, ['rule', 'guard']]],
  ['a policy that reads nothing', 'Pool net/a', BY_POLICY, { asksAuthorizer: false }, []],
  ['a policy with parameters', 'Pool net/a', BY_POLICY, { paramKind: 'ConfigMap' }, [['new-settings'], ['settings']]],
  ['a policy that asks for rights', 'Pool net/a', BY_POLICY, { asksAuthorizer: true }, [['new-role'], ['role']]],
  ['a quota', 'Pool net/a', { of: 'plugin' }, undefined, [['quota']]],
  ['a taken port', 'Service net/a', { of: 'allocation' }, undefined, [['front']]],
  ['the schema', 'Pool net/a', { of: 'content' }, undefined, []],
])('what is written first for a denial by %s', ([, denied, refusal, policy, expected]: any) => {
  const unwritten = { objects: UPDATE, isNew: ({ name }) => name.startsWith('new-') };
  expect(planAdmissionSteps(placed(denied), refusal, unwritten, policy).map(namesIn)).toEqual(expected);
});

test('nothing is written for a denied object while another is invalid', async () => {
  const [denied, invalid, helper] = ['denied', 'invalid', 'helper'].map((name) => placed(name));
  const refusals = new Map<any, any>([
    [denied, BY_WEBHOOK],
    [invalid, { of: 'content' }],
  ]);
  const writer = {
    check: async (object) => refusals.get(object) && { ...refused(object, 'no'), refusal: refusals.get(object) },
    write: async () => ({ uid: 'uid' }),
  };
  const rules = { isLeft: async () => false, admissionSteps: async () => [[helper]], awaitsWorkloads: () => false };
  const writes = new StagedWrites(writer, [], rules);
  await writes.update([denied, invalid, helper]);
  expect([writes.errors.length, writes.applied.size]).toEqual([2, 0]);
});

/** The first version is the one that is stored. */
const crd = (names): any => ({ spec: { versions: names.map((name, index) => ({ name, storage: index === 0 })) } });

test.for([
  [['v2', 'v1'], ['v1'], true],
  [['v2', 'v1'], ['v2'], false],
  [['v1'], ['v2'], false],
  [['v2', 'v1'], ['v3', 'v1'], false],
])('whether a CRD goes down from %j to %j', ([live, wanted, expected]) => {
  expect(isDowngrade({ body: JSON.stringify(crd(wanted)) }, crd(live))).toBe(expected);
});

test.for([
  ['has the bad revision', true, { revision: 'bad' }, true],
  ['has a part of it', true, { revision: 'good', isBetweenRevisions: true }, true],
  ['never left the good one', true, { revision: 'good' }, false],
  ['gets an ordinary update', false, { revision: 'old' }, false],
])('whether a cluster goes back that %s', ([, isRollback, base, expected]: any) => {
  expect(isGoingBack({ desired: { revision: 'good', isRollback }, base } as any)).toBe(expected);
});

test.for([
  ['metadata: {namespace: net}\nspec: {a: 1, b: null, c: {}}', { spec: { a: 2 } }, false],
  ['stringData: {a: b}', { data: { a: 'Yg==' } }, false],
  ['stringData: {a: b}', { data: {} }, true],
  ['spec: {args: [a, b]}', { spec: { args: ['a'] } }, true],
  ['spec: {a: false}', { spec: {} }, true],
  ['spec: [', {}, true],
])('whether a takeover drops a field of %j', ([text, wanted, expected]: any) => {
  expect(dropsFieldOf({ text }, { body: JSON.stringify(wanted) })).toBe(expected);
});

test('a command names no object whose name was looked up', () => {
  expect([id('Job net/a'), { ...id('a'), anonymous: true }].map(deleteCommand)).toEqual([
    'kubectl -n net delete job.batch a',
    'kubectl -n NAMESPACE delete configmap NAME',
  ]);
});
