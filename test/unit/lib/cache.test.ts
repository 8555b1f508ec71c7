import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { OnDemand } from '../../../src/kube/on-demand.js';
import { CONFIG_MAPS } from '../../../src/kube/paths.js';
import { cacheBound, IN_MEMORY_BOUND, LoadingCache, type Retention } from '../../../src/lib/cache.js';
import { createLog } from '../../../src/runtime/log.js';

type Value = { name: string; keep?: Retention | false };

const cacheOf = () => new LoadingCache<Value>(10, ({ keep = {} }) => keep);
const loading = (name: string, keep?: Value['keep']) => () => sleep(1, { name, keep });

test('concurrent calls share one load, and later calls get its value', async () => {
  const cache = cacheOf();
  const both = await Promise.all([cache.fetch('a', loading('first')), cache.fetch('a', loading('second'))]);
  expect([...both, await cache.fetch('a', loading('third'))].map(({ name }) => name)).toEqual(Array(3).fill('first'));
});

test('a value that is not to be kept, or that has expired, is loaded again', async () => {
  const cache = cacheOf();
  expect((await cache.fetch('a', loading('first', false))).name).toBe('first');
  expect((await cache.fetch('a', loading('second', { ttl: 5 }))).name).toBe('second');
  await expect.poll(async () => (await cache.fetch('a', loading('third'))).name).toBe('third');
});

test('a load that throws is not kept', async () => {
  const cache = cacheOf();
  await expect(cache.fetch('a', () => Promise.reject(new Error('refused')))).rejects.toThrow('refused');
  expect((await cache.fetch('a', loading('second'))).name).toBe('second');
});

test.for([
  ['deleted', (cache) => cache.delete('a'), undefined],
  ['evicted', (cache) => cache.set('b', { name: 'large', keep: { size: 10 } }), undefined],
  ['replaced', (cache) => cache.set('a', { name: 'newer' }), 'newer'],
  ['loaded anew', (cache) => (cache.delete('a'), cache.fetch('a', () => Promise.resolve({ name: 'newer' }))), 'newer'],
] as const)('a load whose entry is %s answers its caller, and is not kept', async ([, change, kept]) => {
  const cache = cacheOf();
  const older = cache.fetch('a', loading('older'));
  await change(cache);
  expect([(await older).name, cache.get('a')?.name]).toEqual(['older', kept]);
});

const MIB = 2 ** 20;

test.for([
  ['no limit', 0, 256],
  ['no limit under cgroups v1', 2 ** 63, 256],
  ['a small limit', 256 * MIB, 128],
  ['a usual limit', 2048 * MIB, 512],
  ['a huge limit', 65_536 * MIB, 2048],
] as const)('the bound on all caches, with %s', ([, limit, mib]) => {
  expect(cacheBound(limit)).toBe(mib * MIB);
});

test('caches in the bound keep their keys apart, and make room for each other', () => {
  const size = Math.floor(cacheBound(process.constrainedMemory()) / 5);
  const caches = ['a', 'b', 'c'].map(() => new LoadingCache<number>(IN_MEMORY_BOUND, () => ({ size })));
  caches.forEach((cache, index) => cache.set('key', index));
  expect(caches.map((cache) => cache.get('key'))).toEqual([undefined, 1, 2]);
  for (const cache of caches) cache.delete('key');
});

/** ConfigMap `a`, on a stand-in client whose replies the test gives, and with a watch that the test moves on. */
function onDemand() {
  const replies: ((object: unknown) => void)[] = [];
  const client: any = { get: () => new Promise((resolve) => replies.push(resolve)) };
  const objects = new OnDemand({ client, type: CONFIG_MAPS, log: createLog('silent') });
  const name = { namespace: 'default', name: 'a' };
  const at = (resourceVersion: string): any => ({ metadata: { ...name, uid: 'a', resourceVersion } });
  const read = async (how: 'get' | 'getFresh') => (await objects[how](name))?.metadata.resourceVersion;
  return {
    read,
    requests: () => replies.length,
    reply: (request: number, version: string) => replies[request]!(at(version)),
    watchShows: (version: string) => objects.versions.wrote(objects.versions.get(name), at(version)),
  };
}

test('a read that began before a change is not served after it', async () => {
  const { read, reply, watchShows } = onDemand();
  watchShows('1');
  const early = read('get');
  watchShows('2');
  const late = read('get');
  reply(0, '1');
  expect(await early).toBe('1');
  const later = read('get');
  reply(1, '2');
  expect([await late, await later]).toEqual(['2', '2']);
});

test('after a fresh read, a watch that is behind brings back no older version and costs no second read', async () => {
  const { read, reply, requests, watchShows } = onDemand();
  const answered = (how: 'get' | 'getFresh', version: string) => {
    const reading = read(how);
    reply(requests() - 1, version);
    return reading;
  };
  watchShows('1');
  expect([await answered('get', '1'), await read('get'), requests()]).toEqual(['1', '1', 1]);
  expect([await answered('getFresh', '2'), await answered('get', '2'), requests()]).toEqual(['2', '2', 3]);
  watchShows('2');
  expect([await read('get'), requests()]).toEqual(['2', 3]);
});
