// The fleet that every release can install: each kind of source, an adopted core set and a halted rollout.
import { expect } from 'vitest';
import { ADOPT, appliedByCore } from '../core.js';
import { canary } from '../rollouts.js';
import { configMap, deployment, eventually, manifests } from '../scenario.js';

export const CLUSTERS = ['a', 'b'];

/** The Ready reason of each set's bindings on `a` and `b`. `set` is the adopted core set. */
export const REASONS = {
  set: ['Applied', 'Applied'],
  once: ['Applied', 'Applied'],
  'built-in': ['Applied', 'Applied'],
  corrected: ['Applied', 'Applied'],
  chart: ['Applied', 'Applied'],
  git: ['Applied', 'Applied'],
  pruning: ['Applied', 'Applied'],
  staged: ['Unhealthy', 'WaitingForRollout'],
};

// A hook that is a ConfigMap ends as soon as it is written, so no kubelet is needed.
const hook = (event) => configMap(event, {}, { annotations: { 'helm.sh/hook': event } });

const CHART = {
  'templates/settings.yaml': manifests(configMap('chart-settings', { level: '{{ .Values.level }}' })),
  'templates/hooks.yaml': manifests(
    ...['pre', 'post'].flatMap((when) => ['install', 'upgrade', 'delete'].map((what) => hook(`${when}-${what}`))),
  ),
  'templates/random-name.yaml': manifests(
    configMap('run-{{ randAlpha 8 | lower }}', {}, { annotations: { 'helm.sh/hook': 'post-install' } }),
  ),
  'templates/facts.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: chart-facts}
data:
  dropped: "{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"
  found: "{{ lookup "v1" "Namespace" "" "default" | len }}"
  upgrade: "{{ .Release.IsUpgrade }}"
`,
  'templates/generated.yaml': `apiVersion: v1
kind: Secret
metadata: {name: generated}
data:
  password: {{ randAlphaNum 24 | b64enc }}
  ca.crt: {{ (genCA "ca" 1).Cert | b64enc }}
`,
};

const CATALOG = {
  'agent/addon.yaml': 'name: agent\ndescription: An agent\nvalues: {level: low}\nversions: [{version: 1.0.0}]\n',
  'agent/templates/settings.yaml.hbs': manifests(
    configMap('from-git', { cluster: '{{cluster.name}}', level: '{{values.level}}' }),
  ),
};

export const WITH_VALUES = configMap('with-values', {
  site: '{{values.site}}',
  token: '{{values.cloud.token}}',
  size: '{{values.size}}',
});

export const statusOf = async (s, set) => (await s.get('ClusterResourceSet', set)).status;

/** Installs the fleet on the Clusters `a`, which is the canary, and `b`. */
export async function installFirstFleet(s, remotes) {
  const core = await appliedByCore(s, [configMap('by-core'), configMap('by-core-removed')]);
  await s.a.delete('ConfigMap', 'by-core-removed', s.id);
  await core.annotate({ [ADOPT]: 'true' });
  await s.cluster('b');
  await s.patch('Cluster', 'a', { metadata: { labels: { tier: 'canary' } } });
  for (const [index, cluster] of CLUSTERS.entries()) {
    await s.patch('Cluster', cluster, { spec: { clusterNetwork: { pods: { cidrBlocks: [`10.${index}.0.0/16`] } } } });
    await s.secretRef({ token: `token-of-${cluster}` }, `${cluster}-cloud`);
  }

  await s.source([configMap('once', { version: '1' }), configMap('once-removed')], 'once');
  await s.set({ strategy: 'ApplyOnce', resources: [s.ref('once')] }, 'once');

  await s.set({ resources: [{ kind: 'Addon', name: 'flannel', version: '0.28.9' }] }, 'built-in');
  // This add-on has been corrected since the release, which changes its set's revision id and none of its objects here.
  await s.set({ resources: [{ kind: 'Addon', name: 'cloud-provider-aws', version: '1.x' }] }, 'corrected');

  const secretRef = await s.secretRef(remotes.access);
  const chartEntry = async (name, files) => ({
    kind: 'HelmChart',
    name,
    chart: { ...(await remotes.publish(files, { name })), secretRef },
    valuesTemplate: 'level: high',
  });
  await s.set({ resources: [await chartEntry('app', CHART)], prune: true, deletionPolicy: 'Delete' }, 'chart');

  await remotes.push(CATALOG);
  await s.catalog(remotes);
  await s.set({ resources: [{ kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' }] }, 'git');

  await s.apply(configMap(s.name('site'), { site: 'north' }));
  await s.source([WITH_VALUES, configMap('dropped')], 'pruning');
  await s.writeBinding('written', { clusterName: s.name('b'), setName: s.name('pruning'), values: { size: 'large' } });
  const pruning = {
    resources: [s.ref('pruning', { template: true })],
    prune: true,
    deletionPolicy: 'Delete',
    values: { size: 'small' },
    valuesFrom: [
      { kind: 'ConfigMap', name: s.name('site'), from: 'Set' },
      { kind: 'Secret', name: '{{cluster.name}}-cloud', as: 'cloud' },
    ],
  };
  await s.set(pruning, 'pruning');

  await s.source([configMap('staged', { version: '1' })], 'staged');
  const stagedChart = await chartEntry('staged', { 'templates/all.yaml': manifests(configMap('staged-chart')) });
  const rollout = { waves: [canary()] };
  await s.set({ resources: [s.ref('staged'), stagedChart], prune: true, healthTimeout: '1s', rollout }, 'staged');
  await s.untilSet('Ready', 'staged');
  await eventually(async () => expect((await statusOf(s, 'staged')).rollout.phase).toBe('Complete'));
  // Nothing runs this Deployment, so the canary never becomes healthy.
  await s.source([configMap('staged', { version: '2' }), deployment('never-ready')], 'staged');
  await s.untilSet('RolloutHalted', 'staged');

  for (const cluster of CLUSTERS) {
    await s.until('Applied', { set: 'built-in', cluster, type: 'Applied' });
    for (const { metadata } of await s[cluster].list('DaemonSet')) {
      const status = { observedGeneration: metadata.generation };
      await s[cluster].patch('DaemonSet', metadata.name, metadata.namespace, { status }, '/status');
    }
  }
  for (const [set, reasons] of Object.entries(REASONS)) {
    for (const [index, cluster] of CLUSTERS.entries()) await s.until(reasons[index], { set, cluster });
    await s.untilSet(set === 'staged' ? 'RolloutHalted' : 'Ready', set);
  }
  await eventually(async () => expect(await core.flags('b')).toMatchObject([{ applied: true }]));

  // A controller that applied the ApplyOnce set again would now have something to write.
  await s.a.delete('ConfigMap', 'once-removed', s.id);
  const { revision } = await statusOf(s, 'once');
  await s.source([configMap('once', { version: '2' }), configMap('once-removed')], 'once');
  await eventually(async () => expect((await statusOf(s, 'once')).revision).not.toBe(revision));
  return core;
}
