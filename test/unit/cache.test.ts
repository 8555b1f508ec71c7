import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { LoadingCache, type Retention } from '../../src/runtime/cache.js';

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
