import { expect } from 'vitest';
import { KubeClient } from '../../../src/kube/client.js';
import { Informer } from '../../../src/kube/informer.js';
import { Transport } from '../../../src/kube/transport.js';
import { createLog } from '../../../src/runtime/log.js';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { configMap, uniqueName } from '../../support/scenario.js';
import { makeManagement, startAudited } from '../../support/servers.js';

/** An informer on the ConfigMaps of a new namespace of `server`, reached through `proxy`. */
async function watching(server, proxy, onTestFinished, { pingMs = 10_000, before = [] as any[] } = {}) {
  const namespace = uniqueName();
  await server.createNamespace(namespace);
  await Promise.all(before.map((object) => server.apply(object, namespace)));
  const { url, ca, user } = proxy.access;
  const transport = new Transport({ server: new URL(url), tls: () => ({ ca, ...user }), pingMs });
  const client = new KubeClient(transport, { authorization: async () => undefined, renew: async () => false });
  const locate = () => `/api/v1/namespaces/${namespace}/configmaps`;
  const informer = new Informer({
    name: 'configmaps',
    client,
    locate,
    trim: (object) => object,
    log: createLog('silent'),
  });
  const all = informer.index(() => 'all');
  const stop = new AbortController();
  void informer.run(stop.signal);
  onTestFinished(() => (stop.abort(), transport.close()));
  await informer.synced;
  return { namespace, informer, names: () => all('all').map(({ metadata }) => metadata.name) };
}

test('a watch that has fallen too far behind gets a real 410, lists again, and sees what it missed', async ({
  sandbox,
  proxies,
  onTestFinished,
}) => {
  const server = await startAudited(sandbox, 'forgetful');
  const proxy = await proxies.http(server);
  const { namespace, names } = await watching(server, proxy, onTestFinished, { before: [configMap('old')] });
  // A restarted server's watch cache starts at the present, so it refuses any earlier resourceVersion.
  await server.process.stop();
  await server.process.start();
  let rewound = 0;
  proxy.intercept = async (request) => {
    if (!request.url.includes('watch=true') || rewound++ > 0) return false;
    await server.delete('ConfigMap', 'old', namespace);
    await server.apply(configMap('new'), namespace);
    request.url = request.url.replace(/resourceVersion=\d+/, 'resourceVersion=2');
    return false;
  };
  proxy.cut();
  await expect.poll(() => [names(), rewound]).toEqual([['new'], 2]);
  expect(
    await server.client.text('GET', `/api/v1/namespaces/${namespace}/configmaps?watch=true&resourceVersion=2`),
  ).toContain('"code":410');
  await server.process.stop();
  server.close();
});

test('a connection that dies without a word is found by its pings', async ({ shared, proxies, onTestFinished }) => {
  const proxy = await proxies.tcp(shared.a);
  const { namespace, names } = await watching(shared.a, proxy, onTestFinished, { pingMs: 500 });
  proxy.freeze();
  await shared.a.apply(configMap('unseen'), namespace);
  await expect.poll(names).toEqual(['unseen']);
});

test('a list that fails on its second page changes nothing', async ({ shared, proxies, onTestFinished }) => {
  const proxy = await proxies.http(shared.a, { http1: true });
  const before = Array.from({ length: 510 }, (_, index) => configMap(`n${index}`));
  const { namespace, informer, names } = await watching(shared.a, proxy, onTestFinished, { before });
  await shared.a.delete('ConfigMap', 'n0', namespace);
  await expect.poll(names).toHaveLength(509);
  const changes: any[] = [];
  informer.onChange((change) => changes.push(change));
  proxy.intercept = ({ url }, response) => url.includes('continue=') && response.writeHead(500).end();
  proxy.cut();
  await expect.poll(() => informer.trouble).toContain('500');
  proxy.intercept = undefined;
  await expect.poll(() => informer.trouble).toBeUndefined();
  expect([names().length, changes]).toEqual([509, []]);
});

test('the controller waits for its CRDs, and carries on after its API server restarts', async ({
  sandbox,
  own,
  onTestFinished,
}) => {
  const management = await startAudited(sandbox, 'management');
  const early = await startController(management.info.controllerAccess, { ready: false });
  onTestFinished(() => void early.stop('SIGKILL'));
  await expect
    .poll(() => early.probe('/readyz'))
    .toMatchObject({ status: 503, text: expect.stringContaining('Cluster API is not installed') });
  expect((await early.probe('/healthz')).status).toBe(200);
  await makeManagement(management);
  await expect.poll(() => early.probe('/readyz')).toMatchObject({ status: 200 });
  expect(await early.stop()).toBe(0);

  const s = await own({ servers: { management } });
  await s.installed([configMap('addon', { version: '1' })]);
  await management.process.stop();
  await expect.poll(() => s.controller.probe('/readyz')).toMatchObject({ status: 503 });
  await management.process.start();
  await s.source([configMap('addon', { version: '2' })]);
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
  management.close();
});

test('SIGTERM lets the work under way finish, and the log is JSON to its last line', async ({ own, proxies }) => {
  const s = await own();
  const proxy = await proxies.http(s.a);
  let stopped;
  proxy.intercept = async ({ method }) => {
    if (method !== 'PATCH') return false;
    stopped = s.controller.stop();
    await expect.poll(() => s.controller.probe('/readyz')).toMatchObject({ text: 'stopping\n' });
    return false;
  };
  await s.source([configMap('addon')]);
  await s.cluster('a', { access: proxy.access });
  await s.set();
  await s.until('Applied');
  expect(await stopped).toBe(0);
  const lines = s.controller
    .logs()
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.at(-1)).toMatchObject({ level: 'info', msg: 'stopped' });
  expect(s.controller.errors()).toEqual([]);
});

test('a read that the management cluster fails shows in status, and is never taken for a missing source', async ({
  shared,
  own,
  proxies,
}) => {
  const proxy = await proxies.http(shared.management);
  const s = await own({ access: proxy.access });
  proxy.intercept = ({ url }, response) => url.endsWith('-values') && response.writeHead(500).end();
  await s.source([configMap('addon')]);
  await s.cluster();
  await s.set({ valuesFrom: [s.ref('values', { optional: true })] });
  await s.until('InternalError', { message: 'the server answered 500' });
  expect(s.a.writes(s.id)).toEqual([]);
  proxy.intercept = undefined;
  await s.until('Applied');
});
