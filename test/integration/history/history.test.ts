import { expect } from 'vitest';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { recorded, VALUES } from '../../support/history.js';
import { configMap, manifests } from '../../support/scenario.js';

/** The kubeconfig of someone who may only list the namespace's bindings. */
async function bindingReader(s) {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: s.id } };
  const rules = [{ apiGroups: ['outfitter.cluster.x-k8s.io'], resources: ['addonbindings'], verbs: ['list'] }];
  const account = { kind: 'ServiceAccount', name: s.id };
  await s.apply([
    { apiVersion: 'v1', kind: account.kind, metadata: rbac.metadata },
    { ...rbac, kind: 'Role', rules },
    { ...rbac, kind: 'RoleBinding', roleRef: { kind: 'Role', name: s.id }, subjects: [account] },
  ]);
  const path = await s.management.path(account.kind, s.id, s.namespace);
  const { status } = await s.management.client.request('POST', `${path}/token`, { body: { spec: {} } });
  return `${folderOf({ config: formatKubeconfig({ ...s.management.info.access, user: { token: status.token } }) })}/config`;
}

test('a binding keeps each change and its cause, for whoever may list bindings', async ({ s }) => {
  const addon = manifests(configMap('addon', { key: '{{values.password}}' }));
  const spec = {
    prune: true,
    resources: [s.ref('source', { template: true })],
    valuesFrom: [{ kind: 'Secret', name: s.name('own') }],
  };
  await s.secret('own', { password: 'hunter2' }, VALUES);
  await s.installed(`${addon}---\n${manifests(configMap('extra'))}`, spec);
  await s.secret('own', { password: 'hunter3' }, VALUES);
  await recorded(s, { reason: 'ClusterInputs', message: `Changed: valuesFrom Secret ${s.name('own')}` });
  await s.source(addon);
  await recorded(s, { reason: 'Prune', objects: [{ action: 'delete', object: `ConfigMap ${s.id}/extra` }] });
  await s.a.kubectl(['patch', 'configmap', 'addon', '-n', s.id, '-p', '{"data":{"key":"edited"}}']);
  const history = await recorded(s, { reason: 'DriftRepair', message: expect.stringContaining('kubectl-patch') });
  expect(history).toMatchObject([
    { reason: 'Install', objectCount: 2 },
    { reason: 'ClusterInputs', objects: [{ action: 'update', object: `ConfigMap ${s.id}/addon` }] },
    { reason: 'NewRevision', message: `Changed: ConfigMap ${s.name('source')}`, previousRevision: history[0].revision },
    { reason: 'Prune' },
    { reason: 'DriftRepair' },
  ]);
  expect(await s.visibleText()).not.toContain('hunter');

  const options = { kubeconfig: await bindingReader(s) };
  const [text, json, misspelt] = await Promise.all([
    commandIn(s, ['history', '--cluster', s.name('a'), '--since', '12h'], options),
    commandIn(s, ['history', s.name('set'), '-o', 'json'], options),
    commandIn(s, ['history', '--cluster', 'absent'], options),
  ]);
  expect(text.stdout).toMatch(/Install: [^]*ClusterInputs: [^]*NewRevision: [^]*Prune: [^]*kubectl-patch/);
  expect(JSON.parse(json.stdout).changes).toEqual(
    history.map((one) => ({ ...one, cluster: s.name('a'), set: s.name('set') })),
  );
  expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining('is for the Cluster absent') });
});

test("the history stays when a user's binding replaces the generated one, and back", async ({ s }) => {
  const generated = await s.installed([configMap('addon')]);
  const isShownUnder = async (name) => {
    await expect.poll(() => s.bindings()).toMatchObject([{ metadata: { name } }]);
    const shown = async () => JSON.parse((await commandIn(s, ['history', s.name('set'), '-o', 'json'])).stdout).changes;
    await expect.poll(shown).toMatchObject([{ reason: 'Install' }]);
  };
  await s.writeBinding('own');
  await isShownUnder(s.name('own'));
  await s.delete('AddonBinding', 'own');
  await isShownUnder(generated.metadata.name);
});
