import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { inventoryName } from '../../src/api/names.js';
import { INVENTORY_SECRET } from '../../src/inventory/store.js';
import { decodeSecret } from '../../src/kube/secret-store.js';
import { formatKubeconfig } from '../../src/sandbox/access.js';
import { kubeconfigSecret } from '../../src/sandbox/seed.js';
import { unfinishedReconciles } from './reconciles.js';

export const API = 'outfitter.cluster.x-k8s.io/v1alpha1';
export const SOURCE_TYPE = 'addons.cluster.x-k8s.io/resource-set';

export const uniqueName = () => `t${randomBytes(4).toString('hex')}`;
export const base64 = (text) => Buffer.from(text).toString('base64');
export const configMap = (name, data = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, ...metadata },
  data,
});
export const manifests = (...objects) => objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');
export const condition = (object, type = 'Ready') => object?.status?.conditions?.find((found) => found.type === type);

export const daemonSet = (name, image = 'example.com/agent:1', metadata = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  metadata: { name, ...metadata },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'agent', image }] } },
  },
});

export const deployment = (name, replicas = 1, image?) => {
  const { spec, ...rest } = daemonSet(name, image);
  return { ...rest, kind: 'Deployment', spec: { ...spec, replicas } };
};

export const job = (name, spec = {}, image = 'example.com/task:1', metadata = {}) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name, ...metadata },
  spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'task', image }] } }, ...spec },
});

export const namespace = (name, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, ...metadata },
});

/** Metadata with one of Outfitter's annotations. */
export const annotated = (key, value) => ({ annotations: { [`outfitter.cluster.x-k8s.io/${key}`]: value } });

/** Retries `check` until it stops throwing. The tries spread out, so that a long wait does not load the servers. */
export async function eventually(check, timeout = 45_000) {
  const started = performance.now();
  for (;;) {
    try {
      return await check();
    } catch (error) {
      const waited = performance.now() - started;
      if (waited > timeout) throw error;
      await sleep(Math.min(100 + waited / 5, 500));
    }
  }
}

/**
 * One test's objects. Their names in the management cluster start with `id`, and `id` is also its namespace in the
 * workload clusters. Unless told otherwise, a method means the Cluster `a`, the set `set` and the source `source`.
 */
export class Scenario {
  id = uniqueName();
  /** The API server that `barrier` installs on. Default: the management cluster's. */
  spare;
  /** The spec of a Cluster that is given none. */
  clusterSpec = {};
  /** Lets its Clusters have several CNIs and cloud providers, on servers where other tests install theirs. */
  sharesRoles = false;

  constructor(
    public management,
    public namespace,
    public a?,
    public b?,
    public controller?,
  ) {}

  async prepare() {
    for (const server of new Set([this.a, this.b])) await server?.createNamespace(this.id);
    return this;
  }

  name(short) {
    return `${this.id}-${short}`;
  }

  apply(objects) {
    return this.management.apply(objects, this.namespace);
  }

  get(kind, short) {
    return this.management.get(kind, this.name(short), this.namespace);
  }

  patch(kind, short, patch) {
    return this.management.patch(kind, this.name(short), this.namespace, patch);
  }

  delete(kind, short) {
    return this.management.delete(kind, this.name(short), this.namespace);
  }

  /** A Cluster that the scenario's sets select. With `access: null` it has no kubeconfig yet. */
  async cluster(
    short = 'a',
    {
      access = (short === 'b' ? this.b : this.a).info.controllerAccess,
      labelled = true,
      labels = {},
      spec = this.clusterSpec,
      apiVersion = 'cluster.x-k8s.io/v1beta2',
    }: any = {},
  ) {
    if (access) await this.kubeconfig(access, short);
    const shared = this.sharesRoles ? annotated('shared-roles', 'cni,cloud-provider') : {};
    const metadata = { name: this.name(short), labels: labelled ? { ...labels, [this.id]: 'in' } : labels, ...shared };
    return (await this.apply({ apiVersion, kind: 'Cluster', metadata, spec: { paused: false, ...spec } }))[0];
  }

  kubeconfig(access, short = 'a') {
    return this.apply(
      kubeconfigSecret(this.name(short), typeof access === 'string' ? access : formatKubeconfig(access)),
    );
  }

  label(value, short = 'a') {
    return this.patch('Cluster', short, { metadata: { labels: { [this.id]: value } } });
  }

  /** `content` is a text, a list of objects, or a map of keys to texts. */
  source(content, short = 'source') {
    const data =
      typeof content === 'string'
        ? { 'all.yaml': content }
        : Array.isArray(content)
          ? { 'all.yaml': manifests(...content) }
          : content;
    return this.apply(configMap(this.name(short), data));
  }

  secret(short, texts, { type = 'Opaque', labels = {} } = {}) {
    const data = Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, base64(text)]));
    return this.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: this.name(short), labels }, type, data });
  }

  /** Writes a Secret that a `secretRef` may read, and resolves to that reference. */
  async secretRef(texts, short = 'access') {
    await this.secret(short, texts, { labels: { 'outfitter.cluster.x-k8s.io/values': 'true' } });
    return { name: this.name(short) };
  }

  /** The AddonCatalog `platform`, which follows the Git server of `remotes` closely. */
  async catalog(remotes) {
    const git = { url: remotes.gitUrl, secretRef: await this.secretRef(remotes.access) };
    return this.apply({
      apiVersion: API,
      kind: 'AddonCatalog',
      metadata: { name: 'platform' },
      spec: { git, interval: '1s' },
    });
  }

  ref(short = 'source', more = {}) {
    return { kind: 'ConfigMap', name: this.name(short), ...more };
  }

  set(spec = {}, short = 'set') {
    const usual = {
      clusterSelector: { matchLabels: { [this.id]: 'in' } },
      strategy: 'Reconcile',
      targetNamespace: this.id,
      resources: [this.ref()],
    };
    return this.apply({
      apiVersion: API,
      kind: 'ClusterResourceSet',
      metadata: { name: this.name(short) },
      spec: { ...usual, ...spec },
    });
  }

  /** A source, a set and a Cluster, and the wait until they are Ready. */
  async installed(content, spec = {}) {
    await Promise.all([this.source(content), this.cluster()]);
    await this.set(spec);
    return this.until('Applied');
  }

  writeBinding(short, spec = {}) {
    const usual = { clusterName: this.name('a'), setName: this.name('set') };
    return this.apply({
      apiVersion: API,
      kind: 'AddonBinding',
      metadata: { name: this.name(short) },
      spec: { ...usual, ...spec },
    });
  }

  async bindings({ cluster = 'a', set = 'set' } = {}) {
    const all = await this.management.list('AddonBinding', this.namespace);
    return all.filter(({ spec }) => spec.clusterName === this.name(cluster) && spec.setName === this.name(set));
  }

  /** Waits until the pair has one binding, whose current condition of `type` has this reason and holds `message`. */
  until(reason, { message = '', type = 'Ready', timeout, ...pair }: any = {}) {
    return eventually(async () => {
      const found = await this.bindings(pair);
      const ready = condition(found[0], type);
      const current = found.length === 1 && ready?.observedGeneration === found[0].metadata.generation;
      if (current && ready.reason === reason && ready.message.includes(message))
        return { ...found[0], message: ready.message };
      throw new Error(`wanted ${reason} "${message}", found ${JSON.stringify(found.map(({ status }) => status))}`);
    }, timeout);
  }

  /** Waits until the pair is Ready at a revision that is not that of `before`. */
  untilUpdated(before, pair = {}) {
    return eventually(async () => {
      const binding = await this.until('Applied', pair);
      if (binding.status.appliedRevision !== before.status.appliedRevision) return binding;
      throw new Error('still at the old revision');
    });
  }

  /** Deletes a set, and waits until it is gone. */
  async remove(short = 'set') {
    await this.delete('ClusterResourceSet', short);
    await eventually(async () => {
      if (await this.get('ClusterResourceSet', short))
        throw new Error(JSON.stringify(await this.bindings({ set: short })));
    }, 90_000);
  }

  /** Waits for an Event, and resolves to its message. */
  event(reason, text = '') {
    return eventually(async () => {
      const all = await this.events();
      const found = all.find((event) => event.reason === reason && event.message.includes(text));
      if (found) return found.message;
      throw new Error(`wanted ${reason} "${text}", found ${JSON.stringify(all.map(({ message }) => message))}`);
    });
  }

  untilSet(reason, short = 'set') {
    return eventually(async () => {
      const set = await this.get('ClusterResourceSet', short);
      const ready = condition(set);
      if (ready?.reason === reason && ready.observedGeneration === set.metadata.generation)
        return { ...set, message: ready.message };
      throw new Error(`wanted ${reason}, found ${JSON.stringify(set?.status)}`);
    });
  }

  /**
   * Resolves once the controller has dealt with a ConfigMap, a set and a Cluster that were made after all that came
   * before. It lets a test show that something does not happen without waiting for a fixed time.
   */
  async barrier() {
    const other = new Scenario(this.management, this.namespace, this.spare ?? this.management);
    other.clusterSpec = this.clusterSpec;
    await other.installed([configMap(other.id)], { targetNamespace: 'default' });
    await other.untilSet('Ready');
    await other.deleteClusters();
  }

  /**
   * A barrier for what happens only after a grace, such as a prune, an uninstall or a held upgrade. It resolves once the
   * controller has seen all that came before, and has run every timer that it has set for this scenario.
   */
  async idle() {
    const other = new Scenario(this.management, this.namespace);
    other.clusterSpec = this.clusterSpec;
    await Promise.all([other.source([configMap(other.id)]), other.cluster('a', { access: null })]);
    await other.set();
    await other.until('WaitingForCluster');
    await other.deleteClusters();
    await other.remove();
    await this.timersHaveRun(this.controller);
  }

  /** Resolves once no reconcile of this scenario's runs in that controller, or is about to. */
  timersHaveRun(controller) {
    const since = controller.logs().length;
    return eventually(() => {
      const busy = unfinishedReconciles(controller.logs(), this.id, since);
      if (busy.length > 0) throw new Error(`still busy: ${busy.join(', ')}`);
    }, 90_000);
  }

  /** An API server belongs to one Cluster at a time, so a scenario gives its servers up for the next. */
  async deleteClusters() {
    for (const { metadata } of await this.management.list('Cluster', this.namespace)) {
      if (!metadata.name.startsWith(this.id)) continue;
      const where = ['Cluster', metadata.name, this.namespace];
      if (metadata.finalizers) await this.management.patch(...where, { metadata: { finalizers: null } });
      await this.management.delete(...where);
    }
  }

  /** An object in the scenario's namespace of a workload cluster. */
  live(kind, name, server = this.a) {
    return server.get(kind, name, this.id);
  }

  async data(name, server = this.a) {
    return (await this.live('ConfigMap', name, server))?.data;
  }

  async uid(name, kind = 'ConfigMap') {
    return (await this.live(kind, name))?.metadata.uid;
  }

  /** The names of what the controller has deleted in the scenario's namespace of the cluster `a`, in order. */
  deleted() {
    return this.a
      .writes(`/namespaces/${this.id}/`)
      .filter(({ verb }) => verb === 'delete')
      .map(({ name }) => name);
  }

  inventoryName(set = 'set') {
    return inventoryName({ namespace: this.namespace, name: this.name(set) });
  }

  async inventory(set = 'set', server = this.a): Promise<any> {
    const secret = await server.get('Secret', this.inventoryName(set), 'kube-system');
    return secret && decodeSecret(INVENTORY_SECRET, secret);
  }

  async events() {
    const all = await this.management.list('Event', this.namespace);
    return all.filter(({ involvedObject }) => involvedObject.name.startsWith(this.id));
  }

  /** All that a user could read without the right to read Secrets. */
  async visibleText() {
    const objects = await Promise.all(
      ['AddonBinding', 'ClusterResourceSet'].map((kind) => this.management.list(kind, this.namespace)),
    );
    return JSON.stringify([objects.flat().map(({ status }) => status), await this.events()]) + this.controller.logs();
  }
}
