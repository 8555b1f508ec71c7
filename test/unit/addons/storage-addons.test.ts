import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { canonicalJson } from '../../../src/lib/json.js';
import { parseObjects } from '../../../src/sandbox/seed.js';
import { CATALOG, DRIVERS, renderAddon, snippetsOf, withoutCharts } from '../../support/addons.js';
import { makersFile } from '../../support/makers.js';
import { decoded, fileIn, ofKind, rightsOf, workloadsOf } from '../../support/manifests.js';
import { ROOT } from '../../support/paths.js';

/** The objects of an add-on's own templates. */
const ownObjects = (name, options = {}) => renderAddon(name, { ...options, catalog: withoutCharts(CATALOG) }).objects;

const DEFAULT = 'storageclass.kubernetes.io/is-default-class';

describe.for(Object.entries(DRIVERS))('%s', ([name, provisioner]) => {
  const classes = (values) => ofKind(ownObjects(name, { values }), 'StorageClass');

  test('has one default StorageClass', () => {
    expect(classes({})).toMatchObject([
      { metadata: { annotations: { [DEFAULT]: 'true' } }, provisioner, reclaimPolicy: 'Delete' },
    ]);
  });

  test.for([
    ['no default', {}, {}, false, 'true'],
    ['a default', {}, { other: true }, true, 'false'],
    ['a default, and the value true', { defaultStorageClass: true }, { other: true }, true, 'true'],
    ['its class as a default beside another', {}, { own: true, other: true }, true, 'true'],
    ['its class as no default', {}, { own: false }, false, 'false'],
  ])('on a cluster with %s', ([, values, isDefault, hasOtherDefault, expected]: any) => {
    const options = { values: { storageClass: 'own', ...values }, storageClasses: { isDefault, hasOtherDefault } };
    expect(ofKind(ownObjects(name, options), 'StorageClass')[0].metadata.annotations[DEFAULT]).toBe(expected);
  });

  test('lets its class be changed or left out', () => {
    const parameters = { iops: '6000' };
    const values = { storageClass: 'fast', defaultStorageClass: false, reclaimPolicy: 'Retain' };
    expect(classes({ ...values, storageClassParameters: parameters })).toMatchObject([
      { metadata: { name: 'fast', annotations: { [DEFAULT]: 'false' } }, parameters, reclaimPolicy: 'Retain' },
    ]);
    expect(classes({ storageClass: '' })).toEqual([]);
    expect(renderAddon(name, { values: { storageClassParameters: { iops: 6000 } } }).message).toContain(
      'values.storageClassParameters.iops must be string',
    );
  });
});

test("EBS runs its controller on the control plane unless told otherwise, and tags volumes with the Cluster's name", () => {
  const controller = (values) => renderAddon('aws-ebs-csi-driver', { values }).chartValues.controller;
  expect(controller({}).affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution).toEqual({
    nodeSelectorTerms: [{ matchExpressions: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }] }],
  });
  expect(controller(snippetsOf('aws-ebs-csi-driver')[0].values)).toEqual({
    replicaCount: 2,
    k8sTagClusterId: 'east',
    serviceAccount: { annotations: { 'eks.amazonaws.com/role-arn': expect.any(String) } },
  });
});

test("the Helm chart's set for Azure Disk has the patch that the add-on's page gives", () => {
  const { addons } = parse(readFileSync(join(ROOT, 'charts/outfitter/values.yaml'), 'utf8'));
  expect(addons['azuredisk-csi-driver'].spec).toEqual(snippetsOf('azuredisk-csi-driver')[0]);
});

describe('Cinder', () => {
  const name = 'openstack-cinder-csi';
  const secretOf = (options) => ofKind(ownObjects(name, options), 'Secret')[0].data;

  test("takes its provider's Secret and cloud name, and a blank cacert as none", () => {
    const infrastructure = { spec: { identityRef: { cloudName: 'north' } } };
    const data = secretOf({ infrastructure, values: { cloudName: null, cacert: '\n' } });
    expect(Object.keys(data).sort()).toEqual(['cloud.conf', 'clouds.yaml']);
    expect(decoded(data['cloud.conf']).trim()).toMatch(/cloud = "north"$/);
  });

  test.for([{ 'clouds.yaml': 'other' }, { cacert: 'a CA' }, { cloudName: 'other' }, snippetsOf(name)[1].values])(
    'replaces all its Pods for %j',
    (values) => {
      const [before, after] = [{}, values].map((one) => renderAddon(name, { values: one }).chartValues.csi.plugin);
      expect(after.controllerPlugin.podAnnotations).not.toEqual(before.controllerPlugin.podAnnotations);
      expect(after.nodePlugin.podAnnotations).toEqual(after.controllerPlugin.podAnnotations);
    },
  );
});

describe('vSphere', () => {
  const name = 'vsphere-csi-driver';
  const configOf = (options) => {
    const objects = ownObjects(name, options);
    const [controller] = ofKind(objects, 'Deployment');
    const path = controller.spec.template.spec.containers[0].env.find((one) => one.name === 'VSPHERE_CSI_CONFIG').value;
    return fileIn(objects, controller, path).trim().split('\n');
  };

  test("reads the VSphereCluster's server, and escapes the login", () => {
    const infrastructure = { spec: { server: 'vc.example.com', thumbprint: 'AB:CD' } };
    const values = { server: null, username: 'site\\east', password: 'a"b\\c;#<é' };
    expect(configOf({ infrastructure, values })).toEqual([
      '[Global]',
      'thumbprint = "AB:CD"',
      '[VirtualCenter "vc.example.com"]',
      'port = 443',
      'insecure-flag = false',
      String.raw`user = "site\\east"`,
      String.raw`password = "a\"b\\c;#<é"`,
      'datacenters = "dc-1"',
    ]);
  });

  test('refuses a user without a domain, as the driver would', () => {
    expect(renderAddon(name, { values: { username: 'east' } }).message).toContain('values.username must match');
  });

  test('turns topology on in the driver and in the provisioner together', () => {
    const values = { topologyCategories: ['k8s-region', 'k8s-zone'] };
    expect(configOf({ values }).slice(-2)).toEqual(['[Labels]', 'topology-categories = "k8s-region,k8s-zone"']);
    expect(
      [values, {}].map((one) => JSON.stringify(ownObjects(name, { values: one })).includes('Topology=true')),
    ).toEqual([true, false]);
  });

  /** What each container is given, as lines of text, with its variables expanded in its arguments. */
  const factsOf = ({ spec: { selector, template } }): string[] => [
    JSON.stringify([selector, template.spec.serviceAccountName, template.spec.hostNetwork, template.spec.dnsPolicy]),
    ...template.spec.containers.flatMap(({ name: container, image, args, env = [], volumeMounts, securityContext }) => {
      const variables = Object.fromEntries(
        env.map((one) => [
          one.name,
          one.value ?? one.valueFrom.fieldRef.fieldPath.replace('metadata.namespace', 'vmware-system-csi'),
        ]),
      );
      const volumeOf = (mount) => template.spec.volumes.find((volume) => volume.name === mount.name);
      return [
        image,
        `privileged ${securityContext?.privileged}, user ${securityContext?.runAsUser}`,
        ...args
          .map((arg) => arg.replace(/\$\((\w+)\)/, (_, key) => variables[key]))
          .filter((arg) => !arg.startsWith('--v=')),
        ...Object.entries(variables)
          .filter(([key]) => !args.join().includes(`$(${key})`) || key === 'CSI_NAMESPACE')
          .map((pair) => pair.join('=')),
        ...volumeMounts.map((mount) => canonicalJson([mount, volumeOf(mount)])),
      ].map((fact) => `${container}: ${fact}`);
    }),
  ];

  test.for(CATALOG.get(name)!.map(({ version }) => version))(
    "%s has the rights, images, arguments, variables and mounts of its maker's manifest",
    (version, { skip }) => {
      const theirs: any[] = parseObjects(readFileSync(makersFile(`${name}-${version}.yaml`, skip), 'utf8'));
      const ours = ownObjects(name, { version });
      expect(rightsOf(ours).sort()).toEqual(rightsOf(theirs).sort());
      const twinOf = ({ kind, metadata }) => ofKind(ours, kind).find((one) => one.metadata.name === metadata.name);
      expect(theirs.filter((one) => !twinOf(one)).map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
        'Service vsphere-csi-controller',
        'DaemonSet vsphere-csi-node-windows',
      ]);
      const access = ({ roleRef, subjects, spec }) => [roleRef, subjects, spec];
      for (const one of ofKind(theirs, 'ClusterRoleBinding', 'RoleBinding', 'CSIDriver'))
        expect(access(twinOf(one))).toEqual(access(one));
      // The first three give the programs' defaults, and the driver does not read the last.
      const needless = /--enable-profile-server=false|LOGGER_LEVEL=PRODUCTION|_MINUTES=|X_CSI_(SPEC|SERIAL)_/;
      for (const one of workloadsOf(theirs).filter(twinOf))
        expect(factsOf(twinOf(one)).sort()).toEqual(
          factsOf(one)
            .filter((fact) => !needless.test(fact))
            .sort(),
        );
    },
  );
});
