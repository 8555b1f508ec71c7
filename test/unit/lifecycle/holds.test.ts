import { expect, test } from 'vitest';
import { droppedBy } from '../../../src/api/dropped-apis.js';
import { upgradeSteps, versionsOfControlPlane } from '../../../src/api/kubernetes-versions.js';
import { buildHoldKeys, holdKindOf, skipsHolds, skipsUpgradeTo } from '../../../src/api/lifecycle.js';
import { hasRuntimeSdk, isUpgradePending, protectedCondition, teardownDeadline } from '../../../src/lifecycle/holds.js';
import { describeGap } from '../../../src/lifecycle/version-gaps.js';
import { chooseVersion } from '../../../src/sources/catalog/versions.js';

const cluster = (annotations = {}, version = 'v1.35.0'): any => ({
  metadata: { annotations },
  spec: { topology: { version } },
});
const MINUTE = 60_000;

test.for([
  ['v1.34.3', 'v1.34.9', ['v1.34.9']],
  ['v1.34.3', 'v1.35.0', ['v1.35.0']],
  ['v1.34.3+rke2r1', '1.37', ['1.35', '1.36', '1.37']],
  ['v1.34.3', '1.34', []],
  ['v1.35.0', 'v1.34.3', []],
  ['', 'v1.34.3', []],
] as const)('the steps from %s to %s are %j', ([from, to, steps]) => {
  expect(upgradeSteps(from, to)).toEqual(steps);
});

test.for([
  [{ status: { version: 'v1.34.3', versions: [{ version: 'v1.30.0' }] } }, 'v1.34.3'],
  [{ status: { versions: [{ version: 'v1.35.0' }, { version: 'v1.34.10' }, { version: 'v1.34.9' }] } }, 'v1.34.9'],
  [{ status: { versions: [] } }, undefined],
  [null, undefined],
] as const)('the control plane %j runs %s', ([controlPlane, running]) => {
  expect(versionsOfControlPlane(controlPlane).running).toBe(running);
});

const HOOKS = 'runtime.cluster.x-k8s.io/pending-hooks';

test.for([
  ['a new version', cluster(), 'v1.34.3', true],
  ['the same version', cluster(), 'v1.35.0', false],
  ['the same version with no v', cluster(), '1.35.0', false],
  ['a new build of the same version', cluster({}, 'v1.35.0+rke2r2'), 'v1.35.0+rke2r1', true],
  ['no control plane yet', cluster(), undefined, false],
  [
    'a middle step of a chained upgrade',
    cluster({ [HOOKS]: 'AfterClusterUpgrade,AfterControlPlaneUpgrade' }),
    'v1.34.3',
    false,
  ],
  ['another hook', cluster({ [HOOKS]: 'AfterControlPlaneInitialized' }), 'v1.34.3', true],
] as const)('whether an upgrade is pending with %s', ([, subject, desired, pending]) => {
  expect(isUpgradePending(subject, { desired })).toBe(pending);
});

test.for([
  [['--feature-gates=MachinePool=true,RuntimeSDK=true'], true],
  [['--feature-gates', 'RuntimeSDK=true'], true],
  [['--feature-gates=AllAlpha=true'], true],
  [['--feature-gates=RuntimeSDK=false,AllAlpha=true'], false],
  [['--feature-gates=RuntimeSDK=true', '--feature-gates=RuntimeSDK=false'], false],
  [['--feature-gates=ClusterTopology=true,RuntimeSDK=false'], false],
  [['--leader-elect'], false],
] as const)('the arguments %j turn RuntimeSDK on: %s', ([args, isOn]) => {
  expect(hasRuntimeSdk(args)).toBe(isOn);
});

test.for([
  [undefined, false, false],
  ['false', false, false],
  ['true', true, true],
  ['True', true, true],
  ['', false, false],
  ['no', false, false],
  ['1.35', false, true],
  ['v1.3', false, false],
  ['v1.35.0', false, true],
  ['1.35.0', false, true],
  ['v1.34.9', false, false],
] as const)('skip-holds=%s skips all holds: %s, and the upgrade to v1.35.0: %s', ([value, skipsAll, skipsThis]) => {
  const subject = cluster(value === undefined ? {} : { 'outfitter.cluster.x-k8s.io/skip-holds': value });
  expect([skipsHolds(subject), skipsUpgradeTo(subject, 'v1.35.0')]).toEqual([skipsAll, skipsThis]);
});

test('the keys of holds are stored on other objects, and must not change', () => {
  expect(buildHoldKeys()).toEqual({
    upgrade: 'before-upgrade.hook.cluster.cluster.x-k8s.io/outfitter',
    teardown: 'outfitter.cluster.x-k8s.io/teardown',
    machine: 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/outfitter',
  });
  expect(buildHoldKeys('blue').teardown).toBe('outfitter.cluster.x-k8s.io/teardown.blue');
  for (const [kind, key] of Object.entries(buildHoldKeys('x'.repeat(63))))
    expect([holdKindOf(key), key.split('/')[1]!.length]).toEqual([kind, 63]);
  expect(holdKindOf('before-upgrade.hook.cluster.cluster.x-k8s.io/outfitters')).toBeUndefined();
});

test.for([
  ['watched from its start', undefined, 0, 15],
  ['taken up a little late', undefined, 3, 15],
  ['taken up after an outage', undefined, 60, 65],
  ['short, and taken up after an outage', '1m', 60, 61],
] as const)('the deadline of a teardown that is %s', ([, timeout, since, deadline]) => {
  expect(teardownDeadline({ timeout }, 0, since * MINUTE)).toBe(deadline * MINUTE);
});

const offers = (...ranges): any[] => ranges.map((kubernetes, index) => ({ version: `${index + 1}.0.0`, kubernetes }));

test.for([
  [offers('1.34.x', '1.35.x', '1.36.x'), undefined, undefined],
  [offers(undefined), undefined, undefined],
  [offers('1.34.x', '1.36.x'), undefined, 'for Kubernetes 1.35 ('],
  [offers('1.34.x', '>=1.35.4 <1.36', '>=1.36.2'), undefined, 'for Kubernetes v1.36.1 ('],
  [offers('1.34.x', '>=1.35'), { version: '1.0.0' }, 'ApplyOnce keeps version 1.0.0'],
  [offers('1.34.x'), { version: '0.9.0' }, undefined],
] as const)('the gap in %j, with %j kept, on the way to v1.36.1', ([offered, kept, gap]) => {
  expect(describeGap(offered, ['1.35', 'v1.36.1'], kept) ?? 'no gap').toContain(gap ?? 'no gap');
});

test.for([
  [false, 'v1.35.0', '3.0.0'],
  [true, 'v1.34.3', '3.0.0'],
  [true, 'v1.35.0', '2.0.0'],
  [true, 'v1.37.0', '2.0.0'],
] as const)('with holdUpgrade %s and the target %s, a cluster on v1.34.3 gets %s', ([holdsUpgrade, target, chosen]) => {
  const inputs = { cluster: cluster(), kubernetesVersion: 'v1.34.3', targetKubernetesVersion: target, holdsUpgrade };
  expect(chooseVersion(offers('1.34.x', '1.34 - 1.35', '1.34.x', '1.35.x'), inputs).version).toBe(chosen);
});

test.for([
  ['policy/v1beta1/PodDisruptionBudget', 'v1.24.9', undefined],
  ['policy/v1beta1/PodDisruptionBudget', 'v1.25.0', '1.25'],
  ['policy/v1/PodDisruptionBudget', '1.40', undefined],
  ['storage.k8s.io/v1beta1/VolumeAttributesClass', '1.36', undefined],
  ['storage.k8s.io/v1beta1', '1.37', '1.37'],
  ['admissionregistration.k8s.io/v1beta1/ValidatingAdmissionPolicy', '1.35', '1.34'],
  ['admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy', '1.35', undefined],
] as const)('%s on %s is dropped by %s', ([api, version, by]) => {
  expect(droppedBy(api, version)).toBe(by);
});

test.for([
  [['True Armed', 'True Holding'], 'True', 'Protected', '2 of 2 clusters protected'],
  [
    ['True Armed', undefined],
    'Unknown',
    'NotConfirmed',
    '1 of 2 clusters not known to be protected. c1: Not reported yet',
  ],
  [
    ['Unknown Armed', 'False NoClusterClass', 'False MissingRights'],
    'False',
    'MissingRights',
    '3 of 3 clusters not fully protected. c2:',
  ],
] as const)('a set whose bindings have %j is Protected=%s', ([states, status, reason, message]) => {
  const members = states.map((state, index): any => {
    const [is, why] = state?.split(' ') ?? [];
    const conditions = state ? [{ type: 'UpgradeHold', status: is, reason: why, message: why }] : [];
    return { clusterName: `c${index}`, binding: { status: { conditions } } };
  });
  expect(protectedCondition({ resources: [], lifecycle: { holdUpgrade: true } }, members)).toEqual({
    status,
    reason,
    message: expect.stringContaining(message),
  });
  expect(protectedCondition({ resources: [], lifecycle: {} }, members)).toBeUndefined();
});
