// A stand-in for the watches of a management cluster: objects in memory, with statuses as a controller would write them.
// The web view's own server and page run on it unchanged.
import { onTestFinished } from 'vitest';
import { LiveFleet } from '../../src/web/live-fleet.js';
import { serveWebView } from '../../src/web/server.js';
import { NO_OBJECTS } from '../../src/workspace/fleet-objects.js';

const ADDONS = {
  cilium: '1.18.4',
  'cloud-aws': '1.34.3',
  'ebs-csi': '1.53.0',
  'cert-manager': '1.19.1',
  'metrics-server': '0.8.0',
  metallb: '0.15.2',
  'external-dns': '1.19.0',
  kyverno: '3.6.1',
  traefik: '37.3.0',
  velero: '11.2.0',
};
const REGIONS = ['ams', 'fra', 'iad', 'sfo', 'sin'];
const [OLD, NEW] = ['4be1a09c77', 'c90d27e5f1'];

const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString();
const metadata = (name, labels?) => ({ name, namespace: 'fleet', uid: name, generation: 1, labels });
const condition = (type, status, reason, message) => ({ type, status, reason, message, observedGeneration: 1 });

export function setReady(binding, reason = 'Applied', message = '14 objects are applied and healthy') {
  const isWell = reason === 'Applied' || reason.startsWith('Waiting');
  binding.status.conditions = [
    condition('Ready', reason === 'Applied' ? 'True' : 'False', reason, message),
    isWell ? condition('Healthy', 'True', 'Healthy', '') : condition('Healthy', 'False', reason, message),
  ];
}

/** Ten sets. Cilium's rollout has passed its canaries and waits for an approval, and a few clusters fail. */
export function standInFleet(size): any {
  const clusters = Array.from({ length: size }, (_, index) => {
    const labels = {
      tier: index % 10 === 0 ? 'canary' : 'production',
      region: REGIONS[(index % 7) % 5]!,
      edge: index % 4 === 3 ? 'yes' : 'no',
    };
    const topology = { version: index % 3 ? 'v1.34.3' : 'v1.33.6' };
    return {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      metadata: metadata(`${labels.region}-${labels.tier}-${index}`, labels),
      spec: { topology },
    };
  });
  const sets: any[] = Object.keys(ADDONS).map((name) => ({
    metadata: metadata(name),
    spec: {
      strategy: 'Reconcile',
      clusterSelector:
        name === 'metallb' && size < 1000
          ? { matchLabels: { edge: 'yes' } }
          : { matchExpressions: [{ key: 'tier', operator: 'Exists' }] },
      resources: [{ kind: 'Addon', name, version: '*' }],
    },
    status: { observedGeneration: 1, revision: OLD },
  }));
  const canaries = Math.ceil(size / 10);
  const message = `Wave production waits for an approval to update ${size - canaries} clusters to revision ${NEW}`;
  const windows = [{ schedule: '0 2 * * SAT', duration: '4h', timeZone: 'Europe/Berlin' }];
  sets[0].spec.rollout = {
    waves: [
      { name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } }, soak: '1h' },
      { name: 'production', approval: 'Manual', windows },
    ],
  };
  const waves = [
    { name: 'canary', clusters: canaries, healthy: canaries, failed: 0, skipped: 0 },
    { name: 'production', clusters: size - canaries, healthy: 0, failed: 0, skipped: 0, nextWindow: hoursAgo(-50) },
  ];
  Object.assign(sets[0].status, {
    revision: NEW,
    rollout: {
      phase: 'WaitingForApproval',
      revision: NEW,
      lastGoodRevision: OLD,
      wave: 'production',
      message,
      waves,
      storedRevisions: [OLD, NEW],
    },
    approvals: [{ id: '7ff56e2524', action: 'Wave', wave: 'production', message }],
  });
  const bindings = clusters.flatMap((cluster, index) =>
    sets.flatMap((set) =>
      set.spec.clusterSelector.matchLabels && cluster.metadata.labels.edge === 'no'
        ? []
        : bindingOf(cluster, index, set.metadata.name),
    ),
  );
  return { ...NO_OBJECTS, clusters, sets, bindings };
}

function bindingOf({ metadata: { name: clusterName, labels } }, index, name) {
  const isUpdated = name === 'cilium' && labels.tier === 'canary';
  const version = isUpdated ? '1.19.0' : ADDONS[name];
  const change = (time, reason, message, from, to) => ({
    time,
    reason,
    message,
    revision: from ? NEW : OLD,
    previousRevision: from && OLD,
    versions: [{ kind: 'Addon', name, from, to }],
    objects: [{ action: from ? 'update' : 'create', object: `DaemonSet kube-system/${name}` }],
    objectCount: from ? 3 : 14,
  });
  const binding: any = {
    metadata: metadata(`${clusterName}-${name}`),
    spec: { clusterName, setName: name },
    status: {
      observedGeneration: 1,
      appliedRevision: isUpdated ? NEW : OLD,
      resources: [{ kind: 'Addon', name, version, applied: true }],
      history: [
        change(hoursAgo(400), 'Install', 'The set was installed', undefined, ADDONS[name]),
        ...(isUpdated
          ? [change(hoursAgo(9 - index / 1000), 'NewRevision', 'Changed: Addon cilium', ADDONS[name], version)]
          : []),
      ],
    },
  };
  if (index % 97 === 23)
    setReady(binding, 'ClusterUnreachable', `https://10.0.${index % 250}.1:6443 does not answer: connection refused`);
  else if (name === 'kyverno' && index % 41 === 5)
    setReady(binding, 'Unhealthy', 'Deployment kyverno/admission-controller: 1 of 3 replicas are available');
  else if (name === 'cilium' && !isUpdated) setReady(binding, 'WaitingForRollout', 'Wave production has not begun');
  else setReady(binding);
  if (name === 'traefik' && index % 50 === 8)
    binding.status.conditions.push(
      condition('Drifted', 'True', 'Drifted', 'Service traefik/traefik: spec.type was changed by kubectl-edit'),
    );
  if (name === 'cloud-aws')
    binding.status.conditions.push(
      condition('TeardownHold', 'True', 'Armed', 'Load balancers will be deleted before the cluster'),
    );
  return binding;
}

/** Serves the web view of `objects` for the length of the test. After editing them, call `changed`. */
export async function serveStandIn(objects, port = 0) {
  const ending = new AbortController();
  const { signal } = ending;
  onTestFinished(() => ending.abort());
  const view = { address: '', changed: () => {}, stop: () => ending.abort() };
  const reader = {
    objects,
    failure: undefined,
    isPartial: false,
    follow: (_signal, onChange) => (view.changed = onChange),
  };
  const fleet = await LiveFleet.start({
    open: async () => reader,
    source: 'stand-in fleet',
    commandFlags: '',
    ownNamespace: 'fleet',
    clock: Date.now,
    signal,
  });
  const client: any = new Proxy({}, { get: () => () => Promise.reject(new Error('The stand-in has no API server')) });
  view.address = await serveWebView({ fleet, client, mirrors: async () => [], env: {}, signal, port, clock: Date.now });
  return view;
}
