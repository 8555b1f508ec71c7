// A stand-in for an API server, for large fleets. It stores and watches what it is sent, in replies of about the real
// size. It validates, defaults and merges nothing, so it shows only how much the controller does.
import { randomUUID } from 'node:crypto';

/** By API version and kind: whether it is namespaced. */
const KINDS = {
  v1: { Namespace: false, Node: false, ConfigMap: true, Secret: true, ServiceAccount: true, Service: true },
  'apps/v1': { DaemonSet: true, Deployment: true },
  'batch/v1': { Job: true },
  'policy/v1': { PodDisruptionBudget: true },
  'networking.k8s.io/v1': { IngressClass: false },
  'storage.k8s.io/v1': { CSIDriver: false },
  'rbac.authorization.k8s.io/v1': { ClusterRole: false, ClusterRoleBinding: false, Role: true, RoleBinding: true },
  'admissionregistration.k8s.io/v1': { MutatingWebhookConfiguration: false, ValidatingWebhookConfiguration: false },
  'apiextensions.k8s.io/v1': { CustomResourceDefinition: false },
  'apiregistration.k8s.io/v1': { APIService: false },
};
const PATH = /^\/apis?\/((?:[^/]+\/)??v\d\w*)(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?$/;

/** How soon a workload's controller reports on it. */
const STATUS_MS = 50;
const REMEMBERED_EVENTS = 50;

const refusal = (code) => ({ code, body: { kind: 'Status', code, message: `the stand-in answers ${code}` } });
const metadataOf = ({ metadata }) => ({ kind: 'PartialObjectMetadata', apiVersion: 'meta.k8s.io/v1', metadata });

function fieldsOf(value) {
  if (typeof value !== 'object' || value === null) return {};
  const entries = Array.isArray(value)
    ? value.filter((item) => item.name).map((item) => [`k:{"name":"${item.name}"}`, item])
    : Object.entries(value).map(([key, item]) => [`f:${key}`, item]);
  return Object.fromEntries(entries.map(([key, item]) => [key, fieldsOf(item)]));
}

const pluralOf = (kind) => `${kind.toLowerCase()}${kind.endsWith('s') ? 'es' : 's'}`;
const trueCondition = (type) => ({ conditions: [{ type, status: 'True' }] });

/** What each kind's controller reports, as for a cluster of one node whose Pods are ready at once. */
const STATUS = {
  DaemonSet: () => ({ desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberReady: 1, numberAvailable: 1 }),
  Deployment: ({ replicas = 1 }) => ({
    replicas,
    updatedReplicas: replicas,
    readyReplicas: replicas,
    availableReplicas: replicas,
  }),
  Job: () => trueCondition('Complete'),
  APIService: () => trueCondition('Available'),
};

function matcherOf(plural, namespace, query) {
  const [label, value] = query.get('labelSelector')?.split('=') ?? [];
  const excluded = query.get('fieldSelector')?.split('!=')[1];
  return (key, { metadata }) =>
    key.startsWith(namespace ? `${plural}/${namespace}/` : `${plural}/`) &&
    metadata.name !== excluded &&
    (!label || (metadata.labels?.[label] !== undefined && (!value || metadata.labels[label] === value)));
}

export class SimulatedCluster {
  objects = new Map([['services/default/kubernetes', { metadata: { name: 'kubernetes' } }]]);
  watchers = new Set();
  events = [];
  version = 100;

  /** Gives `{code, body}`, or for a watch `{subscribe}`. */
  answer({ method, path, query, body, partial }) {
    if (path === '/readyz') return { code: 200, body: 'ok' };
    if (path === '/version') return { code: 200, body: { gitVersion: 'v1.34.3' } };
    if (path === '/api') return { code: 200, body: { items: [this.discovered('v1')] } };
    if (path === '/apis') {
      const apiVersions = [...Object.keys(KINDS).slice(1), ...this.definitions().map(({ group }) => `${group}/v1`)];
      return { code: 200, body: { items: [...new Set(apiVersions)].map((apiVersion) => this.discovered(apiVersion)) } };
    }
    const [, apiVersion, namespace = '', plural, name] = PATH.exec(path) ?? [];
    if (!plural) {
      const resources = this.kindsIn(apiVersion ?? '');
      return resources.length > 0 ? { code: 200, body: { resources } } : refusal(404);
    }
    const shown = partial ? metadataOf : (object) => object;
    if (method === 'GET' && !name) return this.collection(matcherOf(plural, namespace, query), query, shown);
    const key = `${plural}/${namespace}/${name ?? body.metadata.name}`;
    const before = this.objects.get(key);
    const expected = body?.metadata?.resourceVersion;
    if (!before && method !== 'POST' && !query.has('fieldValidation')) return refusal(404);
    if (before && (method === 'POST' || (expected && expected !== before.metadata.resourceVersion)))
      return refusal(409);
    if (method === 'GET') return { code: 200, body: shown(before) };
    if (method === 'DELETE') return { code: 200, body: shown(this.store(key, before, 'DELETED')) };
    const after = this.written(before, body, namespace, query);
    if (query.has('dryRun')) return { code: 200, body: shown(after) };
    if (STATUS[after.kind]) setTimeout(() => this.report(key), STATUS_MS);
    return { code: 200, body: shown(this.store(key, after, before ? 'MODIFIED' : 'ADDED')) };
  }

  definitions() {
    return [...this.objects.values()].filter(({ kind }) => kind === 'CustomResourceDefinition').map(({ spec }) => spec);
  }

  /** A CRD's kind is served in every version. */
  kindsIn(apiVersion) {
    const builtIn = Object.entries(KINDS[apiVersion] ?? {});
    if (builtIn.length > 0) return builtIn.map(([kind, namespaced]) => ({ name: pluralOf(kind), kind, namespaced }));
    return this.definitions()
      .filter(({ group }) => group === apiVersion.split('/')[0])
      .map(({ names, scope }) => ({ name: names.plural, kind: names.kind, namespaced: scope !== 'Cluster' }));
  }

  /** One group of aggregated discovery. */
  discovered(apiVersion) {
    const [version, name] = apiVersion.split('/').reverse();
    const resources = this.kindsIn(apiVersion).map(({ kind }) => ({ responseKind: { kind } }));
    return { metadata: { name }, versions: [{ version, resources }] };
  }

  written(before, body, namespace, query) {
    // A real server has one field for all of a CRD's versions. Their schemas are dropped, to fit the fleet in memory.
    if (body.kind === 'CustomResourceDefinition') body.spec.versions = [];
    if (!body.kind) return { ...before, metadata: { ...before.metadata, ...body.metadata } };
    const operation = query.has('fieldValidation') ? 'Apply' : 'Update';
    const { apiVersion, kind: _kind, metadata: given, ...content } = body;
    const fieldsV1 = fieldsOf({ ...content, metadata: { labels: given.labels } });
    const metadata = {
      ...given,
      annotations: given.annotations ?? undefined,
      namespace: namespace || undefined,
      uid: before?.metadata.uid ?? randomUUID(),
      creationTimestamp: before?.metadata.creationTimestamp ?? new Date().toISOString(),
      generation: body.spec && (before?.metadata.generation ?? 0) + 1,
      managedFields: [{ manager: query.get('fieldManager'), operation, apiVersion, fieldsType: 'FieldsV1', fieldsV1 }],
    };
    return { ...body, metadata, status: before?.status };
  }

  report(key) {
    const object = this.objects.get(key);
    if (!object) return;
    const status = { observedGeneration: object.metadata.generation, ...STATUS[object.kind](object.spec) };
    this.store(key, { ...object, status }, 'MODIFIED');
  }

  store(key, object, type) {
    const stored = { ...object, metadata: { ...object.metadata, resourceVersion: `${++this.version}` } };
    if (type === 'DELETED') this.objects.delete(key);
    else this.objects.set(key, stored);
    const event = { key, type, object: stored };
    if (this.events.push(event) > REMEMBERED_EVENTS) this.events.shift();
    for (const watcher of this.watchers) watcher(event);
    return stored;
  }

  collection(matches, query, shown) {
    if (!query.has('watch')) {
      const items = [...this.objects].filter(([key, object]) => matches(key, object));
      const metadata = { resourceVersion: `${this.version}` };
      return { code: 200, body: { metadata, items: items.map(([, object]) => shown(object)) } };
    }
    const from = Number(query.get('resourceVersion'));
    const subscribe = (send) => {
      const watcher = ({ key, type, object }) => matches(key, object) && send({ type, object: shown(object) });
      for (const event of this.events) if (Number(event.object.metadata.resourceVersion) > from) watcher(event);
      this.watchers.add(watcher);
      return () => this.watchers.delete(watcher);
    };
    return { subscribe };
  }
}
