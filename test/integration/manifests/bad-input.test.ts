import { expect } from 'vitest';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { addonWrites } from '../../support/backups.js';
import { test } from '../../support/fixtures.js';
import { base64, configMap, daemonSet, manifests, SOURCE_TYPE } from '../../support/scenario.js';

const SECRET = 'Sw0rd_Fish!';
const VALUES_LABEL = { labels: { 'outfitter.cluster.x-k8s.io/values': 'true' } };
const HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\ndata:\n';

/** Waits for the failure and its Event, and shows that it leaks nothing and holds up no other set on the cluster. */
async function failure(s, reason, message = '') {
  const binding = await s.until(reason, { message });
  await s.untilSet(reason);
  await expect
    .poll(async () => (await s.events()).map((event) => `${event.type} ${event.reason}`))
    .toContain(`Warning ${reason}`);
  await s.barrier();
  const visible = await s.visibleText();
  expect(visible).not.toContain(SECRET);
  expect(visible).not.toContain(base64(SECRET));
  return binding.message;
}

async function secretSource(s, text, more = {}) {
  await s.secret('source', { 'all.yaml': text }, { type: SOURCE_TYPE });
  await s.cluster();
  await s.set({ resources: [s.ref('source', { kind: 'Secret', ...more })] });
}

test('bad YAML names its source, key and line, and the binding recovers when it is corrected', async ({ s }) => {
  await secretSource(s, `${HEAD}  fine: x\n  password: ${SECRET}: oops\n`);
  expect(await failure(s, 'RenderFailed')).toContain(`Secret ${s.name('source')}, key all.yaml, line 6: invalid YAML`);
  await s.secret('source', { 'all.yaml': `${HEAD}  fine: x\n` }, { type: SOURCE_TYPE });
  await s.until('Applied');
  await s.untilSet('Ready');
});

test('a source that breaks later leaves what is installed, and the record of it, as they are', async ({ s }) => {
  await s.installed([configMap('addon', { key: 'old' })]);
  const [writes, inventory] = [addonWrites(s), await s.inventory()];
  await s.source({ 'a.yaml': manifests(configMap('addon', { key: 'new' })), 'b.yaml': 'kind: [' });
  await s.until('RenderFailed', { message: 'key b.yaml, line 1' });
  await s.delete('ConfigMap', 'source');
  await s.until('SourceNotFound');
  expect([addonWrites(s), await s.inventory()]).toMatchObject([writes, inventory]);
});

test('a set says that its source is bad before any cluster matches', async ({ s }) => {
  await s.source('a: 1\n{{#if x}}\n');
  await s.set({ resources: [s.ref('source', { template: true })] });
  expect((await s.untilSet('RenderFailed')).message).toContain('key all.yaml, line 2: invalid template');
});

test('a missing value that is passed through a helper is an error with its line', async ({ s }) => {
  await secretSource(s, `${HEAD}  password: ${SECRET}\n  token: {{b64enc values.token}}\n`, { template: true });
  expect(await failure(s, 'RenderFailed')).toContain('key all.yaml, line 6: values.token is missing');
  expect(await s.data('addon')).toBeUndefined();
});

test('a missing ConfigMap is SourceNotFound, and is applied when it appears', async ({ s }) => {
  await s.cluster();
  await s.set({ strategy: undefined });
  expect(await failure(s, 'SourceNotFound')).toContain(`ConfigMap ${s.name('source')} does not exist`);
  expect((await s.bindings())[0].status.resources).toMatchObject([{ applied: false }]);
  await s.source([configMap('addon')]);
  await s.until('Applied');
});

test('a Secret of the wrong type is no source, and is left untouched', async ({ s }) => {
  await s.secret('source', { 'all.yaml': `${HEAD}  password: ${SECRET}\n` });
  await s.cluster();
  await s.set({ resources: [s.ref('source', { kind: 'Secret' })] });
  expect(await failure(s, 'WrongSecretType')).toContain(
    `has the type Opaque; a source must have the type ${SOURCE_TYPE}`,
  );
  expect(s.management.writes(s.name('source'))).toEqual([]);
});

test('a Secret gives no values until it is labelled for that, even if it is optional', async ({ s }) => {
  await s.secret('private', { password: SECRET });
  await s.source(`${HEAD}  stolen: {{default values.password "none"}}\n`);
  await s.cluster();
  await s.set({
    resources: [s.ref('source', { template: true })],
    valuesFrom: [s.ref('private', { kind: 'Secret', optional: true })],
  });
  expect(await failure(s, 'WrongSecretType')).toContain('needs the label outfitter.cluster.x-k8s.io/values=true');
  await s.patch('Secret', 'private', { metadata: VALUES_LABEL });
  await expect.poll(() => s.data('addon')).toEqual({ stolen: SECRET });
});

test('a refused object is named with its origin, and holds back the later stages', async ({ s }) => {
  await s.source([configMap('good'), { ...configMap('bad'), typo: 1 }, daemonSet('agent')]);
  await s.cluster();
  await s.set();
  const message = await failure(s, 'ApplyFailed');
  expect(message).toContain(`ConfigMap ${s.id}/bad (ConfigMap ${s.name('source')}, key all.yaml, line 7)`);
  expect(message).toContain('.typo: field not declared in schema');
  expect(await s.live('DaemonSet', 'agent')).toBeUndefined();
  await s.source([configMap('good'), configMap('bad'), daemonSet('agent')]);
  await s.until('Applied');
  expect(s.a.writes(`${s.id}/configmaps/good`)).toHaveLength(1);
});

test.for([
  ['an invalid label', 'kind: ConfigMap\nmetadata: {name: x, labels: {a: {{values.p}} } }', 'metadata.labels'],
  ['a part of it', 'kind: ConfigMap\nmetadata: {name: x, labels: {a: "pre {{values.p}} post"} }', 'metadata.labels'],
  ['its base64', 'kind: ConfigMap\nmetadata: {name: x, labels: {a: {{b64enc values.p}} } }', 'metadata.labels'],
  ['a wrong type', 'kind: ConfigMap\nmetadata: {name: x}\nimmutable: {{values.p}}', '.immutable: expected boolean'],
  ['a wrong type in a Secret', 'kind: Secret\nmetadata: {name: x}\ndata: {a: [{{values.p}}]}', '.data.a'],
  ['an unknown field', 'kind: ConfigMap\nmetadata: {name: x}\n{{values.p}}: 1', 'field not declared'],
  [
    'an unsupported value',
    'kind: Service\nmetadata: {name: x}\nspec: {ports: [{port: 1}], type: {{values.p}} }',
    '"NodePort"',
  ],
  ['a name', 'kind: ConfigMap\nmetadata: {name: {{values.p}} }', 'metadata.name'],
  ['a decoded name', 'kind: ConfigMap\nmetadata: {name: {{b64dec values.encoded}} }', 'metadata.name'],
  [
    'a parsed value',
    'kind: ConfigMap\nmetadata: {name: x, labels: {{toJson (fromYaml values.labels)}} }',
    'metadata.labels',
  ],
  [
    'a parsed key',
    'kind: ConfigMap\nmetadata: {name: x}\ndata: {{toJson (fromYaml values.keys)}}',
    'a valid config key',
  ],
])("the server's refusal does not repeat a secret value: %s", async ([, text, cause], { s }) => {
  const all = { p: SECRET, encoded: base64(SECRET), labels: `{a: "${SECRET}"}`, keys: `{"${SECRET}": a}` };
  // Only the one that is used, so that no other gives the secret away to a search.
  const used = Object.entries(all).filter(([key]) => text.includes(`values.${key}`));
  await s.secret('values', Object.fromEntries(used), VALUES_LABEL);
  await s.source(`apiVersion: v1\n${text}\n`);
  await s.cluster();
  await s.set({ resources: [s.ref('source', { template: true })], valuesFrom: [s.ref('values', { kind: 'Secret' })] });
  expect(await failure(s, 'ApplyFailed')).toContain(cause);
});

test('one object with two contents is an error that names both places', async ({ s }) => {
  await s.installed({
    a: manifests(configMap('twice', { k: '1' })),
    b: manifests(configMap('twice', { k: '1' }, { namespace: s.id })),
  });
  await s.source({
    a: manifests(configMap('twice', { k: '1' })),
    b: manifests(configMap('twice', { k: '2' }, { namespace: s.id })),
  });
  expect(await failure(s, 'RenderFailed')).toMatch(
    /twice is defined twice with different content \(.*key a, line 1; .*key b, line 1\)/,
  );
});

test('a patch that matches nothing is an error', async ({ s }) => {
  await s.source([configMap('addon')]);
  await s.cluster();
  await s.set({ patches: [{ target: { name: 'adon' }, operations: [{ op: 'remove', path: '/data' }] }] });
  expect(await failure(s, 'RenderFailed')).toContain(
    'patches[0]: no rendered object matches the target {"name":"adon"}',
  );
});

test.for([
  [
    'user',
    `exec: {apiVersion: client.authentication.k8s.io/v1, command: "true", args: ["${SECRET}"]}`,
    'users[0].user.exec',
  ],
  ['user', 'auth-provider: {name: oidc}', 'users[0].user.auth-provider'],
  ['user', 'tokenFile: token', 'users[0].user.tokenFile'],
  ['cluster', 'certificate-authority: ca.crt', 'clusters[0].cluster.certificate-authority'],
  ['user', `token: ${SECRET}: [`, 'line 11: invalid YAML'],
])('an unsafe or broken kubeconfig is refused by name: %s.%s', async ([section, line, cause], { s, proxies }) => {
  const proxy = await proxies.tcp(s.a);
  await s.source([configMap('addon')]);
  await s.cluster('a', {
    access: formatKubeconfig(proxy.access).replace(`    ${section}:\n`, `    ${section}:\n      ${line}\n`),
  });
  await s.set();
  expect(await failure(s, 'InvalidKubeconfig')).toContain(cause);
  expect(proxy.accepted).toBe(0);
  await s.kubeconfig(proxy.access);
  await s.until('Applied');
});

test.for([
  [
    { name: 'flanel', version: '0.28.x' },
    'SourceNotFound',
    'Addon flanel is not in the catalog, which has aws-ebs-csi-driver, ',
  ],
  [{ name: 'flannel', version: '9.x' }, 'NoMatchingVersion', 'the catalog has 0.28.9'],
  [{ name: 'flannel', version: 'latest' }, 'NoMatchingVersion', '"latest" is not a version or a range'],
  [{ name: 'flannel', version: '0.28.x' }, 'RenderFailed', 'the Cluster has no pod CIDR'],
])('an add-on that cannot be resolved or rendered says why: %j', async ([addon, reason, cause]: any, { s }) => {
  await s.cluster();
  await s.set({ resources: [{ kind: 'Addon', ...addon }] });
  expect(await failure(s, reason)).toContain(cause);
});
