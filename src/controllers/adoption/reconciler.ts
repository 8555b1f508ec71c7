import { findCondition, normal, stampFor, warning } from '../../api/conditions.js';
import { CORE_FINALIZER, type CoreSet } from '../../api/core-set.js';
import { Annotation, FINALIZER, finalizersWithOurs, hasFinalizer } from '../../api/names.js';
import { isAnnotated, isLive, keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { strategyOf, type ResourceSet } from '../../api/set.js';
import {
  buildCoreFlags,
  buildCoreStatus,
  encodeImports,
  findPendingImports,
  isMirror,
  isToBeAdopted,
} from '../../fleet/adoption.js';
import { pairOfBinding } from '../../fleet/fleet-index.js';
import { isWanted } from '../../fleet/pairing.js';
import { whyPaused } from '../../fleet/pauses.js';
import { passesWatchFilter, watchFilterLabels } from '../../fleet/shard-filter.js';
import { sameJson, sha256 } from '../../lib/json.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import type { ReconcileResult } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { CoreObjects } from '../cache/core-objects.js';
import type { ManagerParts } from '../context.js';
import { CoreSources } from './core-sources.js';
import { MirrorSets } from './mirror-sets.js';

type AdoptionOptions = ManagerParts<
  'client' | 'fleet' | 'secrets' | 'configMaps' | 'revisions' | 'events' | 'clock' | 'log'
>;

const CONCURRENCY = 4;
const BATCH_MS = 200;

/** Takes core sets over in place, tells core what has been applied, and gives them back. */
export class AdoptionReconciler {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly mirrors: MirrorSets;
  private readonly coreSources: CoreSources;
  /** The core sets that may own a source. */
  private readonly owning = new Set<string>();

  constructor(private readonly options: AdoptionOptions & { core: CoreObjects }) {
    const { client, core, fleet, events, log } = options;
    const reconcile = (name: NamespacedName): Promise<ReconcileResult> => this.reconcile(name).then(() => ({}));
    this.queue = new WorkQueue({ name: 'adoption', keyOf, reconcile, concurrency: CONCURRENCY, log });
    this.mirrors = new MirrorSets(client, events, watchFilterLabels(fleet.share));
    this.coreSources = new CoreSources(client, options, (name) => {
      this.owning.add(keyOf(name));
      this.queue.add(name, 'it owns a source');
    });
    core.sets.onChange(({ object, own }) => {
      if (!own) this.queue.add(nameOf(object), 'the core set changed');
    });
    fleet.sets.onChange(({ object }) => {
      if (isMirror(object) || core.sets.get(object.metadata)) this.queue.add(nameOf(object), 'the mirror changed');
    });
    fleet.bindings.onChange(({ object }) => {
      const { set } = pairOfBinding(object);
      if (core.sets.get(set)) this.queue.addAfter(set, 'a binding changed', BATCH_MS);
    });
  }

  private async reconcile(name: NamespacedName): Promise<void> {
    const { fleet } = this.options;
    const core = this.options.core.sets.get(name);
    if (!passesWatchFilter(fleet.share, core)) return;
    const isAsked = isLive(core) && isToBeAdopted(core, fleet.share.adoption);
    const isAdopted = core !== undefined && (isAnnotated(core, Annotation.adopted) || hasFinalizer(core));
    if (!isAsked && !isAdopted && !isMirror(fleet.sets.get(name))) return;
    const set = await this.mirrors.read(name);
    // The garbage collector deletes a mirror whose core set is gone.
    if (!core) return;
    if (isAsked) {
      if (isAdopted || (await this.canAdopt(core, set))) await this.adopt(core, set);
    } else if (isAdopted) {
      if (isLive(core)) await this.giveBack(core, set);
      else await this.finishDeletion(core, set);
    }
  }

  /** Posts an Event if the core set cannot be adopted. */
  private async canAdopt(core: CoreSet, set: ResourceSet | undefined): Promise<boolean> {
    if (isMirror(set)) return true;
    const objection = set ? 'an Outfitter set has its name already' : await this.mirrors.objection(core);
    if (objection) this.options.events.record(core, warning('NotAdopted', `It stays with core: ${objection}`));
    return objection === undefined;
  }

  /** Pauses the core set, and creates its mirror or brings that up to date. */
  private async adopt(unpaused: CoreSet, existing: ResourceSet | undefined): Promise<void> {
    const core = await this.pause(unpaused);
    if (this.owning.has(keyOf(core.metadata))) await this.disown(core);
    if (!existing) await this.createMirror(core);
    else if (isMirror(existing) && isLive(existing)) await this.updateMirror(core, existing);
  }

  /** A new mirror imports what core has applied to each cluster. */
  private async createMirror(core: CoreSet): Promise<void> {
    const { core: objects, fleet } = this.options;
    const flags = fleet.clustersIn(core.metadata.namespace).map(({ metadata }) => ({
      uid: metadata.uid,
      flags: objects.flagsOf(core, metadata.name),
    }));
    await this.mirrors.create(core, encodeImports(flags));
  }

  /** Copies the core set's spec to the mirror, and the mirror's progress to core's bindings and status. */
  private async updateMirror(core: CoreSet, existing: ResourceSet): Promise<void> {
    const { core: objects, fleet } = this.options;
    const awaitsImport = fleet.clustersIn(core.metadata.namespace).some((cluster) => {
      const { active } = fleet.pairing({ set: nameOf(core), cluster: nameOf(cluster) });
      return findPendingImports(existing, cluster, active).length > 0;
    });
    const mirror = await this.mirrors.update(existing, core, awaitsImport);
    await this.writeFlags(core, mirror);
    const applied = findCondition(mirror.status?.conditions, 'ResourcesApplied');
    if (!applied || applied.observedGeneration !== mirror.metadata.generation) return;
    const status = buildCoreStatus(core, applied, stampFor(core, this.options.clock()));
    if (!sameJson(status, core.status)) await objects.patchSet(core, { status });
  }

  /** The annotation `adopted` remembers whether the pause is Outfitter's to end. */
  private async pause(core: CoreSet): Promise<CoreSet> {
    const isPaused = isAnnotated(core, Annotation.paused);
    const isAdopted = isAnnotated(core, Annotation.adopted);
    if (isPaused && isAdopted && hasFinalizer(core)) return core;
    const annotations: Record<string, string> = {};
    if (!isPaused) annotations[Annotation.paused] = '';
    if (!isAdopted) annotations[Annotation.adopted] = isPaused ? 'was-paused' : 'true';
    const paused = await this.options.core.patchSet(core, {
      metadata: { annotations, finalizers: finalizersWithOurs(core) },
    });
    if (!isAdopted)
      this.options.events.record(core, normal('Adopted', 'Outfitter has paused it for core, and applies it now'));
    return paused;
  }

  private async disown(core: CoreSet): Promise<void> {
    const key = keyOf(core.metadata);
    this.owning.delete(key);
    await this.coreSources.disown(core).catch((error: unknown) => {
      this.owning.add(key);
      throw error;
    });
  }

  /** Writes into core's bindings what the mirror has applied to each cluster. */
  private async writeFlags(core: CoreSet, mirror: ResourceSet): Promise<void> {
    const { core: objects, fleet, revisions } = this.options;
    const revision = await revisions.read(mirror, UNTRACKED);
    const hashes = new Map<string, string>();
    for (const { entry, files } of revision.sources.filter((source) => 'files' in source))
      hashes.set(`${entry.kind}/${entry.name}`, `sha256:${sha256(files.map(({ text }) => text).join(''))}`);
    for (const pair of fleet.pairsOfSet(nameOf(core))) {
      const view = fleet.view(pair);
      const pairing = fleet.pairingOf(view);
      const { active } = pairing;
      if (!isWanted(pairing) || !active?.status?.resources || whyPaused({ cluster: view.cluster })) continue;
      const before = objects.flagsOf(core, pair.cluster.name);
      const isCurrent =
        active.status.appliedRevision === revision.id &&
        (strategyOf(mirror.spec) === 'Reconcile' || !before.some(({ applied }) => applied));
      await objects.writeFlags(core, pair.cluster.name, buildCoreFlags(active, before, hashes, isCurrent));
    }
  }

  /** Core runs again only once the mirror is gone, so that the two never write at once. */
  private async giveBack(core: CoreSet, set: ResourceSet | undefined): Promise<void> {
    if (set && isMirror(set)) {
      if (isLive(set)) await this.writeFlags(core, set);
      return this.mirrors.delete(set);
    }
    const staysPaused = core.metadata.annotations?.[Annotation.adopted] === 'was-paused';
    const annotations: Record<string, null> = { [Annotation.adopted]: null };
    if (!staysPaused) annotations[Annotation.paused] = null;
    const finalizers = core.metadata.finalizers?.filter((name) => name !== FINALIZER);
    await this.options.core.patchSet(core, { metadata: { annotations, finalizers } });
    this.options.events.record(core, normal('GivenBack', 'Outfitter has given it back to core'));
  }

  /** Core does not finish the deletion of a set that is paused, so this does what it would have done. */
  private async finishDeletion(core: CoreSet, set: ResourceSet | undefined): Promise<void> {
    const { core: objects } = this.options;
    if (!isAnnotated(core, Annotation.deleteForMove)) {
      await this.disown(core);
      if (set && isMirror(set)) return this.mirrors.delete(set);
      for (const { metadata } of objects.bindingsIn(core.metadata.namespace))
        await objects.writeFlags(core, metadata.name, undefined);
    }
    const finalizers = core.metadata.finalizers?.filter((name) => name !== FINALIZER && name !== CORE_FINALIZER);
    if (finalizers?.length !== core.metadata.finalizers?.length)
      await objects.patchSet(core, { metadata: { finalizers } });
  }
}
