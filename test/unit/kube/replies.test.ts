import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { ClusterBudget, FleetBudget } from '../../../src/kube/budget.js';
import type { KubeClient } from '../../../src/kube/client.js';
import { Discovery } from '../../../src/kube/discovery.js';
import { ApiError, NoRoomError, TransportError } from '../../../src/kube/errors.js';
import { JsonCutter, type Cut } from '../../../src/kube/json-cutter.js';

const MIB = 2 ** 20;
const TEXTS = ['', '"', '\\', '\\"', '\\\\"', '}]', '{"items":[{', 'é€😀', '\n'];
const OBJECTS = TEXTS.flatMap((text) =>
  [0, 63, 64, 65, 200].map((length) => ({ [text]: [{ text: `${'x'.repeat(length)}${text}`.repeat(3) }, [], null] })),
);

function cutUp(cut: Cut, text: string, chunkLength: number): unknown[] {
  const found: unknown[] = [];
  const take = (piece: string): unknown => found.push(JSON.parse(piece));
  const cutter = new JsonCutter(cut, { piece: take, item: take, check: () => undefined });
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += chunkLength) cutter.write(bytes.subarray(at, at + chunkLength));
  cutter.end();
  return found;
}

test.for([1, 2, 3, 7, 66, 67, 131, 1000, 1e6])('chunks of %i bytes give what JSON.parse gives', (length) => {
  const list = { metadata: { nested: { within: [{}] } }, items: OBJECTS, after: '[{' };
  const rest = { ...list, items: OBJECTS.map(() => 0) };
  expect(cutUp('whole', JSON.stringify(list), length)).toEqual([list]);
  for (const indent of [0, 2])
    expect(cutUp('items', JSON.stringify(list, null, indent), length)).toEqual([...OBJECTS, rest]);
  const lines = OBJECTS.map((object) => `${JSON.stringify(object)}\n\n`).join('');
  expect(cutUp('lines', `${lines}{"cut":`, length)).toEqual(OBJECTS);
});

function fleet() {
  const clock = { now: 0 };
  const budget = new FleetBudget(DEFAULT_LIMITS, () => clock.now);
  const dropped: string[] = [];
  const cluster = () => new ClusterBudget(budget, () => undefined);
  const read = (from: ClusterBudget, name: string, mib: number): void =>
    from.reserve({ fail: (error) => error instanceof NoRoomError && dropped.push(name) }, mib * MIB);
  return { cluster, read, dropped, clock };
}

test("many reads at once are no cluster's fault: some come again later", () => {
  const { cluster, read, dropped } = fleet();
  const busy = cluster();
  for (const mib of [50, 45, 40]) read(busy, `${mib}`, mib);
  expect([busy.exceeded, dropped]).toEqual([undefined, ['45']]);
});

test('a small read never makes room for large ones', () => {
  const { cluster, read, dropped } = fleet();
  read(cluster(), 'small', 1);
  for (let index = 0; index < 20; index++) read(cluster(), 'large', 100);
  expect(dropped).toEqual(Array(18).fill('large'));
});

test('the cluster that has reserved the most for the longest makes room', () => {
  const { cluster, read, dropped, clock } = fleet();
  read(cluster(), 'stalled', 60);
  clock.now += 1000;
  read(cluster(), 'large', 100);
  clock.now += 100;
  read(cluster(), 'new', 100);
  expect(dropped).toEqual(['stalled']);
});

test('the largest read that still grows is spared, although it is the oldest', () => {
  const { cluster, read, dropped, clock } = fleet();
  read(cluster(), 'largest', 110);
  clock.now += 1000;
  read(cluster(), 'second', 100);
  read(cluster(), 'third', 50);
  expect(dropped).toEqual(['second']);
});

test('a cluster that starts again and again makes room before one that has never had to', () => {
  const { cluster, read, dropped } = fleet();
  const flooding = cluster();
  read(cluster(), 'largest', 110);
  read(flooding, 'first flood', 100);
  read(cluster(), 'honest', 90);
  read(flooding, 'second flood', 60);
  expect(dropped).toEqual(['first flood', 'second flood']);
});

test.for([
  ['one within its rate', 1, 1, 10, [0]],
  ['one past its rate, within a slice', 1, 3, 1, [0]],
  ['one past its rate', 1, 3, 10, [30]],
  ['several past their rate, which queue for a quarter of the time', 3, 3, 10, [30, 60, 90]],
] as const)('the pauses of clusters: %s', ([, count, mib, workMs, expected]) => {
  const { cluster, clock } = fleet();
  const pauses = Array.from({ length: count }, () => {
    clock.now += workMs;
    return cluster().pace(mib * MIB, workMs);
  });
  expect(pauses).toEqual(expected);
});

test('a cluster whose reads have been aborted pauses longer, and delays no other', () => {
  const { cluster, clock } = fleet();
  const flooding = Object.assign(cluster(), { aborts: 1 });
  clock.now += 10;
  expect([flooding.pace(3 * MIB, 10), cluster().pace(3 * MIB, 10)]).toEqual([70, 30]);
});

test('a cluster is no longer paced once it has been quiet', () => {
  const { cluster, clock } = fleet();
  const busy = cluster();
  expect(busy.pace(4 * MIB, 10)).toBeGreaterThan(0);
  clock.now += 2000;
  expect(busy.pace(MIB, 10)).toBe(0);
});

test('of watches that are too much together, the largest fails', () => {
  const { cluster } = fleet();
  const clusters = [100, 20, 20].map((mib) => {
    const budget = cluster();
    budget.chargeCache(mib * MIB);
    return budget;
  });
  const limit = expect.stringContaining('--max-fleet-memory-mib');
  expect(clusters.map(({ exceeded }) => exceeded?.message)).toEqual([limit, undefined, undefined]);
});

test('the events of a large install are no flood', () => {
  const busy = fleet().cluster();
  for (let index = 0; index < 150_000; index++) {
    busy.noteWrite();
    busy.noteWatchTraffic(10_000 + 1024);
  }
  expect(() => busy.noteWatchTraffic(300 * MIB)).toThrow('--max-watch-bytes');
});

/** Discovery through a stand-in for the client. */
function discoveryOf(replies: Record<string, unknown>): Discovery {
  const get = (path: string) =>
    replies[path] instanceof Error ? Promise.reject(replies[path]) : Promise.resolve(replies[path]);
  return new Discovery({ get, request: (_method: string, path: string) => get(path) } as unknown as KubeClient);
}

test('a server without aggregated discovery is asked for each group', async () => {
  const groups = ['apps/v1', 'metrics.k8s.io/v1beta1'].map((groupVersion) => ({ versions: [{ groupVersion }] }));
  const discovery = discoveryOf({
    '/api': { versions: ['v1'] },
    '/apis': { groups },
    '/api/v1': { resources: [{ name: 'pods', kind: 'Pod', namespaced: true }] },
    '/apis/apps/v1': { resources: null },
    '/apis/metrics.k8s.io/v1beta1': new ApiError(503, undefined),
  });
  expect(await discovery.everything()).toEqual(['apps/v1', 'metrics.k8s.io/v1beta1', 'v1', 'v1/Pod']);
});

test('discovery of the wrong shape is never taken for "not served"', async () => {
  const discovery = discoveryOf({ '/api': {}, '/apis': {}, '/apis/apps': {}, '/apis/apps/v1': { resources: {} } });
  await expect(discovery.everything()).rejects.toThrow(TransportError);
  await expect(discovery.versions('apps')).rejects.toThrow(TransportError);
  // A prune forgets what it knows, even of the stable kinds.
  for (const apiVersion of ['apps/v1', 'batch/v1']) discovery.forget(apiVersion);
  await expect(discovery.find('apps/v1', 'Deployment')).rejects.toThrow(TransportError);
  await expect(discovery.find('v1', 'Pod')).rejects.toThrow(TransportError);
  expect(await discovery.find('batch/v1', 'Job')).toBeUndefined();
});
