// Which Deployment's mirrors a command takes, beside Outfitter's own chart.
import { expect } from 'vitest';
import { command, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { CHART, freshCluster, HOME } from '../../support/own-chart.js';
import { HELM } from '../../support/programs.js';
import { API } from '../../support/scenario.js';
import { startStandIn } from '../../support/stand-in-server.js';

const INDEX = 'entries:\n  app:\n  - version: 1.0.0\n    urls: [app.tgz]\n';

test.skipIf(!HELM[4])("only the real controller's mirrors count", async ({ sandbox }) => {
  const server = await freshCluster(sandbox, 'mirrors', 4);
  const serveIndex = () => startStandIn((_request, response) => response.end(INDEX));
  const [named, real, other] = [await serveIndex(), await serveIndex(), await serveIndex()];
  const valuesFile = (values) => `--values=${folderOf({ 'values.json': JSON.stringify(values) })}/values.json`;
  await server.helm('install', 'outfitter', CHART, valuesFile({ registryMirrors: { [named.url]: real.url } }));

  // Copies of its Deployment: in a namespace that sorts first, and beside it under another account.
  const { metadata, spec } = await server.get('Deployment', 'outfitter', HOME);
  spec.template.spec.containers[0].args = ['controller', `--registry-mirror=${named.url}=${other.url}`];
  const copy = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'a', labels: metadata.labels }, spec };
  await server.createNamespace('a-tenant');
  await server.apply(copy, 'a-tenant');
  spec.template.spec.serviceAccountName = spec.template.spec.serviceAccount = 'default';
  await server.apply(copy, HOME);

  const chart = { repository: named.url, name: 'app', version: '1.0.0' };
  const resources = [{ kind: 'HelmChart', name: 'app', chart }];
  const set = { apiVersion: API, kind: 'ClusterResourceSet', metadata: { name: 'app' } };
  await server.apply({ ...set, spec: { strategy: 'Reconcile', resources } }, 'default');
  const outdated = () => command(['outdated', '-n', 'default'], { kubeconfig: server.info.kubeconfigFile });
  const requests = () => [named, real, other].map(({ paths }) => paths.splice(0).length);
  expect(await outdated()).toMatchObject({ code: 0, stderr: '' });
  expect(requests()).toEqual([0, 1, 0]);

  // A second controller counts only where it watches.
  const second = { installCRDs: false, registryMirrors: { [named.url]: other.url } };
  await server.helm('install', 'a-team', CHART, valuesFile({ ...second, watchNamespace: 'a-tenant' }));
  expect(await outdated()).toMatchObject({ code: 0, stderr: '' });
  expect(requests()).toEqual([0, 1, 0]);
  await server.helm('upgrade', 'a-team', CHART, valuesFile({ ...second, watchFilter: 'team' }));
  expect((await outdated()).stderr).toContain('several controllers have different mirrors');
  expect(requests()).toEqual([1, 0, 0]);
});
