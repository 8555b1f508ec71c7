import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { renderAddon } from '../../support/addons.js';
import { decoded, fileIn, ofKind, workloadsOf } from '../../support/manifests.js';
import { render } from '../../support/render.js';

const PROVIDER = 'cloud-provider-vsphere';
const DRIVER = 'vsphere-csi-driver';
const CA = '-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n';

const configOf = (objects) => parse(ofKind(objects, 'ConfigMap')[0].data['vsphere.conf']);
const secretOf = (objects) =>
  Object.fromEntries(Object.entries(ofKind(objects, 'Secret')[0].data).map(([key, value]) => [key, decoded(value)]));
const inCluster = (server) => ({ values: { server: null }, infrastructure: { spec: { server } } });

test.for([
  ['VC.example.com', 'VC.example.com', 443],
  ['10.0.0.1:8443', '10.0.0.1', 8443],
  ['vc.example.com/sdk', 'vc.example.com', 443],
  ['https://vc.example.com', 'vc.example.com', 443],
  ['https://admin:p@ss@vc.example.com:8443/sdk', 'vc.example.com', 8443],
  ['fd00::1', 'fd00::1', 443],
  ['fd00::1:8443', 'fd00::1:8443', 443],
  ['[fd00::1]', 'fd00::1', 443],
  ['[fd00::1]:8443', 'fd00::1', 8443],
  ['https://[fd00::1]:8443/sdk', 'fd00::1', 8443],
] as const)('the server %s is the host %s and the port %i', ([server, host, port]) => {
  const [username, password] = ['someone@example.com', 'something'];
  const login = host.includes(':')
    ? { server_0: host, username_0: username, password_0: password }
    : { [`${host}.username`]: username, [`${host}.password`]: password };
  for (const options of [{ values: { server } }, inCluster(server)]) {
    const { objects } = renderAddon(PROVIDER, options);
    expect(configOf(objects)).toMatchObject({ global: { port }, vcenter: { [host]: { server: host } } });
    expect(secretOf(objects)).toEqual(login);
    expect(objects).toEqual(renderAddon(PROVIDER, { values: { server: host, port } }).objects);
    expect(secretOf(renderAddon(DRIVER, options).objects)['csi-vsphere.conf']).toContain(
      `[VirtualCenter "${host}"]\nport = ${port}\n`,
    );
  }
});

test.for(['https://', 'vc:port', 'vc:0', 'vc:65536', '[vc]:443', 'admin:hunter2@v c'])(
  'the server %j is refused, and not repeated',
  (server) => {
    for (const name of [PROVIDER, DRIVER]) {
      const { message } = renderAddon(name, inCluster(server));
      expect(message).toContain('an address must be a host name, an IP address or a URL');
      expect(message).not.toContain(server);
    }
  },
);

test('a Cluster with no server says what to set', () => {
  expect(renderAddon(PROVIDER, inCluster(undefined)).message).toContain('has no spec.server; set the value server');
});

test('the tag categories and the CA reach the controller, and replace its Pods', () => {
  const plain = renderAddon(PROVIDER).objects;
  const zoned = renderAddon(PROVIDER, { values: { regionCategory: 'k8s-region', zoneCategory: 'k8s-zone' } }).objects;
  expect([configOf(plain).labels, configOf(zoned).labels]).toEqual([
    undefined,
    { region: 'k8s-region', zone: 'k8s-zone' },
  ]);
  expect(renderAddon(PROVIDER, { values: { zoneCategory: 'k8s-zone' } }).message).toContain('regionCategory');

  const trusting = renderAddon(PROVIDER, { values: { caCert: CA } }).objects;
  expect(fileIn(trusting, workloadsOf(trusting)[0], configOf(trusting).global.caFile)).toBe(CA);
  for (const objects of [zoned, trusting]) expect(workloadsOf(objects)).not.toEqual(workloadsOf(plain));
});

test('the CA reaches the CSI driver', () => {
  const { objects } = renderAddon(DRIVER, { values: { caCert: CA } });
  const [, path] = /ca-file = (.*)/.exec(secretOf(objects)['csi-vsphere.conf'])!;
  expect(fileIn(objects, ofKind(objects, 'Deployment')[0], path)).toBe(CA);
});

test('default reads a provider object only if it falls back on it', () => {
  const text = (spec) => `apiVersion: v1\nkind: Thing\nmetadata: {name: a}\nspec: ${spec}`;
  const fallback = text('{{default values.region infrastructure.spec.region}}');
  expect(render(fallback, { values: { region: 'north' } }).spec).toBe('north');
  expect(render(fallback).needs).toBe('infrastructure');
  const shadowed = text('{{#with values as |controlPlane|}}{{default controlPlane.a controlPlane.b}}{{/with}}');
  expect(render(shadowed, { values: { b: 2 } }).spec).toBe(2);
});

test("with restartOnChange, a new login replaces the controller's Pods", () => {
  const digestFor = (password, restartOnChange) =>
    renderAddon(PROVIDER, { values: { password }, restartOnChange }).rendered.find(({ kind }) => kind === 'DaemonSet')
      .configDigest;
  expect(digestFor('one', {})).not.toBe(digestFor('two', {}));
  expect(digestFor('one', undefined)).toBeUndefined();
});
