import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { isInRange } from '../../../src/api/kubernetes-versions.js';
import { isVersionFor } from '../../../src/sources/remote/ranges.js';
import { findInIndex } from '../../../src/charts/fetch/repository.js';
import { describeGap } from '../../../src/lifecycle/version-gaps.js';
import { versionsOfEntry } from '../../../src/sources/catalog/extra-versions.js';
import { chooseVersion } from '../../../src/sources/catalog/versions.js';
import { CATALOG, renderAddon } from '../../support/addons.js';
import { workloadsOf } from '../../support/manifests.js';
import { ROOT } from '../../support/paths.js';

const AWS = 'cloud-provider-aws';
const CINDER = 'openstack-cinder-csi';

const offered = (name, entry = {}): any => versionsOfEntry(CATALOG, { kind: 'Addon', name, version: '*', ...entry });

/** The version that a cluster gets, or why it gets none. */
function choose(versions, kubernetesVersion) {
  try {
    return chooseVersion(versions, { kubernetesVersion } as any).version;
  } catch (error: any) {
    return error.message;
  }
}

test.for([
  [AWS, '1.x', 'v1.36.2', '1.36.1'],
  [AWS, '1.x', 'v1.37.0', '1.36.1'],
  [AWS, '1.x', 'v1.37.4+k0s.0', '1.36.1'],
  [AWS, '1.x', 'v1.38.0', undefined],
  [AWS, '1.x', 'v1.31.0', undefined],
  [AWS, '1.33.4 || 1.35.2', 'v1.34.0', '1.33.4'],
  ['cloud-provider-azure', '1.x', 'v1.37.0', '1.36.5'],
  ['cloud-provider-openstack', '1.x', 'v1.37.0', '1.36.0'],
  ['cloud-provider-vsphere', '1.x', 'v1.37.0', '1.36.0'],
  [CINDER, '1.x', 'v1.37.0', '1.36.0'],
  ['cert-manager', '1.x', 'v1.37.0', '1.21.1'],
])('%s %s on %s is %s, and a hold agrees', ([name, version, kubernetes, expected]: any) => {
  const versions = offered(name, { version });
  const gap = describeGap(versions, [kubernetes], undefined, true);
  expect(gap === undefined).toBe(expected !== undefined);
  expect(choose(versions, kubernetes)).toBe(expected ?? gap);
});

test('an add-on runs a minor version behind only if it allows that, also under ApplyOnce', () => {
  const strict = offered(AWS).map((version) => ({ ...version, allowNextMinor: undefined }));
  expect(choose(strict, 'v1.37.0')).toContain('no version in range is for Kubernetes v1.37.0');
  expect(describeGap(offered(AWS), ['1.35'], { version: '1.34.3' })).toBeUndefined();
  expect(describeGap(offered(AWS), ['1.35', '1.36'], { version: '1.34.3' })).toContain('1.34.x and not 1.36');
});

test.for([
  [AWS, 'extraVersions: [{version: 1.38.0, kubernetes: 1.38.x}]'],
  [CINDER, 'extraVersions: [{version: 1.38.0, kubernetes: 1.38.x, chartVersion: 2.38.0}]'],
])('the message for a missing version of %s shows a line that gives it one', ([name, line]: any) => {
  const version = CATALOG.get(name)!.at(-1)!.version;
  expect(choose(offered(name, { version }), 'v1.38.1').split('give the entry ')[1]).toBe(line);
  expect(choose(offered(name, { version, ...parse(line) }), 'v1.38.1')).toBe('1.38.0');
});

test("an extra version has its own image or chart, and the nearest lower version's other content", () => {
  const extra = (name, added) => offered(name, { extraVersions: [added] }).at(-1);
  const catalog = new Map([[AWS, [extra(AWS, { version: '1.38.0', kubernetes: '1.38.x' })]]]);
  const [controller] = workloadsOf(renderAddon(AWS, { catalog }).objects);
  expect(controller.spec.template.spec.containers[0].image).toMatch(/:v1\.38\.0$/);
  expect(extra('cert-manager', { version: '1.22.0', kubernetes: '1.37.x' }).chart.ref.version).toBe('v1.22.0');
  expect(extra('cilium', { version: '1.19.6' }).chart.ref.version).toBe('1.19.6');
  expect(extra(CINDER, { version: '1.32.9', kubernetes: '1.32.x', chartVersion: '2.32.9' })).toMatchObject({
    chart: { ref: { version: '2.32.9' } },
    values: { cinderConfigDir: '/etc/kubernetes' },
  });
  expect(
    choose(offered(AWS, { version: '1.38.x', extraVersions: [{ version: '1.38.0', kubernetes: '1.38.x' }] }), '1.38.0'),
  ).toBe('1.38.0');
});

test("an extra version that the catalog has replaces the catalog's range of Kubernetes versions", () => {
  const versions = offered('cert-manager', { extraVersions: [{ version: '1.21.1', kubernetes: '1.36.x' }] });
  expect(['1.35.0', '1.36.0'].map((kubernetes) => choose(versions, kubernetes))).toEqual(['1.20.3', '1.21.1']);
});

test.for([
  [AWS, [{ version: '1.38.0' }], 'extraVersions[0]: give kubernetes'],
  [AWS, [{ version: '1.38.0', kubernetes: 'new' }], '"new" is not a range'],
  [AWS, [{ version: '01.38.0', kubernetes: '1.38.x' }], '"01.38.0" is not a version'],
  [AWS, [{ version: '1.38.0', kubernetes: '1.38.x', chartVersion: '1.0.0' }], 'has no chart'],
  [
    CINDER,
    [{ version: '1.38.0', kubernetes: '1.38.x' }],
    "give chartVersion, since the catalog's 1.36.0 has the chart 2.36.0",
  ],
  ['aws-ebs-csi-driver', [{ version: '1.65.0' }], 'give chartVersion'],
  ['flannel', [{ version: '0.29.0' }, { version: '0.29.0' }], 'extraVersions[1]: version 0.29.0 is listed twice'],
])('%s refuses the extra versions %j', ([name, extraVersions, cause]: any) => {
  expect(offered(name, { extraVersions }).message).toContain(cause);
});

// What the Helm chart's sets have given clusters. A release may add to a list, for a minor version that had none.
const ALWAYS = (version) => Array(5).fill(version);
const FROM_1_32 = {
  flannel: ALWAYS('0.28.9'),
  kindnet: ALWAYS('1.0.0'),
  calico: ALWAYS('3.32.1'),
  cilium: ALWAYS('1.20.0'),
  'cloud-provider-aws': ['1.32.8', '1.33.4', '1.34.3', '1.35.2', '1.36.1'],
  'cloud-provider-azure': ['1.32.17', '1.33.12', '1.34.9', '1.35.4', '1.36.0'],
  'cloud-provider-vsphere': ['1.32.3', '1.33.1', '1.34.0', '1.35.1', '1.36.0'],
  'cloud-provider-openstack': ['1.32.1', '1.33.1', '1.34.1', '1.35.0', '1.36.0'],
  'metrics-server': ALWAYS('0.8.1'),
  metallb: ALWAYS('0.16.1'),
  'aws-ebs-csi-driver': ALWAYS('1.64.0'),
  'azuredisk-csi-driver': ALWAYS('1.34.5'),
  'vsphere-csi-driver': ALWAYS('3.7.3'),
  'openstack-cinder-csi': ['1.32.1', '1.33.1', '1.34.1', '1.35.0', '1.36.0'],
  'cert-manager': ['1.20.3', '1.21.1', '1.21.1', '1.21.1', '1.21.1'],
};

test.for([...CATALOG])(
  "the Helm chart's set for %s has each minor version that the catalog has, and changes no cluster that had one",
  ([name, listed]) => {
    const { addons } = parse(readFileSync(join(ROOT, 'charts/outfitter/values.yaml'), 'utf8'));
    const versions = offered(name, addons[name]);
    const minors = Array.from({ length: 30 }, (_, index) => `1.${32 + index}.0`);
    const covered = (all) => minors.filter((minor) => all.some(({ kubernetes }) => isInRange(minor, kubernetes)));
    expect(covered(versions)).toEqual(covered(listed));
    const given = FROM_1_32[name];
    expect(minors.slice(0, given.length).map((minor) => choose(versions, minor))).toEqual(given);
  },
);

test('a chart version with build metadata is only that build', () => {
  const index = JSON.stringify({ entries: { app: [{ version: '1.0.0+build.1', urls: ['app.tgz'] }] } });
  const find = (version) => findInIndex(index, { name: 'app', version }).version;
  expect(['1.0.0', '1.x', '1.0.0+build.1', 'v1.0.0+build.1'].map(find)).toEqual(Array(4).fill('1.0.0+build.1'));
  expect(() => find('1.0.0+build.2')).toThrow('that version is not found. Its index has 1.0.0+build.1');
  expect(['1.0.0', '1.0.0+build.1'].map((sent) => isVersionFor(sent, '1.0.0+build.2'))).toEqual([false, false]);
});
