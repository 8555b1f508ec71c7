import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { Authority, formatKubeconfig } from '../../../src/sandbox/access.js';
import { catalog, catalogSays, FILES } from '../../support/catalogs.js';
import { GREETING, useChart } from '../../support/charts.js';
import { command, folderOf } from '../../support/command.js';
import { far, FAR_HOST, RESOLVES_FAR, startConnectProxy } from '../../support/connect-proxy.js';
import { test } from '../../support/fixtures.js';
import { HELM, REGISTRY } from '../../support/programs.js';
import { API, configMap, manifests } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';

const FLAG = '--proxy-api-servers';
const targetOf = (url: string): string => new URL(far(url)).host;
const urlOf = (server): string => server.info.access.url;

/** A real API server's kubeconfig, under a name that is not exempt from proxies. */
const farKubeconfig = ({ info: { controllerAccess: access } }): string =>
  formatKubeconfig({ ...access, url: far(access.url) }).replace(
    '      server:',
    '      tls-server-name: 127.0.0.1\n$&',
  );

async function install(s, access = farKubeconfig(s.a)): Promise<void> {
  await Promise.all([s.source([configMap('addon', { version: '1' })]), s.cluster('a', { access })]);
  await s.set();
}

/** A proxy of that scheme, and the flags that make the controller trust it. */
async function proxyOf(scheme: string, servers: string[]) {
  const authority = await Authority.create('proxy');
  const proxy = await startConnectProxy(servers, scheme === 'https' ? await authority.serverCertificate() : undefined);
  return { proxy, flags: [`--ca-file=${join(folderOf({ ca: authority.pair.cert }), 'ca')}`] };
}

test.for(['http', 'https'])(
  'a cluster is served through an %s proxy, on one tunnel',
  async (scheme, { own, shared }) => {
    const { proxy, flags } = await proxyOf(scheme, [urlOf(shared.a)]);
    const s = await own({ flags: [FLAG, ...flags], env: { ...RESOLVES_FAR, HTTPS_PROXY: proxy.url } });
    await install(s);
    await s.until('Applied');
    expect(new Set(proxy.tunnels)).toEqual(new Set([targetOf(urlOf(s.a))]));
    await expect.poll(proxy.open).toBe(1);
    proxy.cut();
    await s.a.delete('ConfigMap', 'addon', s.id);
    await expect.poll(() => s.data('addon')).toEqual({ version: '1' });
    await s.deleteClusters();
    await expect.poll(proxy.open).toBe(0);
    expect(s.controller.errors()).toEqual([]);
  },
);

test('so is one that speaks only HTTP/1.1, and its certificate is still checked', async ({ own, shared, proxies }) => {
  const { access } = await proxies.http(shared.a, { http1: true });
  const proxy = await startConnectProxy([access.url, urlOf(shared.a)]);
  const s = await own({ flags: [FLAG], env: { ...RESOLVES_FAR, https_proxy: proxy.url } });
  await install(s, formatKubeconfig({ ...access, url: far(access.url) }));
  await s.until('Applied');
  expect(proxy.tunnels.length).toBeGreaterThan(2);
  await s.kubeconfig({ ...access, url: far(urlOf(s.a)) });
  await s.until('ClusterUnreachable', { message: "does not match certificate's altnames" });
  await s.kubeconfig(farKubeconfig(s.a).replace('name: 127.0.0.1', 'name: 127.0.0.2'));
  await s.until('ClusterUnreachable', { message: "127.0.0.2 is not in the cert's list" });
});

test.for([
  ['without the flag', [], ''],
  ['if NO_PROXY names it', [FLAG], '.localhost'],
])('a cluster is reached directly %s', async ([, flags, NO_PROXY], { own, shared }) => {
  const proxy = await startConnectProxy([urlOf(shared.a)]);
  const s = await own({ flags, env: { ...RESOLVES_FAR, HTTPS_PROXY: proxy.url, NO_PROXY } });
  await install(s);
  await s.until('Applied');
  expect(proxy.tunnels).toEqual([]);
});

test('a silent or refusing proxy is named, and proxy-url stays refused', async ({ own, shared }) => {
  const proxy = Object.assign(await startConnectProxy([urlOf(shared.a)]), { silent: true });
  const s = await own({ flags: [FLAG], env: { ...RESOLVES_FAR, HTTPS_PROXY: `user:wrong-4721@${proxy.host}` } });
  await install(s);
  await s.until('ClusterUnreachable', { message: `no answer in 5 s through the proxy ${proxy.host}` });
  proxy.silent = false;
  await s.until('ClusterUnreachable', { message: `the proxy ${proxy.host} answers 407 Proxy Authentication Required` });
  await s.kubeconfig(farKubeconfig(s.a).replace('      server:', `      proxy-url: ${proxy.url}\n$&`));
  await s.until('InvalidKubeconfig', { message: 'proxy-url is not supported' });
  await expect.poll(proxy.open).toBe(0);
  expect(await s.visibleText()).not.toMatch(/xy%2F4720|wrong-4721/);
});

test('diff reaches the management cluster and the workload clusters through the proxy', async ({ own, sandbox }) => {
  // diff sees the Clusters of all namespaces, so no other test's Cluster may share this API server.
  const s = await own({ env: RESOLVES_FAR, servers: { a: await startAudited(sandbox, 'alone') } });
  const proxy = await startConnectProxy([s.management, s.a].map(urlOf));
  await s.cluster('a', { access: farKubeconfig(s.a) });
  const spec = { clusterSelector: { matchLabels: { [s.id]: 'in' } }, targetNamespace: s.id, resources: [s.ref()] };
  const set = { apiVersion: API, kind: 'ClusterResourceSet', metadata: { name: s.name('set') }, spec };
  const source = configMap(s.name('source'), { 'all.yaml': manifests(configMap('addon')) });
  const cwd = folderOf({ 'set.yaml': manifests(set, source), config: farKubeconfig(s.management) });
  const options = { cwd, kubeconfig: join(cwd, 'config'), env: { ...RESOLVES_FAR, HTTPS_PROXY: proxy.url } };
  const args = ['diff', '-f', 'set.yaml', '-n', s.namespace];
  expect([(await command(args, options)).code, proxy.tunnels]).toEqual([1, []]);
  expect(await command([...args, FLAG], options)).toMatchObject({ code: 1, stdout: expect.stringContaining('addon') });
  expect(new Set(proxy.tunnels)).toEqual(new Set([s.management, s.a].map(urlOf).map(targetOf)));
});

test.skipIf(!HELM[4]).for(['HTTPS_PROXY=http', 'https_proxy=https', 'HTTP_PROXY=http'])(
  'a chart repository is reached with %s',
  async (setting, { own, remotes }) => {
    const [variable = '', scheme = ''] = setting.split('=');
    const chart = await remotes.publish(GREETING, { into: 'private/charts' });
    const { proxy, flags } = await proxyOf(scheme, [remotes.url]);
    const s = await own({ flags, env: { ...RESOLVES_FAR, [variable]: proxy.url } });
    await Promise.all([s.cluster(), useChart(s, remotes, { ...chart, repository: far(chart.repository) })]);
    await s.until('Applied');
    expect(proxy.tunnels).toEqual([targetOf(remotes.url), targetOf(remotes.url)]);
  },
);

test.skipIf(!REGISTRY).for([3, 4].filter((major) => HELM[major]))(
  'a registry is reached through the proxy, by Helm %i',
  async (major, { own, remotes }) => {
    const { repository, push } = await remotes.registry();
    await push(await remotes.package(GREETING));
    const proxy = await startConnectProxy([repository]);
    const s = await own({ env: { HTTPS_PROXY: proxy.url, PATH: dirname(HELM[major]) } });
    await Promise.all([
      s.cluster(),
      useChart(s, remotes, { repository: far(repository), name: 'app', version: '1.0.0' }),
    ]);
    await s.until('Applied');
    expect(proxy.tunnels).toContain(targetOf(repository));
  },
);

test.for(['http', 'https'])('a Git server is reached through an %s proxy', async (scheme, { own, remotes }) => {
  const commit = await remotes.push(FILES);
  const { proxy, flags } = await proxyOf(scheme, [remotes.url]);
  const s = await own({ flags, env: { HTTPS_PROXY: proxy.url, NO_PROXY: `*.${FAR_HOST}` } });
  await catalog(s, remotes, { url: far(remotes.gitUrl) });
  expect((await catalogSays(s, 'Fetched')).commit).toBe(commit);
  expect(proxy.tunnels).toContain(targetOf(remotes.url));
});

test.skipIf(!HELM[4])('Git and charts go directly to a host and port in NO_PROXY', async ({ own, remotes }) => {
  const [chart] = [await remotes.publish(GREETING), await remotes.push(FILES)];
  const proxy = await startConnectProxy([remotes.url]);
  const s = await own({
    env: { ...RESOLVES_FAR, HTTPS_PROXY: proxy.url, no_proxy: `*.LOCALHOST:${new URL(remotes.url).port}` },
  });
  await catalog(s, remotes, { url: far(remotes.gitUrl) });
  await Promise.all([s.cluster(), useChart(s, remotes, { ...chart, repository: far(chart.repository) })]);
  await Promise.all([catalogSays(s, 'Fetched'), s.until('Applied')]);
  expect(proxy.tunnels).toEqual([]);
});

test.skipIf(!HELM[4] || !REGISTRY).for([
  ['wrong', 'wrong-4721', /407|Proxy Authentication Required/],
  ['not encoded', 'wrong-4721#x', /HTTPS_PROXY must be a URL/],
] as const)('no download shows a proxy password that is %s', async ([, password, cause], { own, remotes }) => {
  const [chart, { repository }] = [await remotes.publish(GREETING), await remotes.registry()];
  const proxy = await startConnectProxy([remotes.url, repository]);
  const s = await own({ env: { ...RESOLVES_FAR, HTTPS_PROXY: `http://user:${password}@${proxy.host}` } });
  await Promise.all([s.cluster(), catalog(s, remotes, { url: far(remotes.gitUrl) })]);
  const { conditions } = await catalogSays(s, 'FetchFailed');
  const messages = [JSON.stringify(conditions)];
  for (const from of [chart.repository, repository].map(far)) {
    await useChart(s, remotes, { ...chart, repository: from });
    messages.push((await s.until('FetchFailed', { message: from })).message);
  }
  expect(messages).toEqual(messages.map(() => expect.stringMatching(cause)));
  expect(messages.join() + (await s.visibleText())).not.toContain('wrong-4721');
});

test('--max-fetch-ms ends a download whose proxy never answers', async ({ own, remotes }) => {
  const proxy = Object.assign(await startConnectProxy([remotes.url]), { silent: true });
  const s = await own({ flags: ['--max-fetch-ms=1000'], env: { ...RESOLVES_FAR, HTTPS_PROXY: proxy.url } });
  await Promise.all([
    s.cluster(),
    useChart(s, remotes, { repository: far(remotes.url), name: 'app', version: '1.0.0' }),
  ]);
  await s.until('FetchFailed', { message: '--max-fetch-ms', timeout: 15_000 });
  await expect.poll(proxy.open).toBe(0);
});
