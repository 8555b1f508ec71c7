// A correction to a built-in add-on starts no rollout, and reaches the revisions that were stored before it.
import { expect, test } from 'vitest';
import { changesBetween } from '../../../src/revisions/changes.js';
import { withCorrections } from '../../../src/revisions/corrections.js';
import { decodeRevision, encodeRevision } from '../../../src/revisions/format.js';
import { RevisionReader } from '../../../src/revisions/reader.js';
import { CATALOG } from '../../support/addons.js';

function read(entry, catalog: any = CATALOG) {
  const readers: any = { catalogs: { read: async () => catalog }, storedCharts: { read: async () => [] } };
  const set: any = {
    metadata: { namespace: 'n' },
    spec: { strategy: 'Reconcile', resources: [{ kind: 'Addon', ...entry }] },
  };
  return new RevisionReader(readers).read(set, () => {});
}

// These ids were computed with the add-ons of the second release.
test.for([
  ['aws-ebs-csi-driver', '1.64.0', 'ad015cbad0'],
  ['azuredisk-csi-driver', '1.34.5', '1bd61c6e24'],
  ['calico', '3.32.1', '5348bc0247'],
  ['cert-manager', '1.20.3 || 1.21.1', '12f810dfa4'],
  ['cilium', '1.20.0', '88e783a479'],
  ['cloud-provider-aws', '1.32.8 || 1.33.4 || 1.34.3 || 1.35.2 || 1.36.1', 'fb838bd969'],
  ['cloud-provider-azure', '1.32.17 || 1.33.12 || 1.34.9 || 1.35.4 || 1.36.0', '0441ef1224'],
  ['cloud-provider-openstack', '1.32.1 || 1.33.1 || 1.34.1 || 1.35.0 || 1.36.0', '4085904b0b'],
  ['cloud-provider-vsphere', '1.32.3 || 1.33.1 || 1.34.0 || 1.35.1 || 1.36.0', '553f9e5ec7'],
  ['flannel', '0.28.9', 'b00ed293d7'],
  ['kindnet', '1.0.0', 'e48e2a2344'],
  ['metallb', '0.16.1', '3e3afcb8c2'],
  ['metrics-server', '0.8.1', 'e3a32e7d42'],
  ['openstack-cinder-csi', '1.32.1 || 1.33.1 || 1.34.1 || 1.35.0 || 1.36.0', '384c42982a'],
  ['vsphere-csi-driver', '3.7.3', '9fca7c36f9'],
])('a set with %s %s has the revision id that it had when it was released', async ([name, version, id]) => {
  expect((await read({ name, version })).id).toBe(id);
});

const FLANNEL = { name: 'flannel', version: '0.28.9' };
const [CURRENT] = CATALOG.get('flannel')!;
const UNCORRECTED = new Map([['flannel', [{ ...CURRENT, files: CURRENT!.files.slice(1) }]]]);
const filesOf = ({ sources }: any) => sources[0].versions[0].files.map(({ digest }) => digest);

test('a stored revision gets the correction, and is no different from the current one', async () => {
  const stored = decodeRevision(encodeRevision(await read(FLANNEL, UNCORRECTED)))!;
  const current = await read(FLANNEL);
  expect([stored.id, changesBetween(stored, current)]).toEqual([current.id, []]);
  expect(filesOf(stored)).not.toEqual(filesOf(current));
  expect(filesOf(await withCorrections(stored))).toEqual(filesOf(current));
});

test("a catalog's add-on with a built-in one's name and version is left alone", async () => {
  const entry = { ...FLANNEL, catalog: 'platform' };
  const own = await read(entry, UNCORRECTED);
  expect(own.id).not.toBe((await read(entry)).id);
  expect(filesOf(await withCorrections(own))).toEqual(filesOf(own));
});
