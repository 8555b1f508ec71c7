// What the controller saves in requests must not change what arrives.
import { expect } from 'vitest';
import { BUILT_IN_KINDS } from '../../../src/api/built-in-kinds.js';
import { BINDING_KIND } from '../../../src/api/names.js';
import { ObjectClient } from '../../../src/controllers/object-client.js';
import { createInformer } from '../../../src/kube/informer.js';
import { groupVersionPath, pathOf } from '../../../src/kube/paths.js';
import { createLog } from '../../../src/runtime/log.js';
import { ConflictError } from '../../../src/runtime/reconcile.js';
import { test } from '../../support/fixtures.js';
import { configMap, uniqueName } from '../../support/scenario.js';

test('commands with no cluster know each kind that the API server stores', async ({ shared: { a } }) => {
  const stored: object[] = [];
  for (const group of new Set(BUILT_IN_KINDS.map((one) => one.group))) {
    const { resources } = await a.client.get(groupVersionPath(group ? `${group}/v1` : 'v1'));
    for (const { kind, namespaced, verbs } of resources)
      if (verbs.includes('watch')) stored.push({ group, kind, namespaced });
  }
  expect(BUILT_IN_KINDS).toEqual(expect.arrayContaining(stored));
  expect(stored.length).toBeGreaterThan(50);
});

test('a write that the watch shows before its reply counts as our own, and no other does', async ({
  shared: { management },
  onTestFinished,
}) => {
  const [namespace, { client }, stop] = [uniqueName(), management, new AbortController()];
  await management.createNamespace(namespace);
  const cache = createInformer<any>({ client, namespace, log: createLog('silent') }, BINDING_KIND);
  const owns: boolean[] = [];
  cache.onChange(({ own }) => owns.push(own));
  void cache.run(stop.signal);
  onTestFinished(() => stop.abort());
  await cache.synced;

  let meanwhile = async () => {};
  const slow = Object.create(client);
  slow.request = async (...args) => {
    await meanwhile();
    const reply = await client.request(...args);
    await expect.poll(() => cache.get(reply.metadata)?.metadata.resourceVersion).toBe(reply.metadata.resourceVersion);
    return reply;
  };
  const bindings = new ObjectClient(slow, BINDING_KIND, cache, undefined as any);
  const { apiVersion, kind } = BINDING_KIND;
  const spec = { clusterName: 'a', setName: 'set' };
  const created = await bindings.create(namespace, { apiVersion, kind, metadata: { name: 'one' }, spec });
  const updated = await bindings.updateStatus(created, { appliedRevision: 'ours' });
  meanwhile = async () => {
    const status = { appliedRevision: 'theirs' };
    await client.mergePatch(`${pathOf(BINDING_KIND, updated.metadata)}/status`, { status });
    await expect.poll(() => cache.get(updated.metadata).status).toEqual(status);
  };
  await expect(bindings.updateStatus(updated, { appliedRevision: 'late' })).rejects.toThrow(ConflictError);
  expect(owns).toEqual([true, true, false]);
});

test('a large object arrives whole, wherever its body is cut into slices', async ({ s }) => {
  const data = { text: `${'🛰'.repeat(20_000)}é${'🛰'.repeat(20_000)}` };
  const before = await s.installed([configMap('large', data)]);
  expect(await s.data('large')).toEqual(data);
  await s.source([configMap('large', { ...data, more: 'yes' })]);
  await s.untilUpdated(before);
  expect(await s.data('large')).toEqual({ ...data, more: 'yes' });
});

test('sets that leave a cluster together do not make each other start again', async ({ s }) => {
  const names = ['s1', 's2', 's3', 's4', 's5', 's6', 's7', 's8'];
  await Promise.all([s.cluster(), ...names.map((name) => s.source([configMap(name)], name))]);
  await Promise.all(names.map((name) => s.set({ resources: [s.ref(name)], deletionPolicy: 'Delete' }, name)));
  for (const set of names) await s.until('Applied', { set });
  await s.label(null);
  await expect.poll(() => s.deleted().toSorted()).toEqual(names);
  // Each object is read before its delete, and after it.
  const reads = s.a.requests(`/namespaces/${s.id}/configmaps/`).filter(({ verb }) => verb === 'get');
  expect(reads.length).toBeLessThanOrEqual(3 * names.length);
});
