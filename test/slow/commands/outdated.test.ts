import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { GREETING, useChart } from '../../support/charts.js';
import { command, commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM, REGISTRY } from '../../support/programs.js';
import { LOGIN } from '../../support/remotes.js';
import { API, base64, manifests } from '../../support/scenario.js';

async function outdated(resources, access, files = {}) {
  const set = {
    apiVersion: API,
    kind: 'ClusterResourceSet',
    metadata: { name: 'web' },
    spec: { strategy: 'Reconcile', resources },
  };
  const labels = { 'outfitter.cluster.x-k8s.io/values': 'true' };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login', labels }, stringData: access };
  const cwd = folderOf({ 'all.yaml': manifests(set, secret), ...files });
  const { code, stdout, stderr } = await command(['outdated', '-f', '.', '-o', 'json'], { cwd });
  expect(stderr).toBe('');
  return [code, JSON.parse(stdout).entries];
}

const entry = (name, chart) => ({
  kind: 'HelmChart',
  name,
  chart: { name: 'app', secretRef: { name: 'login' }, ...chart },
});

test.skipIf(!HELM[4])('outdated compares what the clusters run with the repository', async ({ s, remotes }) => {
  await s.cluster('a');
  await useChart(s, remotes, { ...(await remotes.publish(GREETING)), version: '1.x' });
  await s.until('Applied');
  const check = () => commandIn(s, ['outdated', s.name('set')]);
  expect(await check()).toMatchObject({ code: 0, stdout: 'Add-ons and charts with a newer version: 0 of 1\n' });
  for (const version of ['1.1.0', '2.0.0']) await remotes.publish(GREETING, { version });
  expect(await check()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/HelmChart\/\S+ +1\.x +1\.0\.0 +1 +1\.1\.0 +2\.0\.0\n/),
  });
});

test.skipIf(!HELM[4] || !REGISTRY)(
  'outdated reads a private registry, a catalog and its chart, and goes on after a failure',
  async ({ remotes }) => {
    const { repository, push } = await remotes.registry();
    for (const version of ['1.0.0', '1.1.0+b1']) await push(await remotes.package(GREETING, { version }));
    const chart = JSON.stringify({ repository, name: 'app', namespace: 'app', secretRef: { name: 'login' } });
    const files = {
      'addons/app/addon.yaml': `name: app\ndescription: An app\nchart: ${chart}\nversions: [{version: 0.9.0}, {version: 1.0.0}]`,
    };
    const resources = [
      entry('pinned', { repository, version: '1.0.0' }),
      entry('misspelt', { repository, name: 'ap', version: '1.0.0' }),
      { kind: 'Addon', name: 'app', version: '0.x', catalog: 'addons' },
    ];
    expect(await outdated(resources, remotes.access, files)).toMatchObject([
      2,
      [
        { current: '1.0.0', beyondRange: '1.1.0+b1', outdated: true },
        { outdated: false, problem: { message: expect.stringContaining('404') } },
        { current: '0.9.0', beyondRange: '1.0.0', newerChart: { inCatalog: '1.0.0', version: '1.1.0+b1' } },
      ],
    ]);
  },
);

test('outdated gets a token and follows pages, on a stand-in for a public registry', async () => {
  const server = createServer(({ url = '', headers: { authorization, host } }, response) => {
    const isLogin = authorization === `Basic ${base64(`${LOGIN.username}:${LOGIN.password}`)}`;
    if (url === '/token?service=test&scope=repository%3Acharts%2Fapp%3Apull' && isLogin)
      response.end('{"token": "granted"}');
    else if (authorization !== 'Bearer granted')
      response.writeHead(401, { 'www-authenticate': `Bearer realm="http://${host}/token",service="test"` }).end();
    else if (url.includes('last=')) response.end('{"tags": ["v2.0.0", "latest"]}');
    else response.writeHead(200, { link: '</v2/charts/app/tags/list?last=a>; rel="next"' }).end('{"tags": ["v1.0.0"]}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const repository = `oci://127.0.0.1:${(server.address() as any).port}/charts`;
  const resources = [entry('app', { repository, version: 'v1.0.0', plainHTTP: true })];
  expect(await outdated(resources, LOGIN)).toMatchObject([1, [{ beyondRange: 'v2.0.0' }]]);
  expect(await outdated(resources, { ...LOGIN, password: 'wrong' })).toMatchObject([
    2,
    [{ problem: { message: expect.stringContaining('401') } }],
  ]);
});
