import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { managerDeployment, withClusterApi } from '../../support/cluster-api/fixtures.js';
import { CAPI, CLUSTER_NAME, providerCrds, startProviders } from '../../support/cluster-api/providers.js';
import { standInCrds, startStandIn } from '../../support/cluster-api/stand-in.js';
import { command, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { asAccount, CHART, freshCluster, HOME, runPod, tokenOf, unusedRights } from '../../support/own-chart.js';
import { HELM } from '../../support/programs.js';
import { condition, configMap, eventually, Scenario } from '../../support/scenario.js';

const ALL_HOLDS = [
  'Cluster teardown',
  'Cluster upgrade',
  'MachineDeployment teardown',
  'MachinePool teardown',
  'Machine machine',
];

/** Stands in for the Pod of the chart's hook: its arguments, with its ServiceAccount's token. */
async function runHook(server) {
  const job = () => server.get('Job', 'outfitter-release', HOME);
  await expect.poll(job).toBeDefined();
  const { serviceAccountName, containers } = (await job()).spec.template.spec;
  const { url, ca } = server.info.access;
  const kubeconfig = JSON.stringify({
    clusters: [{ name: 'own', cluster: { server: url, 'certificate-authority-data': btoa(ca) } }],
    users: [{ name: 'own', user: { token: await tokenOf(server, serviceAccountName) } }],
    contexts: [{ name: 'own', context: { cluster: 'own', user: 'own' } }],
    'current-context': 'own',
  });
  const ran = await command(containers[0].args, { kubeconfig: join(folderOf({ kubeconfig }), 'kubeconfig') });
  expect(ran).toMatchObject({ code: 0, stderr: '' });
  const now = new Date().toISOString();
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  const status = { startTime: now, completionTime: now, succeeded: 1, conditions };
  await server.patch('Job', 'outfitter-release', HOME, { status }, '/status');
}

test.skipIf(!HELM[3] || !HELM[4]).for([
  [4, 'all namespaces', []],
  [3, 'one namespace', ['--set=watchNamespace=default']],
] as const)(
  'under Helm %i in %s, holds need lifecycle.enabled, and none outlasts it',
  { timeout: 300_000 },
  async ([major, , values], { sandbox, shared }) => {
    const server = await freshCluster(sandbox, `lifecycle-${major}`, major, [
      ...standInCrds(),
      ...providerCrds(),
      managerDeployment(),
    ]);
    await server.helm('install', 'outfitter', CHART, ...values);
    const stops = [startStandIn(server), startProviders(server)];
    for (const stop of stops) onTestFinished(stop);
    const enable = (value) =>
      server.helm('upgrade', 'outfitter', CHART, '--reuse-values', `--set=lifecycle.enabled=${value}`);
    const s = withClusterApi(await new Scenario(server, 'default', shared.a).prepare());
    await Promise.all([
      s.source([configMap('cni')]),
      s.classCluster({ replicas: 1, ofClass: { availabilityGates: [{ conditionType: 'AddonsReady' }] } }),
    ]);
    await s.apply({
      apiVersion: CAPI,
      kind: 'MachinePool',
      metadata: { name: 'pool', labels: { [CLUSTER_NAME]: s.name('a') } },
    });
    await s.set({ lifecycle: { holdUpgrade: true, teardown: { uninstall: true, keepWorkers: true } } });

    const before = await runPod(server, sandbox);
    await s.until('Applied');
    for (const type of ['UpgradeHold', 'TeardownHold'])
      await s.until('MissingRights', { type, message: 'lifecycle.enabled=true' });
    await expect.poll(() => s.setCondition('Protected')).toMatchObject({ status: 'False', reason: 'MissingRights' });
    await s.event('MissingRights');
    expect([await before.stop(), before.errors()]).toEqual([0, []]);

    await enable(true);
    const refused = asAccount(server).filter(({ code }) => code === 403).length;
    const controller = await runPod(server, sandbox);
    await expect.poll(() => s.holds()).toEqual(ALL_HOLDS);
    await expect.poll(() => s.setCondition('Protected')).toMatchObject({ status: 'True' });
    await expect.poll(async () => condition(await s.get('Cluster', 'a'), 'AddonsReady')?.status).toBe('True');
    expect(await controller.metrics()).toMatch(/outfitter_holds\{.*hold="UpgradeHold",reason="Armed"\} 1/);
    expect([await controller.stop(), controller.errors()]).toEqual([0, []]);
    await eventually(async () => expect(await unusedRights(server, /lifecycle/)).toEqual([]));
    expect(asAccount(server).filter(({ code }) => code === 403)).toHaveLength(refused);

    await runPod(server, sandbox);
    await Promise.all([enable(false), runHook(server)]);
    expect(await s.holds()).toEqual([]);
    await enable(true);
    await expect.poll(() => s.holds(), { timeout: 60_000 }).toEqual(ALL_HOLDS);
    await Promise.all([server.helm('uninstall', 'outfitter'), runHook(server)]);
    expect(await s.holds()).toEqual([]);
    expect(await server.list('ClusterRole', undefined, 'app.kubernetes.io/name=outfitter')).toEqual([]);
  },
);
