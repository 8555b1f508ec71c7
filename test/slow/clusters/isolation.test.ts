// Workload API servers that misbehave. Each is a stand-in proxy in front of a real one.
import { randomBytes } from 'node:crypto';
import { describe, expect } from 'vitest';
import { commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import {
  FLOODS,
  json,
  LIMIT_RANGE,
  on,
  pages,
  REQUESTS,
  stalled,
  trickle,
  WATCH_FLOODS,
} from '../../support/misbehaviour.js';
import { condition, configMap, manifests } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';

const { isDiscovery, isInventory, isInventoryList, isWatch, isWatchedList } = REQUESTS;
const env = { NODE_OPTIONS: '--max-old-space-size=512' };
/** On a busy machine a limit on time would come before the one on memory. */
const UNHURRIED = ['--max-request-ms=600000', '--max-list-ms=600000'];
const version = (number: number) => [configMap('addon', { version: `${number}` })];
const discovered = (number: number) => [...version(number), LIMIT_RANGE];

/** A Cluster behind a stand-in for the server `b`. */
async function misbehaving(s, proxies, short: string, intercept, options?) {
  const standIn = Object.assign(await proxies.http(s.b, options), { intercept });
  await s.cluster(short, { access: standIn.access });
  return standIn;
}

const failure = (s, cluster: string, message: string, set?: string) =>
  s.until('ClusterUnreachable', { cluster, set, message, timeout: 180_000 });

/** The cluster `a` takes an edit, and has never had a fault. */
async function expectNeighbourUnharmed(s): Promise<void> {
  await s.source(version(2));
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
  const { metadata } = await s.until('Applied');
  const events = (await s.events()).filter(({ involvedObject }) => involvedObject.uid === metadata.uid);
  expect(events.filter(({ type }) => type === 'Warning')).toEqual([]);
  expect(s.controller.errors()).toEqual([]);
}

test('servers that send without end each fail alone, at once and with several sets', async ({ own, proxies }) => {
  // Lower limits are met sooner. The benchmark has the defaults.
  const limits = ['--max-reply-bytes=4000000', '--max-cluster-memory-mib=16', '--max-fleet-memory-mib=64'];
  const s = await own({ env, flags: [...UNHURRIED, ...limits] });
  await s.installed(discovered(1));
  for (const set of ['second', 'third']) {
    await s.source([configMap(set), LIMIT_RANGE], set);
    await s.set({ resources: [s.ref(set)] }, set);
  }
  const floods = Object.values(FLOODS);
  await Promise.all(
    floods.map(([intercept], index) => misbehaving(s, proxies, `bad${index}`, intercept, { http1: index % 3 === 2 })),
  );
  for (const [index, [, limit]] of floods.entries()) {
    for (const set of ['set', 'second', 'third']) await failure(s, `bad${index}`, limit, set);
  }
  await expectNeighbourUnharmed(s);
}, 300_000);

test.for(Object.entries(WATCH_FLOODS))('%s fails its binding', async ([, [intercept, limit]], { own, proxies }) => {
  // A lower limit is met sooner. The benchmark has the default.
  const s = await own({
    env,
    flags: [...UNHURRIED, '--max-cluster-memory-mib=24', '--max-watch-bytes=33554432', '--max-reply-bytes=4000000'],
  });
  await s.installed(version(1));
  await misbehaving(s, proxies, 'bad', intercept);
  expect(condition(await failure(s, 'bad', limit), 'Applied').status).not.toBe('True');
  await expectNeighbourUnharmed(s);
});

test('a server past a limit is left alone ever longer, and is used again once it behaves', async ({ own, proxies }) => {
  const s = await own({ env, flags: ['--max-reply-bytes=100000'] });
  await s.source(version(1));
  await s.set();
  const times: number[] = [];
  const flood = FLOODS['a reply that never ends']![0];
  await misbehaving(s, proxies, 'bad', (...args: [any, any]) => {
    if (isInventory(args[0])) times.push(performance.now());
    return times.length < 3 && flood(...args);
  });
  await failure(s, 'bad', 'a reply is over the limit of 100000 bytes');
  await s.patch('Cluster', 'bad', { metadata: { labels: { changed: 'yes' } } });
  await s.until('Applied', { cluster: 'bad' });
  expect(times[1]! - times[0]!).toBeGreaterThan(3900);
  expect(times[2]! - times[1]!).toBeGreaterThan(7900);
});

test('replies that take too long name the limit on time', async ({ own, proxies }) => {
  const s = await own({ env, flags: ['--max-request-ms=4000', '--max-list-ms=2000'] });
  await s.source(version(1));
  await s.set();
  const slowPages = (...args: [any, any]) => setTimeout(pages(1), 200, ...args);
  const cases = [
    [on(isInventory, trickle('{"data":"')), 'a reply did not end, and is over the limit of 4000 milliseconds'],
    [on(isWatch, trickle('{"type":"')), 'a watch event is over the limit of 4000 milliseconds'],
    [on(isInventoryList, slowPages), '--max-list-ms'],
    [on(isInventory, json({}, 429, { 'retry-after': '3600' })), '429 Too Many Requests'],
    [on(isInventory, json({}, 429, { 'retry-after': '-1' })), '429 Too Many Requests'],
  ] as const;
  await Promise.all(
    cases.map(async ([intercept, message], index) => {
      await misbehaving(s, proxies, `bad${index}`, intercept);
      await failure(s, `bad${index}`, message);
    }),
  );
});

describe('replies of the wrong shape', () => {
  const metadata = { resourceVersion: '1' };

  test("are their cluster's fault, and nothing is taken for empty", async ({ own, proxies }) => {
    const s = await own({ env });
    await s.installed(discovered(1));
    const cases = [
      [isInventoryList, { items: [] }, 'a list is malformed: it has no metadata'],
      [isInventoryList, { metadata }, 'a list is malformed: it has no items'],
      [isInventoryList, { metadata, items: {} }, 'a list is malformed: it has no items'],
      [isInventoryList, { metadata, items: [null] }, 'an item is no object'],
      [isInventoryList, { metadata, items: [{}] }, 'an item of a list is malformed'],
      [isInventoryList, '{"items":[{"metadata":', 'it is not a JSON object'],
      [isInventory, [], 'it is not a JSON object'],
      [isInventory, '', 'it is not a JSON object'],
      [isInventory, { metadata: null }, 'it has no metadata'],
      [isInventory, { metadata: { managedFields: [null] } }, 'metadata.managedFields is not valid'],
      [isDiscovery, {}, 'it has no resources'],
      [isDiscovery, { resources: [null] }, 'an entry has no name'],
      [({ url }) => url === '/version', { gitVersion: 1 }, 'it has no gitVersion'],
    ] as const;
    for (const [index, [matches, body]] of cases.entries()) {
      await misbehaving(s, proxies, `bad${index}`, on(matches, json(body)));
    }
    for (const [index, [, , message]] of cases.entries()) await failure(s, `bad${index}`, message);
    expect(await s.data('addon', s.b)).toBeUndefined();
    await expectNeighbourUnharmed(s);
  });

  test('in a watch leave the objects to be read, and are no crash there either', async ({ own, proxies }) => {
    const s = await own({ env });
    await s.source(version(1));
    await s.set();
    const lines = [{ type: 'ADDED' }, { type: 'ADDED', object: {} }, { type: 'ERROR' }, 'null\n'];
    let watches = 0;
    const nonsense = (...args: [any, any]) => json(lines[watches++ % lines.length])(...args);
    const standIn = await misbehaving(s, proxies, 'bad', on(isWatch, nonsense));
    await s.until('Applied', { cluster: 'bad' });
    await expect.poll(() => watches).toBeGreaterThan(lines.length);
    await s.b.delete('ConfigMap', 'addon', s.id);
    await expect.poll(() => s.data('addon', s.b)).toEqual({ version: '1' });
    const replies = [on(isWatchedList, json({}, 410)), on(({ url }) => url.endsWith('/addon'), json('<html>'))];
    standIn.intercept = (...args: [any, any]) => replies.some((reply) => reply(...args));
    standIn.cut();
    await failure(s, 'bad', 'it is not a JSON object');
    expect(s.controller.errors()).toEqual([]);
  });
});

test('a request that is always cut is sent less and less often', async ({ own, proxies }) => {
  const s = await own({ env });
  await s.source(version(1));
  await s.set();
  const times: number[] = [];
  const cut = (_request, response) => (times.push(performance.now()), response.destroy(new Error('cut')));
  await misbehaving(s, proxies, 'bad', on(isInventory, cut));
  const longestGap = () => Math.max(...times.slice(1, 40).map((time, index) => time - times[index]!));
  await expect.poll(longestGap).toBeGreaterThan(1500);
});

test('a cluster with 8 MiB of inventories is served while others hold all the memory', async ({
  sandbox,
  own,
  proxies,
}) => {
  const a = await startAudited(sandbox, 'large');
  const s = await own({ env, servers: { a }, flags: [...UNHURRIED, '--max-fleet-memory-mib=64'] });
  // Copies under other names, which are read like any inventory and speak for no set.
  await s.installed(version(1));
  const { type, data, metadata } = await a.get('Secret', s.inventoryName(), 'kube-system');
  const padding = randomBytes(1000 * 1024).toString('base64');
  for (let index = 0; index < 8; index++) {
    const body = { metadata: { name: `copy${index}`, labels: metadata.labels }, type, data: { ...data, padding } };
    await a.client.request('POST', '/api/v1/namespaces/kube-system/secrets', { body });
  }
  const asked = new Set<number>();
  for (let index = 0; index < 12; index++) {
    const hold = (...args: [any, any]) => (asked.add(index), stalled(8)(...args));
    await misbehaving(s, proxies, `bad${index}`, on(isInventoryList, hold));
  }
  await expect.poll(() => asked.size).toBe(12);
  for (const set of ['second', 'third']) {
    await s.source([configMap(set)], set);
    await s.set({ resources: [s.ref(set)] }, set);
  }
  for (const set of ['second', 'third']) await s.until('Applied', { set, timeout: 120_000 });
  await expectNeighbourUnharmed(s);
  const ofNeighbour = (await s.events()).filter(({ message }) => message.includes(a.info.access.url));
  expect(ofNeighbour).toEqual([]);
  a.close();
}, 300_000);

test('the management cluster is under none of these limits', async ({ own }) => {
  const s = await own({
    env,
    flags: ['--max-reply-bytes=100000', '--max-cluster-memory-mib=1', '--max-watch-bytes=100000'],
  });
  await s.source({ 'all.yaml': `${JSON.stringify(version(1)[0])}\n# ${'x'.repeat(500_000)}` });
  await Promise.all([s.cluster(), s.set()]);
  await s.until('Applied');
});

test('diff has the same bounds', async ({ own, proxies }) => {
  const s = await own();
  await s.installed(version(1));
  await s.controller.stop();
  const names = ['a reply that never ends', 'a reply that nests without end', 'discovery that never ends'];
  for (const [index, name] of names.entries()) await misbehaving(s, proxies, `bad${index}`, FLOODS[name]![0]);
  const cwd = folderOf({
    'source.yaml': manifests(configMap(s.name('source'), { 'all.yaml': manifests(...discovered(2)) })),
  });
  const { stdout, stderr } = await commandIn(s, ['diff', '-f', 'source.yaml'], { cwd, env });
  expect(stdout + stderr).toMatch(/update ConfigMap/);
  for (const name of names) expect(stdout + stderr).toContain(FLOODS[name]![1]);
});

test('more silent clusters than workers do not delay a healthy one', async ({ own, proxies }) => {
  const s = await own({ flags: ['--concurrency=2'] });
  const silent = await proxies.tcp(s.b, 'silent');
  await s.source(version(1));
  await s.set();
  for (let index = 0; index < 6; index++) await s.cluster(`silent${index}`, { access: silent.access });
  await expect.poll(() => silent.accepted).toBeGreaterThanOrEqual(6);
  await s.cluster();
  const healthy = await s.until('Applied');
  // It was done before the controller had given up on any of them.
  const failed = await s.until('ClusterUnreachable', { cluster: 'silent5', message: 'no answer' });
  expect(Number(healthy.metadata.resourceVersion)).toBeLessThan(Number(failed.metadata.resourceVersion));
});

test('nor do clusters that fall silent in the middle of their work', async ({ own, proxies }) => {
  const s = await own({ flags: ['--concurrency=2'] });
  const proxy = await proxies.http(s.b);
  const held: any[] = [];
  proxy.intercept = ({ url }, response) => url.includes('/secrets/') && held.push(response);
  await s.source(version(1));
  await s.set();
  for (let index = 0; index < 6; index++) await s.cluster(`silent${index}`, { access: proxy.access });
  await expect.poll(() => held.length).toBe(6);
  await s.cluster();
  await s.until('Applied');
  expect(held.filter(({ stream }) => !stream.closed)).toHaveLength(6);
});

test('no reply loses its body when far more requests are sent than the connection has streams', async ({ s }) => {
  for (let round = 0; round < 4; round++) {
    await Promise.all(Array.from({ length: 500 }, (_, index) => s.a.apply(configMap(`n${index}`), s.id)));
  }
  expect(await s.a.list('ConfigMap', s.id)).toHaveLength(500);
});
