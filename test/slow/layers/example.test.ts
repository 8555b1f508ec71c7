// examples/gitops, on three API servers. Its charts are stand-ins that show their version and their values.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { kubeconfigSecret, parseObjects } from '../../../src/sandbox/seed.js';
import { command, folderOf } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { ROOT } from '../../support/paths.js';
import { HELM, KUSTOMIZE } from '../../support/programs.js';
import { writeTree } from '../../support/remotes.js';
import { condition, eventually } from '../../support/scenario.js';
import { makeManagement, startAudited } from '../../support/servers.js';
import { CONTROLLER_MANAGER, startWorkloads } from '../../support/workloads.js';

const FOLDER = join(ROOT, 'examples/gitops');
const PATHS = readdirSync(FOLDER, { recursive: true, encoding: 'utf8' }).filter((path) => /\.(yaml|hbs)$/.test(path));
const FILES = Object.fromEntries(PATHS.map((path) => [path, readFileSync(join(FOLDER, path), 'utf8')]));

const CHARTS = {
  'https://helm.cilium.io': ['cilium', '1.20.0'],
  'oci://quay.io/jetstack/charts': ['cert-manager', 'v1.20.3', 'v1.21.1'],
  'https://kubernetes-sigs.github.io/aws-ebs-csi-driver': ['aws-ebs-csi-driver', '2.64.0'],
  'https://raw.githubusercontent.com/kubernetes-sigs/azuredisk-csi-driver/master/charts': [
    'azuredisk-csi-driver',
    '1.34.5',
  ],
  'https://traefik.github.io/charts': ['traefik', '40.3.0', '41.3.0'],
};
const STAND_IN = {
  'templates/a.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}, namespace: default}
data: {version: {{ .Chart.Version }}, values: {{ toJson .Values | quote }} }`,
};

test.skipIf(!HELM[4] || !KUSTOMIZE || !CONTROLLER_MANAGER)(
  'the fleet is installed, and a version is promoted by an approval and by one edit for each environment',
  { timeout: 400_000 },
  async ({ sandbox, remotes }) => {
    for (const [name, ...versions] of Object.values(CHARTS))
      for (const version of versions) await remotes.publish(STAND_IN, { name, version });
    const names = ['dev-1', 'staging-1', 'prod-us'];
    const servers = await Promise.all(names.map((name) => startAudited(sandbox, name)));
    const management = await makeManagement(servers[2]);
    const azure = await startWorkloads(servers[1]);
    const mirrors = Object.keys(CHARTS).map((origin) => `--registry-mirror=${origin}=${remotes.url}/charts`);
    const controller = await startController(management.info.controllerAccess, {
      flags: ['--fleet-namespace=fleet', `--ca-file=${remotes.folder}/ca.crt`, ...mirrors],
    });
    onTestFinished(() => Promise.all([controller.stop('SIGKILL'), azure.stop()]).then(() => undefined));

    const url = `${remotes.url}/public.git`;
    const registry = new URL(remotes.url).host;
    const adapt = (text) =>
      text
        .replaceAll('https://git.example.com/platform/fleet.git', url)
        .replaceAll('registry.eu.example.com', registry)
        .replace(/soak: \w+/g, 'soak: 0s');
    const files = Object.fromEntries(Object.entries(FILES).map(([path, text]) => [path, adapt(text)]));
    await remotes.push(files);
    await remotes.git('clone', '--bare', '.', '../public.git');
    const [source, kustomization, application]: any = parseObjects(
      `${files['flux/fleet.yaml']}---\n${files['argocd/fleet.yaml']}`,
    );
    expect([source.spec.url, application.spec.source.repoURL, `./${application.spec.source.path}`]).toEqual([
      url,
      url,
      kustomization.spec.path,
    ]);
    const work = join(remotes.folder, 'work');
    const apply = async () =>
      expect((await management.kubectl(['apply', '--server-side', '-k', join(work, 'fleet')])).stderr).toBe('');
    const edit = (path, from, to) => {
      writeTree(work, { [path]: readFileSync(join(work, path), 'utf8').replace(from, to) });
      return apply();
    };
    const outfitter = (...args) =>
      command([...args, '-n', 'fleet'], { kubeconfig: management.info.kubeconfigFile, env: { COLUMNS: '300' } });
    const setsAre = (wanted) =>
      eventually(async () => {
        const sets = await management.list('ClusterResourceSet', 'fleet');
        const ready = (set) => (condition(set)?.observedGeneration === set.metadata.generation ? condition(set) : {});
        const others = sets
          .filter((set) => ready(set).reason !== 'Ready')
          .map((set) => [set.metadata.name, ready(set).reason ?? 'Unseen']);
        expect({ reasons: Object.fromEntries(others), conditions: sets.map(ready) }).toEqual({
          reasons: wanted,
          conditions: expect.anything(),
        });
      }, 120_000);
    const shown = (chart) =>
      Promise.all(servers.map(async (server) => (await server.get('ConfigMap', chart, 'default'))?.data));
    const versionsOf = async (chart) => (await shown(chart)).map((data) => data?.version);
    const valuesOf = async (chart) => (await shown(chart)).map((data) => JSON.parse(data.values));

    await management.createNamespace('clusters');
    for (const cluster of parseObjects(files['clusters/clusters.yaml']) as any[]) {
      const server = servers[names.indexOf(cluster.metadata.name)];
      if (server)
        await management.apply(
          [cluster, kubeconfigSecret(cluster.metadata.name, formatKubeconfig(server.info.controllerAccess))],
          'clusters',
        );
    }
    await apply();
    await setsAre({});
    expect(await valuesOf('cilium')).toMatchObject(
      names.map((name, index) => ({ cluster: { name }, operator: { replicas: [1, 1, 2][index] } })),
    );
    expect((await valuesOf('traefik')).map((values) => [values.deployment?.replicas, 'service' in values])).toEqual([
      [undefined, true],
      [undefined, false],
      [3, true],
    ]);
    const onAws = [servers[0], servers[2]];
    const provider = (server) => server.get('DaemonSet', 'aws-cloud-controller-manager', 'kube-system');
    expect(
      await Promise.all(
        onAws.map(async (server) => (await provider(server)).spec.template.spec.containers[0].image.split('/')[0]),
      ),
    ).toEqual([registry, 'registry.k8s.io']);
    expect(
      await Promise.all(
        onAws.map(async (server) => (await server.get('storage.k8s.io/v1 StorageClass', 'ebs')).reclaimPolicy),
      ),
    ).toEqual(['Delete', 'Retain']);

    await edit('fleet/certificates.yaml', '1.20.3', '1.21.1');
    await setsAre({ certificates: 'WaitingForApproval' });
    expect(await versionsOf('cert-manager')).toEqual(['v1.21.1', 'v1.21.1', 'v1.20.3']);
    expect((await outfitter('approve', 'certificates')).code).toBe(0);
    await setsAre({});
    expect(await versionsOf('cert-manager')).toEqual(['v1.21.1', 'v1.21.1', 'v1.21.1']);

    const promote = (environment) => edit('fleet/ingress.yaml', `40.3.0 # ${environment}`, `41.3.0 # ${environment}`);
    await promote('dev');
    await setsAre({});
    expect(await versionsOf('traefik')).toEqual(['41.3.0', '40.3.0', '40.3.0']);
    await promote('staging');
    await setsAre({});
    await promote('production');
    await setsAre({ ingress: 'WaitingForApproval' });
    expect(await versionsOf('traefik')).toEqual(['41.3.0', '41.3.0', '40.3.0']);
    expect((await outfitter('approve', 'ingress')).stdout).toContain('HelmChart traefik 40.3.0 -> 41.3.0');
    await setsAre({});
    expect([await versionsOf('traefik'), controller.errors()]).toEqual([['41.3.0', '41.3.0', '41.3.0'], []]);
  },
);

test.skipIf(!KUSTOMIZE)('lint and values read the built fleet, and a finding points at the file to edit', async () => {
  const cwd = folderOf(FILES);
  const inputs = ['-k', 'fleet', '-f', 'addons', 'clusters'];
  expect(await command(['lint', '--strict', ...inputs], { cwd })).toMatchObject({
    code: 0,
    stdout: 'No findings in 8 sets, 1 catalog, 1 add-on\n',
  });
  const values = await command(['values', 'ingress', '--cluster', 'prod-eu', ...inputs], { cwd });
  expect(values.stdout).toMatch(
    /chartValues.traefik.deployment.replicas +3 +valueFiles values\/ingress\/env\/production.yaml/,
  );
  writeTree(cwd, { 'fleet/cni.yaml': FILES['fleet/cni.yaml'].replace('operatorReplicas', 'operatorReplica') });
  expect((await command(['lint', ...inputs], { cwd })).stdout).toMatch(
    /^fleet\/cni.yaml:21: warning: values.operatorReplica has no effect/,
  );
});

test("Renovate's rule finds dev's version, and no other", () => {
  const [{ matchStrings }] = JSON.parse(readFileSync(join(FOLDER, 'renovate.json'), 'utf8')).customManagers;
  const text = Object.values(FILES).join('\n');
  const matches = [...text.matchAll(new RegExp(`${matchStrings[0]} # (?<environment>\\w+)`, 'g'))];
  expect(matches.map(({ groups }) => groups)).toEqual([
    { registryUrl: 'https://traefik.github.io/charts', depName: 'traefik', currentValue: '40.3.0', environment: 'dev' },
  ]);
});
