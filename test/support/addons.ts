import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import semver from 'semver';
import { parse } from 'yaml';
import { DEFAULT_LIMITS } from '../../src/api/limits.js';
import { Renderer } from '../../src/render/renderer.js';
import { BUILT_IN_CATALOG, loadCatalog } from '../../src/sources/catalog/built-in.js';
import { ROOT } from './paths.js';

export const CATALOG = await loadCatalog(BUILT_IN_CATALOG);
export const NETWORKS = { IPv4: ['10.1.0.0/16'], 'dual-stack': ['10.1.0.0/16', 'fd00:1::/56'] };

/** The values that some add-on cannot do without. */
export const NEEDED = {
  server: 'vcenter.example.com',
  datacenter: 'dc-1',
  username: 'someone@example.com',
  password: 'something',
  cloudName: 'openstack',
  'clouds.yaml': 'clouds:\n  openstack: {}\n',
};

/** The lowest Kubernetes version that an add-on version supports. */
export const lowestOf = (kubernetes = '1.34.x') => semver.minVersion(kubernetes)!.version;

/** The part of a Cluster's spec that names its control plane. */
export const controlledBy = (kind) => ({ controlPlaneRef: { kind, name: 'east' } });

export const pageOf = (name) => readFileSync(join(ROOT, 'addons', name, 'README.md'), 'utf8');

/** The YAML blocks of an add-on's page. */
export const snippetsOf = (name) => [...pageOf(name).matchAll(/```yaml\n([^]*?)```/g)].map(([, text]) => parse(text!));

/** Each CSI add-on, and the name of its driver. */
export const DRIVERS = {
  'aws-ebs-csi-driver': 'ebs.csi.aws.com',
  'azuredisk-csi-driver': 'disk.csi.azure.com',
  'openstack-cinder-csi': 'cinder.csi.openstack.org',
  'vsphere-csi-driver': 'csi.vsphere.vmware.com',
};

/** The catalog with only its add-ons' own templates. */
export const withoutCharts = (catalog) =>
  new Map(
    [...catalog].map(([name, versions]) => [name, versions.map((version) => ({ ...version, chart: undefined }))]),
  );

const NO_CLASSES = { isDefault: {}, hasOtherDefault: false };

const renderer = new Renderer({ limits: DEFAULT_LIMITS, now: () => performance.now() });

/** A built-in add-on's objects, or for a chart the request for it, with its values parsed. */
export function renderAddon(
  name,
  {
    catalog = CATALOG,
    version,
    cidrBlocks = NETWORKS.IPv4,
    values = {},
    spec = {},
    restartOnChange,
    ...inputs
  }: any = {},
) {
  const chosen = catalog.get(name)!.findLast((one) => (version ?? one.version) === one.version)!;
  const cluster = {
    metadata: { name: 'east', namespace: 'fleet' },
    spec: { clusterNetwork: { pods: { cidrBlocks } }, ...spec },
  };
  const result: any = renderer.render({
    sources: [{ entry: { kind: 'Addon', name }, versions: [chosen] }],
    inputs: { cluster, kubernetesVersion: lowestOf(chosen.kubernetes), storageClasses: NO_CLASSES, ...inputs },
    values: [NEEDED, values],
    secretValues: false,
    setPatches: [],
    bindingPatches: [],
    targetNamespace: 'default',
    restartOnChange,
  });
  const objects = result.objects?.map(({ body }) => JSON.parse(body));
  return {
    ...result,
    objects,
    rendered: result.objects,
    chartValues: result.needs?.[0]?.values && JSON.parse(result.needs[0].values),
  };
}
