// What the second release adds to the first one's fleet: stored renders, a version range, Directories, lifecycle holds,
// and three actions that wait for approval.
import { expect } from 'vitest';
import { holdKindOf } from '../../../src/api/lifecycle.js';
import { untilHeld } from '../approvals.js';
import { managerDeployment } from '../cluster-api/fixtures.js';
import { CAPI, CLUSTER_NAME, labObject, labRef, providerCrds, topology } from '../cluster-api/providers.js';
import { standInCrds } from '../cluster-api/stand-in.js';
import { canary } from '../rollouts.js';
import { base64, configMap, deployment, eventually, manifests } from '../scenario.js';
import { CLUSTERS } from './first-fleet.js';

export const SECOND_SETS = ['vault', 'ranged', 'folders', 'manual', 'emptied', 'mistyped', 'holds'];

/** The password that a user has given `vault-random` on `b`. */
export const EDITED = 'chosen-by-a-user';

const WORKER_KINDS = ['MachineDeployment', 'Machine'];
const LEVEL = { level: '{{ .Values.level }}' };

const passwordSecret = (name, password) =>
  `apiVersion: v1\nkind: Secret\nmetadata: {name: ${name}}\ndata:\n  password: {{ ${password} }}\n`;
const RANDOM = 'randAlphaNum 24 | b64enc';
const LOOKED_UP = `dig "data" "password" (${RANDOM}) (lookup "v1" "Secret" .Release.Namespace "vault-looked-up")`;

const VAULT_CHART = {
  'templates/random.yaml': passwordSecret('vault-random', RANDOM),
  'templates/looked-up.yaml': passwordSecret('vault-looked-up', LOOKED_UP),
  'templates/hooks.yaml': manifests(
    ...['pre-install', 'post-install', 'pre-upgrade', 'post-upgrade'].map((event) =>
      configMap(`vault-${event}`, LEVEL, { annotations: { 'helm.sh/hook': event } }),
    ),
  ),
};

const MANUAL_CHART = {
  'templates/random.yaml': passwordSecret('manual-random', RANDOM),
  'templates/settings.yaml': manifests(configMap('manual-settings', LEVEL)),
};

const RANGED_CHART = { 'templates/all.yaml': manifests(configMap('ranged', { version: '{{ .Chart.Version }}' })) };

const FOLDERS = {
  'folders/plain/all.yaml': manifests(configMap('from-folder', { built: 'no' })),
  'folders/kustomized/kustomization.yaml': 'namePrefix: kustomized-\nresources: [settings.yaml]\n',
  'folders/kustomized/settings.yaml': manifests(configMap('settings', { built: 'yes' })),
};

/** What the management cluster needs for holds. They are stand-ins, and no Cluster API runs. */
export function lifecycleObjects() {
  const workerCrds = standInCrds().filter(({ spec }) => WORKER_KINDS.includes(spec.names.kind));
  return [...workerCrds, ...providerCrds(), managerDeployment()];
}

/** Each Cluster and worker, with its holds. The resourceVersion shows a hold that was lifted and put back. */
export async function heldObjects(s) {
  const lists = await Promise.all(
    ['Cluster', ...WORKER_KINDS].map((kind) => s.management.list(`${CAPI} ${kind}`, s.namespace)),
  );
  const objects = lists.flat().filter(({ metadata }) => metadata.name.startsWith(s.id));
  return objects.map(({ metadata: { name, resourceVersion, annotations = {}, finalizers = [] } }) => ({
    name,
    resourceVersion,
    holds: [...Object.keys(annotations), ...finalizers].filter((key) => holdKindOf(key)),
  }));
}

export async function installSecondFleet(s, remotes) {
  await installVault(s, remotes);
  await installRange(s, remotes);
  await installFolders(s, remotes);
  await holdWave(s, remotes);
  await holdDeletions(s);
  await holdClusters(s);
}

async function publishedEntry(s, remotes, name, files, version = '1.0.0') {
  const chart = await remotes.publish(files, { name, version });
  return { kind: 'HelmChart', name, chart: { ...chart, secretRef: await s.secretRef(remotes.access) } };
}

async function untilApplied(s, set) {
  for (const cluster of CLUSTERS) await s.until('Applied', { set, cluster });
  await s.untilSet('Ready', set);
}

/** The chart is upgraded once, so that its stored render has a password that it looked up. */
async function installVault(s, remotes) {
  const entry = await publishedEntry(s, remotes, 'vault', VAULT_CHART);
  for (const [level, hook] of [
    [1, 'vault-post-install'],
    [2, 'vault-post-upgrade'],
  ]) {
    await s.set({ resources: [entry], prune: true, values: { chartValues: { vault: { level } } } }, 'vault');
    for (const cluster of CLUSTERS)
      await eventually(async () => expect(await s.data(hook, s[cluster])).toEqual({ level: `${level}` }));
    await untilApplied(s, 'vault');
  }
  await s.b.patch('Secret', 'vault-random', s.id, { data: { password: base64(EDITED) } });
}

async function installRange(s, remotes) {
  await publishedEntry(s, remotes, 'ranged', RANGED_CHART, '1.0.0');
  const entry = await publishedEntry(s, remotes, 'ranged', RANGED_CHART, '1.1.0');
  await s.set({ resources: [{ ...entry, chart: { ...entry.chart, version: '1.x' } }], prune: true }, 'ranged');
  await untilApplied(s, 'ranged');
}

async function installFolders(s, remotes) {
  await remotes.push(FOLDERS);
  const sourceRef = { kind: 'AddonCatalog', name: 'platform' };
  const resources = ['plain', 'kustomized'].map((name) => ({
    kind: 'Directory',
    name,
    sourceRef,
    path: `folders/${name}`,
  }));
  await s.set({ resources, prune: true }, 'folders');
  await untilApplied(s, 'folders');
}

/** The canary has the second revision, and `b` waits for approval with the first. */
async function holdWave(s, remotes) {
  const entry = await publishedEntry(s, remotes, 'manual', MANUAL_CHART);
  const rollout = { waves: [canary(), { name: 'production', approval: 'Manual' }] };
  const writeSet = (level) =>
    s.set({ resources: [entry], prune: true, rollout, values: { chartValues: { manual: { level } } } }, 'manual');
  await writeSet(1);
  await untilApplied(s, 'manual');
  await writeSet(2);
  await untilHeld(s, 'production', 'manual');
}

/** A source that has become empty holds a prune, and a selector that matches nothing holds an uninstall. */
async function holdDeletions(s) {
  await s.source([configMap('stays')], 'stays');
  await s.source([configMap('held-prune')], 'emptied');
  await s.set({ resources: [s.ref('stays'), s.ref('emptied')], prune: true }, 'emptied');
  await s.source([configMap('held-uninstall')], 'mistyped');
  const uninstalling = { resources: [s.ref('mistyped')], deletionPolicy: 'Delete' };
  await s.set(uninstalling, 'mistyped');
  for (const set of ['emptied', 'mistyped']) await untilApplied(s, set);

  await s.source({}, 'emptied');
  await s.set({ ...uninstalling, clusterSelector: { matchLabels: { typo: 'in' } } }, 'mistyped');
  for (const cluster of CLUSTERS) await s.until('WaitingForApproval', { set: 'emptied', cluster, type: 'Pruned' });
  for (const set of ['emptied', 'mistyped']) await untilHeld(s, '', set);
}

/** Both Clusters have every hold. The set is never Ready, so the upgrade that `a` asks for is being held. */
async function holdClusters(s) {
  const version = 'v1.34.3';
  for (const cluster of CLUSTERS) {
    const name = s.name(cluster);
    const metadata = { name, labels: { [CLUSTER_NAME]: name } };
    const controlPlane = { ...labObject('LabControlPlane', name, { version }), status: { version } };
    await s.apply([controlPlane, ...WORKER_KINDS.map((kind) => ({ apiVersion: CAPI, kind, metadata }))]);
    await s.patch('Cluster', cluster, {
      spec: { ...topology(version), controlPlaneRef: labRef('LabControlPlane', name) },
    });
  }
  await s.source([deployment('holds-upgrade')], 'holds');
  const lifecycle = { holdUpgrade: true, teardown: { deleteLoadBalancers: true, keepWorkers: true } };
  await s.set({ resources: [s.ref('holds')], lifecycle, healthTimeout: '1s' }, 'holds');
  for (const cluster of CLUSTERS) {
    await s.until('Unhealthy', { set: 'holds', cluster });
    for (const type of ['UpgradeHold', 'TeardownHold']) await s.until('Armed', { set: 'holds', cluster, type });
  }
  await s.patch('Cluster', 'a', { spec: { topology: { version: 'v1.34.4' } } });
  await s.until('Holding', { set: 'holds', cluster: 'a', type: 'UpgradeHold' });
}
