import { expect } from 'vitest';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { annotated, configMap, daemonSet } from '../../support/scenario.js';

/** A set with a role that only this scenario uses, for the Clusters that are labelled with its name. */
async function provider(s, name, spec = {}, content = [daemonSet(name), configMap(name)]) {
  await s.source(content, name);
  const selected = { clusterSelector: { matchLabels: { [s.id]: name } }, resources: [s.ref(name)] };
  await s.set({ ...selected, provides: [s.id], ...spec }, name);
}

const applied = (s, set) => s.until('Applied', { set, type: 'Applied' });
const runs = async (s, name) => (await s.live('DaemonSet', name)) !== undefined;

async function withFirst(s, spec = {}) {
  await Promise.all([provider(s, 'first', spec), provider(s, 'second'), s.cluster()]);
  await s.label('first');
  await applied(s, 'first');
}

test('a relabelled cluster gets no second provider while the first is orphaned there, even if its set is gone', async ({
  s,
}) => {
  await withFirst(s);
  await s.label('second');
  await s.until('RoleConflict', { set: 'second', message: `has left DaemonSet ${s.id}/first. To switch, delete only` });
  await s.remove('first');
  await s.restart();
  await s.barrier();
  expect(await runs(s, 'second')).toBe(false);
  await s.a.delete('DaemonSet', 'first', s.id);
  await applied(s, 'second');
});

test('a provider that left an unreachable cluster and was replaced there does not come back beside its successor', async ({
  own,
  proxies,
}) => {
  const s = await own({ timings: { orphanUnreachableMs: 200, retrySoonMs: 200 } });
  const proxy = await proxies.tcp(s.a);
  await Promise.all([provider(s, 'first'), provider(s, 'second'), s.cluster('a', { access: proxy.access })]);
  await s.label('first');
  await applied(s, 'first');
  proxy.mode = 'reset';
  proxy.cut();
  await s.label('second');
  await expect.poll(() => s.bindings({ set: 'first' })).toEqual([]);
  expect((await s.inventory('first')).released).toBeUndefined();
  await s.kubeconfig(s.a.info.controllerAccess);
  await s.until('RoleConflict', { set: 'second' });
  await s.a.delete('DaemonSet', 'first', s.id);
  await applied(s, 'second');

  await s.label('first');
  await s.until('RoleConflict', { set: 'first', message: `has left DaemonSet ${s.id}/second` });
  await s.barrier();
  expect(await runs(s, 'first')).toBe(false);
  await s.a.delete('DaemonSet', 'second', s.id);
  await applied(s, 'first');
  expect(await runs(s, 'first')).toBe(true);
});

test('with deletionPolicy Delete, the second provider follows the uninstall of the first', async ({ s }) => {
  await withFirst(s, { deletionPolicy: 'Delete' });
  await s.label('second');
  await applied(s, 'second');
  const order = s.a.writes(`/namespaces/${s.id}/daemonsets`).map(({ verb, name }) => `${verb} ${name}`);
  expect(order.indexOf('delete first')).toBeGreaterThan(-1);
  expect(order.indexOf('delete first')).toBeLessThan(order.indexOf('patch second'));
});

test('of two providers that come at once only one is installed, until the Cluster asks for both', async ({ s }) => {
  const both = { clusterSelector: { matchLabels: { [s.id]: 'in' } } };
  await Promise.all([provider(s, 'first', both), provider(s, 'second', both)]);
  await s.cluster();
  const reasons = async () =>
    (await Promise.all(['first', 'second'].map((set) => s.bindings({ set }))))
      .map(([binding]) => binding?.status?.conditions.find(({ type }) => type === 'Applied').reason)
      .sort((a = '', b = '') => a.localeCompare(b));
  await expect.poll(reasons).toEqual(['Applied', 'RoleConflict']);
  expect(await s.a.list('DaemonSet', s.id)).toHaveLength(1);
  await s.patch('Cluster', 'a', { metadata: annotated('shared-roles', s.id) });
  await expect.poll(reasons).toEqual(['Applied', 'Applied']);
  await s.patch('Cluster', 'a', { metadata: annotated('shared-roles', null) });
  expect((await commandIn(s, ['status'])).stdout).toContain('RoleShared: 1 cluster');
});

test('sets that get a role later stay as they are, and one that was orphaned before still counts', async ({ s }) => {
  const plain = { clusterSelector: { matchLabels: { [s.id]: 'in' } }, provides: undefined };
  await Promise.all([provider(s, 'first', plain), provider(s, 'second', plain), s.cluster()]);
  const before = await Promise.all([applied(s, 'first'), applied(s, 'second')]);
  const writes = s.a.writes(`/namespaces/${s.id}/`);
  await provider(s, 'second', { ...plain, provides: [s.id] });
  await provider(s, 'first', { clusterSelector: { matchLabels: { [s.id]: 'none' } }, provides: undefined });
  await expect.poll(() => s.bindings({ set: 'first' })).toEqual([]);
  await provider(s, 'first', { clusterSelector: { matchLabels: { [s.id]: 'none' } } });
  await s.barrier();
  expect((await applied(s, 'second')).status.appliedRevision).toBe(before[1].status.appliedRevision);
  expect(s.a.writes(`/namespaces/${s.id}/`).filter(({ name }) => name === 'second')).toEqual(
    writes.filter(({ name }) => name === 'second'),
  );
  await s.remove('second');
  await s.a.delete('DaemonSet', 'second', s.id);
  await provider(s, 'third', { clusterSelector: plain.clusterSelector });
  await s.until('RoleConflict', { set: 'third', message: `DaemonSet ${s.id}/first` });
});

test('a renamed set takes its objects over', async ({ s }) => {
  await withFirst(s);
  const uid = await s.uid('first', 'DaemonSet');
  await provider(s, 'renamed', { clusterSelector: { matchLabels: { [s.id]: 'first' } } }, [
    daemonSet('first'),
    configMap('first'),
  ]);
  await s.remove('first');
  await applied(s, 'renamed');
  expect(await s.uid('first', 'DaemonSet')).toBe(uid);
});

test('a dependency on a role waits for whichever set has it, and is uninstalled before that set', async ({ s }) => {
  const tidy = { deletionPolicy: 'Delete' };
  await Promise.all([s.source([configMap('app', {}, { finalizers: ['example.com/slow'] })]), s.cluster()]);
  await s.set({ ...tidy, dependsOn: [{ provides: s.id }] });
  await s.until('DependencyNotReady', { message: `No other set provides ${s.id}` });
  await provider(s, 'network', { ...tidy, clusterSelector: { matchLabels: { [s.id]: 'in' } } }, [configMap('network')]);
  await s.until('Applied');
  await s.label(null);
  await s.until('Uninstalling', { set: 'network', message: `uninstalled: ClusterResourceSet ${s.name('set')}` });
  await expect.poll(() => s.deleted()).toEqual(['app']);
  await s.a.patch('ConfigMap', 'app', s.id, { metadata: { finalizers: null } });
  await expect.poll(() => s.deleted()).toEqual(['app', 'network']);
});
