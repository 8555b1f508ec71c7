// One sequence's objects on the management cluster: what users write there, and what the statuses say.
import { API, condition, Scenario, uniqueName } from '../../scenario.js';
import { chartVersion, type Revision, type Shape } from './addon.js';
import { backUp, isOutfitters } from './backups.js';
import { NAMESPACE } from './hosted-cluster.js';
import type { Repositories } from './repositories.js';

export const CANARY = 'canary';

/** An approval that is still asked for after so long is given again, since the rollout may have forgotten it. */
const APPROVE_AGAIN_MS = 5000;

export class Management {
  s: Scenario;
  /** Outfitter's Secrets at the end of each step. */
  backups: any[][] = [];
  /** A range is looked up every second only while a step needs that, since it costs more than the steps do. */
  private pollsRange = false;
  private renames = 0;
  private barriers = 0;
  private revision?: Revision;
  private readonly approvedAt = new Map<string, number>();

  constructor(
    private readonly site,
    namespace,
    private readonly shape: Shape,
    private readonly repositories: Repositories,
  ) {
    this.s = new Scenario(site.management, namespace);
  }

  private get setName() {
    return `set${this.renames}`;
  }

  /** The set, and any that it has replaced but which has yet to go. */
  sets() {
    return this.site.sets.list(this.s.namespace).filter(({ metadata }) => metadata.name.startsWith(this.s.id));
  }

  set() {
    return this.site.sets.get(this.s.namespace, this.s.name(this.setName));
  }

  bindings() {
    return this.site.bindings.list(this.s.namespace).filter(({ spec }) => spec.setName === this.s.name(this.setName));
  }

  binding(cluster) {
    return this.bindings().find(({ spec }) => spec.clusterName === this.s.name(cluster));
  }

  /** The approval of this kind that the set asks for, if any. */
  pending(action: 'Wave' | 'Prune') {
    return this.set().status?.approvals?.find((approval) => approval.action === action);
  }

  async ownSecrets() {
    const all = await this.site.management.list('Secret', this.s.namespace);
    return all.filter((secret) => isOutfitters(secret) && secret.metadata.name.includes(this.s.id));
  }

  async backUp() {
    this.backups.push(backUp(await this.ownSecrets()));
  }

  async prepareSources() {
    const secretRef = await this.s.secretRef({ 'ca.crt': this.repositories.ca });
    if (!this.shape.hasDirectory && !this.shape.hasValueFiles) return;
    if (this.shape.isEncrypted) await this.s.secretRef(this.repositories.key.secret, 'keys');
    const spec = { git: { url: this.repositories.gitUrl, secretRef } };
    await this.s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: this.s.name('git') }, spec });
  }

  /** As `outfitter catalog refresh` does. */
  refreshCatalog() {
    const annotations = { 'outfitter.cluster.x-k8s.io/refresh': uniqueName() };
    return this.s.patch('AddonCatalog', 'git', { metadata: { annotations } });
  }

  addCluster(name, access) {
    const labels = name === CANARY ? { tier: 'canary', key: 'unwanted' } : { tier: 'production', key: 'wanted' };
    return this.s.cluster(name, { access, labels });
  }

  async writeSet(revision: Revision) {
    this.revision = revision;
    const [set] = await this.s.set(this.specAt(revision), this.setName);
    await this.site.sets.untilSeen(set);
  }

  async pollRange(isWanted) {
    if (!this.shape.hasRange || this.pollsRange === isWanted) return;
    this.pollsRange = isWanted;
    await this.writeSet(this.revision!);
  }

  async renameSet() {
    const old = this.setName;
    this.renames++;
    await this.writeSet(this.revision!);
    await this.s.delete('ClusterResourceSet', old);
  }

  async approve(action: 'Wave' | 'Prune') {
    const id = this.pending(action)?.id;
    if (!id || Date.now() - (this.approvedAt.get(id) ?? 0) < APPROVE_AGAIN_MS) return;
    this.approvedAt.set(id, Date.now());
    const spec = { setName: this.s.name(this.setName), id };
    await this.s.apply({ apiVersion: API, kind: 'AddonApproval', metadata: { name: this.s.name(uniqueName()) }, spec });
  }

  async wipeStatus(object) {
    const { kind, metadata } = object;
    const wiped = await this.site.management.patch(
      kind,
      metadata.name,
      metadata.namespace,
      { status: null },
      '/status',
    );
    await (kind === 'AddonBinding' ? this.site.bindings : this.site.sets).untilSeen(wiped);
  }

  /**
   * Gives the set and its bindings a new generation, by fields that change nothing. A status for that generation is from
   * a reconcile that began after all that came before.
   */
  async raiseBarrier() {
    this.barriers++;
    await this.writeSet(this.revision!);
    for (const { metadata, spec } of this.bindings()) {
      const patch = { spec: { suspend: spec.suspend === undefined ? false : null } };
      await this.site.bindings.untilSeen(
        await this.site.management.patch('AddonBinding', metadata.name, metadata.namespace, patch),
      );
    }
  }

  /** The objects whose status is from before the barrier. */
  behindBarrier() {
    return [this.set(), ...this.bindings()]
      .filter((object) => condition(object)?.observedGeneration !== object.metadata.generation)
      .map(({ metadata }) => `${metadata.name} has no current status`);
  }

  /** Takes the sequence's work from the controller. The Clusters go first, so that nothing is uninstalled. */
  async remove() {
    await this.s.deleteClusters();
    await this.s.delete('AddonCatalog', 'git');
    await this.s.delete('AddonNotifier', 'chat');
    for (const { metadata } of this.sets())
      await this.site.management.delete('ClusterResourceSet', metadata.name, metadata.namespace);
  }

  private specAt(revision: Revision) {
    const { chart, level, patch, isBroken } = revision;
    const { s, shape } = this;
    const interval = this.pollsRange ? '1s' : '1h';
    const version = shape.hasRange
      ? { version: '1.x', interval }
      : { version: chartVersion(shape.hasLayers ? 1 : chart) };
    const chartEntry = {
      kind: 'HelmChart',
      name: 'app',
      chart: {
        repository: this.repositories.chartsUrl,
        name: 'app',
        secretRef: { name: s.name('access') },
        ...version,
      },
      ...(shape.secrets.includes('key') && { valuesTemplate: 'key: {{cluster.labels.key}}' }),
    };
    const sourceRef = { kind: 'AddonCatalog', name: s.name('git') };
    const waves = [
      { name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } }, soak: '0s' },
      { name: 'production', approval: shape.rollout, soak: '0s' },
    ];
    const patches = ['ConfigMap', 'Secret'].map((kind) => ({
      target: { kind },
      merge: { metadata: { annotations: { patch: `${patch}` } } },
    }));
    const layers = (['canary', 'production'] as const).map((tier) => ({
      name: tier,
      clusterSelector: { matchLabels: { tier } },
      values: { chartValues: { app: { layer: revision[tier] } } },
      patches,
      entries: {
        ...(!shape.hasRange && { app: { version: chartVersion(chart) } }),
        ...(shape.hasDirectory && { folder: { path: 'folder' } }),
      },
    }));
    return {
      targetNamespace: NAMESPACE,
      resources: [
        chartEntry,
        ...(shape.hasDirectory
          ? [{ kind: 'Directory', name: 'folder', sourceRef, path: shape.hasLayers ? 'unused' : 'folder' }]
          : []),
      ],
      // What a layer or a value file must override is -1.
      values: {
        chartValues: {
          app: { level: shape.hasValueFiles ? -1 : level, layer: shape.hasLayers ? -1 : 0, broken: isBroken },
        },
      },
      ...(shape.hasValueFiles && {
        valueFiles: [{ sourceRef, path: 'values/{{cluster.labels.tier}}.yaml', into: 'chartValues.app' }],
      }),
      ...(shape.isEncrypted && { decryption: { secretRef: { name: s.name('keys') } } }),
      ...(shape.hasLayers ? { layers } : { patches }),
      prune: true,
      deletionPolicy: shape.deletionPolicy,
      // The guard is no part of a revision, and this one never holds anything.
      deletionGuard: { maxObjects: 1000 + this.barriers },
      healthTimeout: '1s',
      ...(shape.rollout !== 'none' && { rollout: { waves, onFailure: 'Rollback' } }),
    };
  }
}
