// What users do to a fleet, at random, beside a model of what must come of it.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { sameJson } from '../../src/api/json.js';
import { ignoring } from '../../src/kube/errors.js';
import { listAndWatch } from '../../src/kube/watch.js';
import { seeded } from './random.js';
import { condition, configMap, daemonSet, eventually } from './scenario.js';

const TIDY = { prune: true, deletionPolicy: 'Delete' };
const POOL = ['one', 'two', 'three', 'four', 'agent'];
const CLUSTERS = ['a', 'b'];
const ROUNDS = 3;
const STEPS = 5;

const kindOf = (name) => (name === 'agent' ? 'DaemonSet' : 'ConfigMap');

/** Each version has a key or a container of its own, so that one left over from another version shows. */
function objectOf(name, version) {
  if (name !== 'agent') return configMap(name, { version: `${version}`, [`only-in-${version}`]: 'yes' });
  const agent = daemonSet(name);
  agent.spec.template.spec.containers = [{ name: `agent-${version}`, image: `agent:${version}` }];
  return agent;
}

const contentOf = (object) =>
  object.data ?? object.spec.template.spec.containers.map(({ name, image }) => ({ name, image }));

/**
 * One sequence. Two pruning sets draw their objects from one pool, so they share them, conflict over them and pass them
 * on. An ApplyOnce set names an object that is there already. `proxies` are for `management`, `a` and `b`.
 */
export class Sequence {
  steps: string[] = [];
  /** For each source: the versions that it last gave, by name, and the set that uses it. */
  sources: any = { x: { objects: { x: 1, one: 1, agent: 1 } }, y: { objects: { y: 1, two: 1 } } };
  labelled = { a: true, b: true };
  /** As `cluster/name`: what has been unwanted at some time since the fleet was last at rest. */
  excused = new Set<string>();
  deletions: { key: string; uid: string }[] = [];
  deletedByUser = new Set<string>();
  foreign: any = {};
  names = 0;
  onceIsGone = false;
  random;

  constructor(
    public s,
    public proxies,
    public restart,
    seed,
  ) {
    this.random = seeded(seed);
  }

  async run() {
    const watching = new AbortController();
    try {
      await this.begin(watching.signal);
      for (let round = 0; round < ROUNDS; round++) {
        for (let step = 0; step < STEPS; step++) await this.step();
        await this.settle();
      }
      this.steps.push('delete every set');
      for (const source of Object.values<any>(this.sources)) if (source.set) await this.deleteSet(source);
      await this.s.delete('ClusterResourceSet', 'once');
      this.onceIsGone = true;
      await this.settle();
    } finally {
      watching.abort();
    }
  }

  async begin(signal) {
    const { s } = this;
    for (const cluster of CLUSTERS) {
      const managed = { labels: { 'outfitter.cluster.x-k8s.io/managed': 'true' } };
      this.foreign[cluster] = await s[cluster].apply(
        [configMap('existing'), configMap('lookalike', {}, managed)],
        s.id,
      );
      for (const kind of ['ConfigMap', 'DaemonSet']) await this.watchDeletions(cluster, kind, signal);
      await s.cluster(cluster, { access: this.proxies[cluster].access });
    }
    await s.source([configMap('existing', { from: 'the set' })], 'once');
    await s.set({ strategy: 'ApplyOnce', deletionPolicy: 'Delete', resources: [s.ref('once')] }, 'once');
    for (const name of Object.keys(this.sources)) {
      await this.writeSource(name);
      await this.createSet(name);
    }
  }

  watchDeletions(cluster, kind, signal) {
    const server = this.s[cluster];
    const source = { client: server.client, locate: () => server.path(kind, undefined, this.s.id), keep: (one) => one };
    const event = (type, { metadata: { name, uid } }) =>
      type === 'deleted' && this.deletions.push({ key: `${cluster}/${name}`, uid });
    return new Promise((replace, failed) => void listAndWatch(source, { replace, event, failed }, signal));
  }

  async step() {
    const { s, random } = this;
    const [name, cluster, object] = [random.pick(['x', 'y']), random.pick(CLUSTERS), random.pick(POOL)];
    const source = this.sources[name];
    const version = 1 + random.below(2);
    const link = random.pick(['management', ...CLUSTERS]);
    const moves = {
      [`put ${object} at ${version} in ${name}`]: () => ((source.objects[object] = version), this.writeSource(name)),
      [`drop ${object} from ${name}`]: () => (delete source.objects[object], this.writeSource(name)),
      [`rewrite ${name}`]: () => {
        const some = POOL.filter(() => random.below(2));
        source.objects = Object.fromEntries([name, ...some].map((one) => [one, version]));
        return this.writeSource(name);
      },
      [`move ${object} out of ${name}`]: () => this.move(object, name),
      [`break ${name}`]: () => this.breakSource(name),
      [`flip the label of ${cluster}`]: () => {
        this.labelled[cluster] = !this.labelled[cluster];
        return s.label(this.labelled[cluster] ? 'in' : null, cluster);
      },
      [`rename the set of ${name}`]: () => this.renameSet(name),
      [`delete or create the set of ${name}`]: () => (source.set ? this.deleteSet(source) : this.createSet(name)),
      [`edit ${object} on ${cluster}`]: () => this.edit(cluster, object),
      [`delete ${object} on ${cluster}`]: () => this.deleteObject(cluster, object),
      [`cut ${link}`]: () => this.cut(this.proxies[link]),
      'kill the controller': () => this.restart(),
    };
    const move = random.pick(Object.keys(moves));
    // Most pauses let the next step land in the middle of the controller's work. The longest outlasts a prune's grace.
    const pause = random.pick([0, 0, 10, 30, 80, 200, 500, 3300]);
    this.steps.push(`${move}, wait ${pause}`);
    await moves[move]();
    this.excuse();
    await sleep(pause);
  }

  writeSource(name) {
    const source = this.sources[name];
    source.broken = false;
    return this.s.source(
      Object.entries(source.objects).map(([object, version]) => objectOf(object, version)),
      name,
    );
  }

  /** The object stays wanted throughout, though for a moment neither source has it. */
  async move(object, from) {
    const to = from === 'x' ? 'y' : 'x';
    if (!this.sources[from].objects[object]) return;
    this.sources[to].objects[object] = this.sources[from].objects[object];
    delete this.sources[from].objects[object];
    for (const name of this.random.below(2) ? [from, to] : [to, from]) await this.writeSource(name);
  }

  /** What a broken source last gave is still wanted. */
  breakSource(name) {
    const { s } = this;
    this.sources[name].broken = true;
    const ways = [
      () => s.source('kind: [', name),
      () => s.delete('ConfigMap', name),
      () => s.source('kind: ConfigMap', name),
    ];
    return this.random.pick(ways)();
  }

  createSet(name) {
    this.sources[name].set = `${name}${this.names++}`;
    return this.s.set({ ...TIDY, resources: [this.s.ref(name)] }, this.sources[name].set);
  }

  async deleteSet(source) {
    await this.s.delete('ClusterResourceSet', source.set);
    source.set = undefined;
    this.excuse();
  }

  async renameSet(name) {
    const old = this.sources[name].set;
    const halves = [() => this.createSet(name), () => old && this.s.delete('ClusterResourceSet', old)];
    for (const half of this.random.below(2) ? halves : halves.toReversed()) await half();
  }

  edit(cluster, name) {
    const patch =
      name === 'agent'
        ? { spec: { template: { metadata: { labels: { theirs: 'yes' } } } }, metadata: { labels: null } }
        : { data: { version: 'edited' } };
    return this.s[cluster].patch(kindOf(name), name, this.s.id, patch).catch(ignoring(404));
  }

  async deleteObject(cluster, name) {
    const answer = await this.s[cluster].delete(kindOf(name), name, this.s.id);
    this.deletedByUser.add(answer?.details?.uid ?? answer?.metadata.uid);
  }

  async cut(proxy) {
    proxy.mode = 'reset';
    proxy.cut();
    await sleep(this.random.pick([0, 100, 700]));
    proxy.mode = 'pass';
  }

  /** The versions in which the live sets want each object on a cluster. */
  wanted(cluster) {
    const wanted = new Map<string, number[]>();
    for (const { set, objects } of Object.values<any>(this.sources)) {
      for (const [name, version] of set && this.labelled[cluster] ? Object.entries<number>(objects) : []) {
        wanted.set(name, [...(wanted.get(name) ?? []), version]);
      }
    }
    return wanted;
  }

  excuse() {
    for (const cluster of CLUSTERS) {
      const wanted = this.wanted(cluster);
      for (const name of [...POOL, 'x', 'y']) if (!wanted.has(name)) this.excused.add(`${cluster}/${name}`);
    }
  }

  async settle() {
    this.steps.push('mend the sources, and wait for rest');
    for (const [name, { broken }] of Object.entries<any>(this.sources)) if (broken) await this.writeSource(name);
    await eventually(async () => {
      const sets = await this.s.management.list('ClusterResourceSet', this.s.namespace);
      expect(sets.filter(({ metadata }) => metadata.deletionTimestamp)).toEqual([]);
      for (const cluster of CLUSTERS) await this.checkCluster(cluster);
    }, 90_000);
    const wrong = this.deletions.filter(({ key, uid }) => !this.excused.has(key) && !this.deletedByUser.has(uid));
    expect(wrong, 'deleted while it stayed wanted').toEqual([]);
    this.deletions = [];
    this.excused.clear();
    this.excuse();
  }

  async checkCluster(cluster) {
    const { s } = this;
    const wanted = this.wanted(cluster);
    const live = (await Promise.all(['ConfigMap', 'DaemonSet'].map((kind) => s[cluster].list(kind, s.id)))).flat();
    const named = (name) => live.find(({ metadata }) => metadata.name === name);
    expect(
      [...wanted.keys()].filter((name) => !named(name)),
      `missing on ${cluster}`,
    ).toEqual([]);
    for (const { metadata } of this.foreign[cluster]) {
      expect(named(metadata.name).metadata.resourceVersion, `the foreign ${metadata.name}`).toBe(
        metadata.resourceVersion,
      );
    }
    for (const [name, versions] of wanted) {
      expect(versions.map((version) => contentOf(objectOf(name, version)))).toContainEqual(contentOf(named(name)));
      expect(named(name).metadata.labels).toEqual({ 'outfitter.cluster.x-k8s.io/managed': 'true' });
    }
    // A binding is Ready if the cluster has all that it wants, and otherwise has a Conflict.
    const expected = {};
    const allowed = new Set([...wanted.keys(), 'existing', 'lookalike']);
    for (const { set, objects } of Object.values<any>(this.sources).filter(
      ({ set }) => set && this.labelled[cluster],
    )) {
      const has = ([name, version]) => sameJson(contentOf(objectOf(name, version)), contentOf(named(name)));
      expected[s.name(set)] = Object.entries(objects).every(has) ? 'Applied' : 'Conflict';
      // A set with a Conflict is not applied in full, so it may not prune yet.
      if (expected[s.name(set)] !== 'Conflict') continue;
      for (const { name, dropped } of (await s.record(set, s[cluster])).objects) if (dropped) allowed.add(name);
    }
    const leaked = live.map(({ metadata }) => metadata.name).filter((name) => !allowed.has(name));
    expect(leaked, `leaked on ${cluster}`).toEqual([]);
    if (this.labelled[cluster] && !this.onceIsGone) expected[s.name('once')] = 'Applied';
    const bindings = await s.management.list(
      'AddonBinding',
      s.namespace,
      `cluster.x-k8s.io/cluster-name=${s.name(cluster)}`,
    );
    expect(Object.fromEntries(bindings.map((one) => [one.spec.setName, condition(one)?.reason]))).toEqual(expected);
  }
}
