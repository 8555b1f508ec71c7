import { expect } from 'vitest';
import { AGENT, agentCatalog } from '../../support/agent-addon.js';
import { IS_REAL, managerDeployment, test } from '../../support/cluster-api/fixtures.js';
import { labType } from '../../support/cluster-api/providers.js';
import { commandIn } from '../../support/command.js';
import { base64, condition, configMap } from '../../support/scenario.js';

const HOLD = { lifecycle: { holdUpgrade: true } };
const SKIP = 'outfitter.cluster.x-k8s.io/skip-holds';
const GOOD = [configMap('settings', { level: '1' })];
const BROKEN = 'not: [yaml';

const hold = (s, reason, message = '', more = {}) => s.until(reason, { type: 'UpgradeHold', message, ...more });
const told = async (s) => (await s.controlPlane()).spec.version;

async function armed(s, spec = {}) {
  await Promise.all([s.source(GOOD), s.classCluster()]);
  await s.set({ ...HOLD, ...spec });
  await s.until('Applied');
  await hold(s, 'Armed');
}

async function staysAt(s, version) {
  await s.idle();
  await s.clusterApiBarrier();
  expect(await told(s)).toBe(version);
}

test('two upgrades in a row each wait for a broken set, and start when it is mended', async ({ beside }) => {
  const s = await beside();
  await armed(s);
  await expect
    .poll(() => s.setCondition('Protected'))
    .toMatchObject({ status: 'True', message: '1 of 1 cluster protected' });
  for (const [from, to] of [
    ['v1.34.3', 'v1.35.0'],
    ['v1.35.0', 'v1.36.0'],
  ]) {
    await s.source(BROKEN);
    await s.upgradeTo(to);
    await hold(
      s,
      'Holding',
      `The upgrade to ${to} is held. ClusterResourceSet ${s.name('set')} is not ready: ConfigMap`,
    );
    await staysAt(s, from);
    await s.source(GOOD);
    await s.untilRuns(to);
    await hold(s, 'Armed');
    await s.event('UpgradeHeld', to);
    await s.event('UpgradeReleased', to);
  }
  expect(await s.holds()).toEqual(['Cluster upgrade']);
  expect(s.controller.errors()).toEqual([]);
});

test('a cluster with nothing to do is held for the settling time only, and then nothing is written', async ({
  beside,
}) => {
  const s = await beside({ timings: { upgradeSettleMs: 10_000 } });
  await armed(s);
  await s.upgradeTo('v1.35.0');
  const asked = performance.now();
  await hold(s, 'Holding', 'starts once its sets have been Ready for 10s');
  await s.untilRuns('v1.35.0');
  if (IS_REAL)
    console.log(`An idle cluster's upgrade started after ${((performance.now() - asked) / 1000).toFixed(1)} s`);
  await hold(s, 'Armed');
  await expect.poll(() => s.holds()).toEqual(['Cluster upgrade']);
  await s.barrier();
  const writes = () => s.management.writes(s.id);
  const before = writes();
  await s.restart();
  await s.barrier();
  expect(writes()).toEqual(before);
});

test("a set's change that comes just after the Cluster's is waited for", async ({ beside }) => {
  const s = await beside({ timings: { upgradeSettleMs: 6000 } });
  await armed(s);
  await s.upgradeTo('v1.35.0');
  await hold(s, 'Holding', 'starts once');
  await s.source(BROKEN);
  await hold(s, 'Holding', 'is not ready');
  await staysAt(s, 'v1.34.3');
});

test('an upgrade to a version that an add-on lacks is held, and a version for both minors goes in first', async ({
  beside,
  remotes,
}) => {
  const s = await beside();
  await remotes.push(agentCatalog(['1.0.0', '1.34.x'], ['3.0.0', '1.36.x']));
  await s.catalog(remotes);
  await armed(s, AGENT);
  await s.upgradeTo('v1.35.0');
  const lack = 'Addon agent: no version in range is for Kubernetes v1.35.0 (1.0.0 is for 1.34.x, 3.0.0 is for 1.36.x)';
  await hold(s, 'Holding', lack);
  await staysAt(s, 'v1.34.3');
  const { stdout } = await commandIn(s, ['holds', 'list'], { env: { COLUMNS: '500' } });
  expect(stdout).toMatch(new RegExp(`${s.name('a')} +upgrade +Holding +${s.name('set')}`));
  expect(stdout).toContain(lack);

  // The control plane stalls, so that what is installed before it has changed can be seen.
  const { name } = (await s.controlPlane()).metadata;
  const stall = (stalled) =>
    s.management.patch(labType('LabControlPlane'), name, s.namespace, { metadata: { annotations: { stalled } } });
  await stall('true');
  await remotes.push(
    agentCatalog(['1.0.0', '1.34.x'], ['2.0.0', '1.34 - 1.35'], ['2.5.0', '1.34.x'], ['2.9.0', '1.35.x']),
  );
  await expect.poll(() => told(s)).toBe('v1.35.0');
  expect(await s.data('agent')).toEqual({ version: '2.0.0' });
  await stall(null);
  await expect.poll(() => s.data('agent')).toEqual({ version: '2.9.0' });
  await s.management.delete('AddonCatalog', 'platform', s.namespace);
});

test('while the control plane upgrades, a new revision waits and repairs go on', async ({ beside }) => {
  const s = await beside();
  await armed(s);
  const { name } = (await s.controlPlane()).metadata;
  const stall = (stalled) =>
    s.management.patch(labType('LabControlPlane'), name, s.namespace, { metadata: { annotations: { stalled } } });
  await stall('true');
  await s.upgradeTo('v1.35.0');
  await expect.poll(() => told(s)).toBe('v1.35.0');
  await hold(s, 'Armed');
  await s.source([configMap('settings', { level: '2' })]);
  await s.until('WaitingForUpgrade', { message: 'from v1.34.3 to v1.35.0' });
  await s.a.delete('ConfigMap', 'settings', s.id);
  await expect.poll(() => s.data('settings')).toEqual({ level: '1' });
  await stall(null);
  await expect.poll(() => s.data('settings')).toEqual({ level: '2' });
});

test('in the middle of an upgrade a corrected password arrives, and `holds release` lets any revision through', async ({
  beside,
}) => {
  const s = await beside();
  const login = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'login' },
    stringData: { password: '{{values.password}}' },
  };
  const content = (level) => [configMap('settings', { level }), login];
  const password = async () => (await s.live('Secret', 'login')).data.password;
  const { name: secret } = await s.secretRef({ password: 'mistyped' });
  await Promise.all([s.source(content('1')), s.classCluster()]);
  const valuesFrom = [{ kind: 'Secret', name: secret, from: 'Set' }];
  await s.set({ ...HOLD, valuesFrom, resources: [s.ref('source', { template: true })] });
  await s.until('Applied');
  await hold(s, 'Armed');
  const { name } = (await s.controlPlane()).metadata;
  const stalled = { metadata: { annotations: { stalled: 'true' } } };
  await s.management.patch(labType('LabControlPlane'), name, s.namespace, stalled);
  await s.upgradeTo('v1.35.0');
  await expect.poll(() => told(s)).toBe('v1.35.0');

  await s.secretRef({ password: 'corrected' });
  await expect.poll(password).toBe(base64('corrected'));

  await s.source(content('2'));
  await s.until('WaitingForUpgrade', { message: `run "outfitter holds release ${s.name('a')} -n ${s.namespace}"` });
  expect((await commandIn(s, ['holds', 'list'], { env: { COLUMNS: '500' } })).stdout).toContain(
    'The new revision waits',
  );
  expect((await commandIn(s, ['holds', 'release', s.name('a')])).stdout).toContain('for v1.35.0');
  await expect.poll(() => s.data('settings')).toEqual({ level: '2' });
});

test('while the controller is down an upgrade waits, and `holds release` lets it go', async ({ beside }) => {
  const s = await beside();
  await armed(s);
  await s.restart('SIGKILL', async () => {
    await s.upgradeTo('v1.35.0');
    await s.clusterApiBarrier();
    expect(await told(s)).toBe('v1.34.3');
    const listed = JSON.parse((await commandIn(s, ['holds', 'list', '-o', 'json'])).stdout);
    expect(listed.holds).toMatchObject([
      { hold: 'upgrade', state: 'Holding', message: expect.stringContaining('See that it runs') },
    ]);
    expect(await commandIn(s, ['holds', 'release', s.name('a')])).toMatchObject({ code: 0 });
    await s.untilRuns('v1.35.0');
  });
  await expect.poll(() => s.holds()).toEqual(['Cluster upgrade']);
});

test('a status from before a restart lets no upgrade go', async ({ beside, proxies, clusterApi }) => {
  const s = await beside();
  const proxy = await proxies.tcp(clusterApi.a);
  await Promise.all([s.source(GOOD), s.classCluster({ access: proxy.access })]);
  await s.set(HOLD);
  await s.until('Applied');
  await hold(s, 'Armed');
  await s.restart('SIGKILL', async () => {
    proxy.mode = 'silent';
    await s.upgradeTo('v1.35.0');
  });
  await staysAt(s, 'v1.34.3');
  proxy.mode = 'pass';
  proxy.cut();
  await s.untilRuns('v1.35.0');
});

test('with the controller running, `holds release` passes one upgrade, and skip-holds all', async ({ beside }) => {
  const s = await beside();
  await armed(s);
  await s.source(BROKEN);
  await s.upgradeTo('v1.35.0');
  await hold(s, 'Holding', 'is held');
  expect((await commandIn(s, ['holds', 'release', s.name('a')])).stdout).toContain('for v1.35.0');
  await s.untilRuns('v1.35.0');
  await hold(s, 'Armed');
  await s.upgradeTo('v1.36.0');
  await hold(s, 'Holding', 'to v1.36.0 is held');
  await s.patch('Cluster', 'a', { metadata: { annotations: { [SKIP]: 'true' } } });
  await s.untilRuns('v1.36.0');
  await hold(s, 'Skipped');
  await s.event('UpgradeReleased', 'The upgrade to v1.35.0 is let go by the annotation');
  await s.event('UpgradeReleased', 'The Cluster has the annotation');
  expect(await s.holds()).toEqual([]);
});

test('dropping the field, unbinding and deleting the set each leave no hold, and the field is no new revision', async ({
  beside,
}) => {
  const s = await beside();
  await armed(s);
  const { appliedRevision } = (await s.until('Applied')).status;
  const none = () => expect.poll(() => s.holds()).toEqual([]);
  await s.set();
  await none();
  await expect.poll(async () => condition((await s.bindings())[0], 'UpgradeHold')).toBeUndefined();
  await expect.poll(() => s.setCondition('Protected')).toBeUndefined();
  expect((await s.untilSet('Ready')).status.revision).toBe(appliedRevision);
  for (const leave of [() => s.label(null), () => s.remove()]) {
    await Promise.all([s.label('in'), s.set(HOLD)]);
    await expect.poll(() => s.holds()).toEqual(['Cluster upgrade']);
    await leave();
    await none();
  }
});

test('a binding says so when it has no protection', async ({ beside, clusterApi, onTestFinished }) => {
  const s = await beside({ timings: { pollMs: 500 } });
  await armed(s);
  onTestFinished(() => clusterApi.management.apply(managerDeployment()));
  await s.apply(managerDeployment('--feature-gates=ClusterTopology=true,RuntimeSDK=false'));
  await hold(s, 'RuntimeSDKOff');
  await expect.poll(() => s.setCondition('Protected')).toMatchObject({ status: 'False', reason: 'RuntimeSDKOff' });
  await s.management.delete('Deployment', 'capi-controller-manager', 'default');
  expect(condition(await hold(s, 'Armed', 'no Deployment was found'), 'UpgradeHold').status).toBe('Unknown');
  await s.cluster('plain', { access: null });
  await hold(s, 'NoClusterClass', 'outfitter upgrade check', { cluster: 'plain' });
  expect(await s.holds('plain')).toEqual([]);
  expect((await commandIn(s, ['status'])).stdout).toContain('UpgradeHold NoClusterClass: 1 cluster');
});

test.for([
  ['the Cluster', (availabilityGates) => ({ spec: { availabilityGates } })],
  ['its ClusterClass', (availabilityGates) => ({ ofClass: { availabilityGates } })],
] as const)('AddonsReady is set when %s lists it as a gate', async ([, given], { beside }) => {
  const s = await beside();
  await Promise.all([s.source(BROKEN), s.set()]);
  await s.classCluster(given([{ conditionType: 'AddonsReady' }]));
  const ofCluster = async (type) => condition(await s.get('Cluster', 'a'), type);
  const message = expect.stringContaining(`ClusterResourceSet ${s.name('set')} is not ready`);
  await expect.poll(() => ofCluster('AddonsReady')).toMatchObject({ status: 'False', message });
  if (IS_REAL) await expect.poll(() => ofCluster('Available')).toMatchObject({ status: 'False', message });
  await s.source(GOOD);
  await expect.poll(() => ofCluster('AddonsReady')).toMatchObject({ status: 'True', message: '1 of 1 set ready' });
  if (IS_REAL) await expect.poll(async () => (await ofCluster('Available')).message).not.toContain('AddonsReady');
  await s.classCluster(given([{ conditionType: 'Other' }]));
  await expect.poll(() => ofCluster('AddonsReady')).toBeUndefined();
});
