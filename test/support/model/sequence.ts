// What users do to a fleet, at random, beside a model of what must come of it.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { ignoring } from '../../../src/kube/errors.js';
import { listAndWatch } from '../../../src/kube/watch.js';
import { readRollout, writeRollout } from '../../../src/rollout/store.js';
import { resumeRollout } from '../../../src/rollout/transitions.js';
import { approval } from '../approvals.js';
import { seeded } from '../random.js';
import { canary } from '../rollouts.js';
import { API, configMap, manifests } from '../scenario.js';
import { checkAtRest, falselyReady, look } from './checks.js';
import { Addon, CLUSTERS, Desired, kindOf, objectOf, POOL } from './desired.js';
import * as faults from './faults.js';

const TIDY = { prune: true, deletionPolicy: 'Delete' };
const ROUNDS = 3;
const STEPS = 6;
const REST_MS = 180_000;

/** A binding may be Ready on a cluster that is wrong for as long as a busy machine takes to notice, and no longer. */
const NOTICE_MS = 25_000;

/** A fault ends with the step after it, and well before an uninstall would give the cluster up. */
const MAX_FAULT_MS = 8000;

const hook = (name, events, policy) =>
  configMap(
    name,
    { level: '{{ .Values.level }}' },
    { annotations: { 'helm.sh/hook': events, 'helm.sh/hook-delete-policy': policy } },
  );

export const CHART = {
  'templates/all.yaml': manifests(
    configMap('settings', { level: '{{ .Values.level }}' }),
    hook('hook-done', 'post-install,post-upgrade', 'before-hook-creation'),
    hook('hook-leaving', 'pre-delete', 'hook-succeeded'),
  ),
};

/**
 * One sequence. Two pruning sets draw their objects from one pool, so they share them, conflict over them and pass them
 * on. The second has a rollout in half of the sequences. An ApplyOnce set names an object that is there already, the set
 * `anchor` is on both clusters throughout, and with `chart` one more has hooks. `links` has a TCP and an HTTP proxy for
 * each of `management`, `a` and `b`.
 */
export class Sequence {
  steps: string[] = [];
  deletions: { key: string; uid: string }[] = [];
  deletedByUser = new Set<string>();
  misplaced: string[] = [];
  untouched: any = {};
  lasting: (() => Promise<unknown>)[] = [];
  editedUnseen: string[] = [];
  names = 0;
  random;
  desired: Desired;

  constructor(
    public s,
    public links,
    public chart,
    seed,
  ) {
    this.random = seeded(seed);
    const staged = this.random.below(2) ? { rollout: { waves: [canary()] }, healthTimeout: '15s' } : {};
    this.desired = new Desired([new Addon('x', { x: 1, one: 1, agent: 1 }), new Addon('y', { y: 1, two: 1 }, staged)]);
    this.steps.push(`begin with ${JSON.stringify({ ...staged, chart: Boolean(chart) })}`);
  }

  async run() {
    const { s, desired } = this;
    const watching = new AbortController();
    try {
      await this.begin(watching.signal);
      for (let round = 0; round < ROUNDS; round++) {
        for (let step = 0; step < STEPS; step++) await this.step();
        await this.settle();
      }
      this.steps.push('delete every set');
      desired.isOver = true;
      for (const addon of desired.addons) await this.deleteSet(addon);
      for (const set of ['once', 'anchor', 'chart']) await s.delete('ClusterResourceSet', set);
      await this.settle();
    } finally {
      watching.abort();
      await this.endFaults();
      for (const cluster of CLUSTERS) await s[cluster].delete('Secret', s.inventoryName('anchor'), 'kube-system');
    }
  }

  async begin(signal) {
    const { s, desired } = this;
    for (const cluster of CLUSTERS) {
      const managed = { labels: { 'outfitter.cluster.x-k8s.io/managed': 'true' } };
      const theirs = [
        configMap('existing'),
        configMap('lookalike', {}, managed),
        configMap('found', { theirs: 'kept' }),
      ];
      this.untouched[cluster] = (await s[cluster].apply(theirs, s.id)).slice(0, 2);
      for (const kind of ['ConfigMap', 'DaemonSet']) await this.watch(cluster, kind, signal);
      await s.cluster(cluster, { access: this.links[cluster].tcp.access });
      await s.patch('Cluster', cluster, {
        metadata: { labels: { anchor: 'yes', tier: cluster === 'a' ? 'canary' : 'rest' } },
      });
    }
    await Promise.all([s.source([configMap('existing', { from: 'the set' })], 'once'), this.writeAnchor()]);
    await s.set({ strategy: 'ApplyOnce', deletionPolicy: 'Delete', resources: [s.ref('once')] }, 'once');
    await s.set(
      { clusterSelector: { matchLabels: { anchor: 'yes' } }, resources: [s.ref('anchor', { template: true })] },
      'anchor',
    );
    // Until an API server has an inventory, nothing shows whose it is.
    for (const cluster of CLUSTERS) await s.until('Applied', { cluster, set: 'anchor' });
    if (this.chart) await this.writeChart();
    for (const addon of desired.addons) {
      await Promise.all([this.writeSource(addon), this.fill(addon, 'second'), this.fill(addon, 'values')]);
      await s.source(
        `{{#if values.on}}\n${manifests(objectOf(`${addon.name}-values`, 1))}{{/if}}\n`,
        `${addon.name}-if`,
      );
      await this.createSet(addon);
    }
    if (this.random.below(2)) await this.settle();
  }

  watch(cluster, kind, signal) {
    const { s } = this;
    const server = s[cluster];
    const source = {
      client: server.client,
      locate: () => server.path(kind, undefined, s.id),
      trim: (object) => object,
    };
    const event = (type, { metadata: { name, uid }, data }) => {
      if (type === 'deleted') this.deletions.push({ key: `${cluster}/${name}`, uid });
      if (name === 'anchor' && data.cluster !== s.name(cluster)) this.misplaced.push(`${data.cluster} on ${cluster}`);
    };
    return new Promise((replace, failed) => void listAndWatch(source, { replace, event, failed }, signal));
  }

  async step() {
    const { random } = this;
    const earlier = this.lasting.splice(0);
    if (random.below(3) === 0) {
      const [link, skipped, hasActed] = [random.pick(Object.keys(this.links)), random.below(12), random.below(2) === 0];
      this.steps.push(`answer request ${skipped} to ${link} with a 500${hasActed ? ' after acting' : ''}`);
      faults.failOneRequest(this.links[link], skipped, hasActed);
    }
    const moves = { ...this.edits(), ...(earlier.length === 0 && this.lastingFaults()) };
    const move = random.pick(Object.keys(moves));
    // Most pauses let the next step land in the middle of the controller's work. The longest outlasts a prune's grace.
    const pause = random.pick([0, 0, 10, 30, 80, 200, 500, 3300, 4000]);
    this.steps.push(`${move}, wait ${pause}`);
    try {
      await moves[move]();
      this.desired.excuse();
      await sleep(pause);
    } finally {
      for (const end of earlier) await end();
    }
  }

  edits() {
    const { s, random, desired } = this;
    const [addon, cluster, object] = [random.pick(desired.addons), random.pick(CLUSTERS), random.pick(POOL)];
    const [version, link] = [1 + random.below(2), random.pick(Object.keys(this.links))];
    const { name } = addon;
    return {
      [`put ${object} at ${version} in ${name}`]: () => ((addon.objects[object] = version), this.writeSource(addon)),
      [`drop ${object} from ${name}`]: () => (delete addon.objects[object], this.writeSource(addon)),
      [`rewrite ${name}`]: () => {
        addon.objects = Object.fromEntries([name, ...POOL.filter(() => random.below(2))].map((one) => [one, version]));
        return this.writeSource(addon);
      },
      [`move ${object} out of ${name}`]: () => this.move(object, addon),
      [`break ${name}`]: () => this.breakSource(addon),
      [`empty the second source of ${name}`]: () => this.empty(addon, 'second'),
      [`empty the values of ${name}`]: () => this.empty(addon, 'values'),
      [`delete the values of ${name}`]: () => this.loseValues(addon),
      [`mistype the selector of ${name}`]: () => addon.set && this.mistype(addon),
      'approve what is held': () => this.approve(),
      [`flip the label of ${cluster}`]: async () => {
        const sets = [...desired.addons.map((one) => one.set), 'once', this.chart && 'chart'];
        for (const set of sets.filter(Boolean)) await this.noteIfUnseen(set);
        desired.labelled[cluster] = !desired.labelled[cluster];
        for (const one of desired.addons) one.steady = false;
        return s.label(desired.labelled[cluster] ? 'in' : null, cluster);
      },
      [`rename the set of ${name}`]: () => this.renameSet(addon),
      [`delete or create the set of ${name}`]: () => (addon.set ? this.deleteSet(addon) : this.createSet(addon)),
      [`edit ${object} on ${cluster}`]: () => this.edit(cluster, object),
      ...(object !== 'found' && { [`delete ${object} on ${cluster}`]: () => this.deleteObject(cluster, object) }),
      ...(this.chart && { "change the chart's values": () => this.writeChart() }),
      [`cut ${link}`]: () => faults.cut(this.links[link], random.pick([0, 100, 700])),
      'kill the controller': () => s.restart('SIGKILL'),
    };
  }

  lastingFaults() {
    const { s, random, desired } = this;
    const [{ set }, cluster, wrong] = [
      random.pick(desired.addons),
      random.pick(CLUSTERS),
      random.pick([['a'], ['b'], CLUSTERS]),
    ];
    const lasting = (begin) => async () => {
      const end = await begin();
      let ending;
      const endOnce = async () => (clearTimeout(timer), (ending ??= end()));
      const timer = setTimeout(() => void endOnce(), MAX_FAULT_MS);
      this.lasting.push(endOnce);
    };
    return {
      [`give ${wrong.join(' and ')} the other's kubeconfig`]: lasting(() =>
        faults.swapKubeconfigs(s, this.links, wrong),
      ),
      [`label ${cluster} for a shard that does not run`]: lasting(() => faults.mistypeShard(s, cluster)),
      ...(set && {
        [`damage the inventory of ${set} on ${cluster}`]: lasting(() => faults.damageInventory(s, set, cluster)),
      }),
      ...(desired.anchor === 1 && {
        'start a second management cluster that is one edit behind': lasting(() =>
          faults.runSecondManagement(s, () => (desired.anchor++, this.writeAnchor())),
        ),
      }),
    };
  }

  async endFaults() {
    for (const end of this.lasting.splice(0)) await end();
    for (const link of Object.values<any>(this.links)) faults.failNoRequest(link);
  }

  writeAnchor() {
    return this.s.source(
      [configMap('anchor', { cluster: '{{cluster.name}}', version: `v${this.desired.anchor}` })],
      'anchor',
    );
  }

  writeChart() {
    const level = (this.desired.level = (this.desired.level ?? 0) + 1);
    const entry = { kind: 'HelmChart', name: 'app', chart: this.chart, valuesTemplate: `level: l${level}` };
    return this.s.set({ ...TIDY, resources: [entry] }, 'chart');
  }

  writeSource(addon) {
    addon.broken = false;
    return this.s.source(
      Object.entries(addon.objects).map(([object, version]) => objectOf(object, version)),
      addon.name,
    );
  }

  fill(addon, input) {
    const { name, empty } = addon;
    if (input === 'values') addon.lacksValues = false;
    empty.delete(input);
    return this.s.source(input === 'values' ? { on: 'yes' } : [objectOf(`${name}-second`, 1)], `${name}-${input}`);
  }

  empty({ name, empty, emptied }, input) {
    empty.add(input);
    emptied.add(input);
    return this.s.source({}, `${name}-${input}`);
  }

  /** Neither the last good revision nor a new one can be rendered then, so what the clusters have is still wanted. */
  loseValues(addon) {
    addon.lacksValues = true;
    return this.s.delete('ConfigMap', `${addon.name}-values`);
  }

  /** The object stays wanted throughout, though for a moment neither source has it. */
  async move(object, from) {
    const to = this.desired.addons.find((addon) => addon !== from)!;
    if (!from.objects[object]) return;
    to.objects[object] = from.objects[object];
    delete from.objects[object];
    for (const addon of this.random.below(2) ? [from, to] : [to, from]) await this.writeSource(addon);
  }

  /** What a broken source last gave is still wanted. */
  breakSource(addon) {
    const { s } = this;
    addon.broken = true;
    const text = this.random.pick(['kind: [', 'kind: ConfigMap', undefined]);
    return text ? s.source(text, addon.name) : s.delete('ConfigMap', addon.name);
  }

  writeSet({ name, set, spec, mistyped }) {
    const { s } = this;
    const resources = [s.ref(name), s.ref(`${name}-second`), s.ref(`${name}-if`, { template: true })];
    const typo = mistyped && { clusterSelector: { matchLabels: { typo: 'in' } } };
    return s.set({ ...TIDY, ...spec, ...typo, resources, valuesFrom: [s.ref(`${name}-values`)] }, set);
  }

  async noteIfUnseen(set) {
    const { status } = await this.s.get('ClusterResourceSet', set);
    if (!status?.deletions?.selectors) this.editedUnseen.push(set);
  }

  async mistype(addon) {
    await this.noteIfUnseen(addon.set);
    await this.writeSet(Object.assign(addon, { mistyped: true }));
  }

  createSet(addon) {
    Object.assign(addon, { set: `${addon.name}${this.names++}`, mistyped: false, steady: false });
    return this.writeSet(addon);
  }

  async deleteSet(addon) {
    if (addon.set) await this.s.delete('ClusterResourceSet', addon.set);
    Object.assign(addon, { set: undefined, mistyped: false, steady: false });
    this.desired.excuse();
  }

  async renameSet(addon) {
    const old = addon.set;
    const halves = [() => this.createSet(addon), () => old && this.s.delete('ClusterResourceSet', old)];
    for (const half of this.random.below(2) ? halves : halves.toReversed()) await half();
  }

  async approve() {
    for (const addon of this.desired.addons.filter(({ set }) => set)) {
      for (const { id } of (await this.s.get('ClusterResourceSet', addon.set)).status?.approvals ?? []) {
        addon.steady = false;
        await approval(this.s, id, addon.set);
      }
    }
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

  /** As `outfitter rollout resume` does, so that a fault or a Conflict on the canary does not keep a revision from `b`. */
  async resume(listed) {
    const set = { ...listed, apiVersion: API, kind: 'ClusterResourceSet' };
    const { phase, wave } = set.status?.rollout ?? {};
    if (!['Halted', 'Held'].includes(phase) || set.metadata.deletionTimestamp) return;
    const stored: any = await readRollout(this.s.management.client, set);
    const state = resumeRollout(stored.state, phase === 'Held' ? wave : undefined);
    if (typeof state !== 'string')
      await writeRollout(this.s.management.client, set, stored, state).catch(ignoring(409));
  }

  /** The controller never saw the set's first selector, so it cannot tell a cluster that left by its label from a typo's, and holds both. */
  async approveLeftovers({ metadata, status }) {
    const set = this.editedUnseen.find((one) => this.s.name(one) === metadata.name);
    if (!set || status?.observedGeneration !== metadata.generation) return;
    for (const { id, action } of status.approvals ?? []) if (action === 'Uninstall') await approval(this.s, id, set);
  }

  async settle() {
    const { s, desired } = this;
    this.steps.push('undo every mistake, end the faults, and wait for rest');
    for (const addon of desired.addons) {
      if (addon.broken) await this.writeSource(addon);
      if (addon.lacksValues) await this.fill(addon, 'values');
      for (const input of addon.empty) await this.fill(addon, input);
      if (addon.mistyped) await this.writeSet(Object.assign(addon, { mistyped: false }));
    }
    await sleep(300);
    await this.endFaults();
    let wrongSince = new Map<string, number>();
    for (const deadline = Date.now() + REST_MS; ; await sleep(400)) {
      const seen = await Promise.all(CLUSTERS.map((cluster) => look(s, desired, cluster)));
      wrongSince = new Map(seen.flatMap(falselyReady).map((pair) => [pair, wrongSince.get(pair) ?? Date.now()]));
      const lasting = [...wrongSince].filter(([, since]) => Date.now() - since > NOTICE_MS).map(([pair]) => pair);
      expect(lasting, 'Ready while the cluster is wrong').toEqual([]);
      const sets = await s.management.list('ClusterResourceSet', s.namespace);
      for (const set of sets) await Promise.all([this.resume(set), this.approveLeftovers(set)]);
      try {
        for (const one of seen) await checkAtRest(s, desired, one, this.untouched[one.cluster]);
        const isBusy = ({ metadata, status }) =>
          metadata.deletionTimestamp ||
          status?.observedGeneration !== metadata.generation ||
          status.approvals ||
          status.rollout?.wave;
        expect(sets.filter(isBusy).map(({ metadata, status }) => JSON.stringify([metadata.name, status]))).toEqual([]);
        break;
      } catch (error) {
        if (Date.now() > deadline) throw error;
      }
    }
    const wrong = this.deletions.filter(({ key, uid }) => !desired.excused.has(key) && !this.deletedByUser.has(uid));
    expect(wrong, 'deleted while it stayed wanted').toEqual([]);
    expect(this.misplaced, "written through another Cluster's kubeconfig").toEqual([]);
    this.deletions = [];
    desired.cameToRest();
  }
}
