import { clusterOfBinding } from '../../api/binding.js';
import { stampFor, warning } from '../../api/conditions.js';
import { finalizersWithOurs, hasFinalizer } from '../../api/names.js';
import { keyOf, nameOf, relativeName, type NamespacedName } from '../../api/object.js';
import { isProblem, newProblem, retryOf, type Problem } from '../../api/reasons.js';
import { entriesOf, type ResourceSet } from '../../api/set.js';
import { describeLowered } from '../../api/source-marks.js';
import { describeUnused, unusedValues } from '../../charts/helm/values.js';
import { storedFor } from '../../charts/source-kind.js';
import type { Member } from '../../fleet/fleet-index.js';
import { pauseOf } from '../../fleet/pauses.js';
import { nextInheritedRoles, withInheritedRoles } from '../../fleet/roles.js';
import { passesFilter } from '../../fleet/shard-filter.js';
import { firstFew } from '../../lib/text.js';
import { sourcesOf } from '../../revisions/revision.js';
import { windowProblemOf } from '../../rollout/windows.js';
import type { Track } from '../../runtime/dependencies.js';
import { earliest, type ReconcileContext, type Result } from '../../runtime/reconcile.js';
import { storedDirectory } from '../../sources/directory/stored.js';
import type { DependsOn } from '../../sync/gates/depends-on.js';
import type { Needs } from '../context.js';
import type { ObjectClient } from '../object-client.js';
import type { DeletionGuards } from './deletion-guards.js';
import type { DirectoryState } from './directory-status.js';
import { latest } from './refetches.js';
import type { Rollouts } from './rollouts.js';
import { deletingSetStatusOf, pausedSetStatusOf, setStatusOf } from './status.js';

export interface SetReconcilerOptions extends Needs<
  'fleet' | 'revisions' | 'directories' | 'storedCharts' | 'pool' | 'cel' | 'events' | 'clock'
> {
  sets: ObjectClient<ResourceSet>;
  dependsOn: DependsOn;
  rollouts: Rollouts;
  guards: DeletionGuards;
}

const MAX_BACKOFF_MS = 60_000;

/** Checks a set's sources, advances its rollout, guards its deletions and sums up its bindings. It calls no workload cluster. */
export class SetReconciler {
  constructor(private readonly options: SetReconcilerOptions) {}

  async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<Result> {
    const { fleet, sets } = this.options;
    const set = fleet.sets.get(name);
    if (!set) await this.options.guards.forget(name);
    if (!set || !passesFilter(fleet.share, set)) return {};
    if (set.metadata.deletionTimestamp) return this.finalize(set, track);
    const pause = pauseOf({ set });
    if (!pause) return this.report(await sets.updateMetadata(set, { finalizers: finalizersWithOurs(set) }), track);
    await sets.updateStatus(
      set,
      pausedSetStatusOf(await this.withRoles(set, undefined, track), pause, stampFor(set, this.options.clock())),
    );
    return {};
  }

  /** Lets a deleted set go once it has left its clusters. Until then, its uninstalls are guarded. */
  private async finalize(set: ResourceSet, track: Track): Promise<Result> {
    const { fleet, sets, guards } = this.options;
    const clusters = fleet.bindingsOfSet(set.metadata).filter(hasFinalizer).map(clusterOfBinding);
    if (clusters.length === 0) {
      await sets.removeFinalizer(set);
      return {};
    }
    const left = clusters.map((cluster) => ({
      clusterName: relativeName(cluster, set.metadata.namespace),
      labels: fleet.clusters.get(cluster)?.metadata.labels,
    }));
    const current = await this.withRoles(set, undefined, track);
    const decision = await guards.decide(current, [], guards.unspent(set.metadata), {});
    await sets.updateStatus(set, deletingSetStatusOf(current, left, stampFor(set, this.options.clock()), decision));
    await decision.commit();
    return { requeueAfter: decision.afterMs };
  }

  /** The set with its `status.inheritedRoles` brought up to date. */
  private async withRoles(set: ResourceSet, revision: string | undefined, track: Track): Promise<ResourceSet> {
    const { fleet, revisions } = this.options;
    const addons = await revisions.addonRoles(set, track);
    return withInheritedRoles(set, nextInheritedRoles(set, addons, fleet.bindingsOfSet(set.metadata), revision));
  }

  private async report(set: ResourceSet, track: Track): Promise<Result> {
    const { fleet, sets, revisions, pool, cel, dependsOn, rollouts, guards } = this.options;
    // Read before the revision, so that the status never shows a commit that its revision does not have yet.
    const directories = await this.directoriesOf(set, track);
    const revision = await revisions.read(set, track);
    const sources = sourcesOf(revision);
    const fault = isProblem(sources) ? sources : await pool.check(keyOf(set.metadata), sources);
    const badCheck = await cel.check(keyOf(set.metadata), set.spec.healthChecks);
    const members = (): Member[] => fleet.membersOf(nameOf(set));
    // Read once: an approval that arrives during this reconcile must not be spent before the rollout has seen it.
    const unspent = guards.unspent(set.metadata);
    const approved = new Set(unspent.map(({ spec }) => spec.id));
    const steered = await rollouts.steer(set, fault ? undefined : revision, members, approved, track);
    const problem =
      fault ??
      steered.problem ??
      badCheck ??
      windowProblemOf(set.spec.rollout) ??
      dependsOn.cycleThrough(nameOf(set), track) ??
      this.unhonouredSelector(set);
    const id = isProblem(sources) ? undefined : (steered.revision ?? revision.id);
    const withRoles = await this.withRoles(set, id, track);
    const current = members();
    const { deletions, approvals, ...decision } = await guards.decide(withRoles, current, unspent, steered);
    const report = {
      revision: id,
      problem,
      members: current,
      rollout: steered.status,
      deletions,
      approvals,
      directories,
      inheritedRoles: withRoles.status?.inheritedRoles,
      withdrawn: await this.withdrawnCharts(set, track),
      refetchAfter: latest(
        [steered.problem, ...current.map(({ binding }) => binding?.status)].map((waiting) => waiting?.refetchAfter),
      ),
    };
    await sets.updateStatus(set, setStatusOf(set, report, stampFor(set, this.options.clock())));
    await decision.commit();
    if (!isProblem(sources) && set.status?.revision !== id) {
      const unused = unusedValues(set.spec.values, sources).map((path) => describeUnused(path, sources));
      if (unused.length > 0) this.options.events.record(set, warning('UnusedValues', firstFew(unused)));
    }
    return {
      requeueAfter: earliest(steered.afterMs, decision.afterMs),
      maxBackoff: problem && retryOf(problem) !== 'never' ? MAX_BACKOFF_MS : undefined,
    };
  }

  private async directoriesOf(set: ResourceSet, track: Track): Promise<DirectoryState[]> {
    const entries = entriesOf(set.spec).filter(({ sourceRef }) => sourceRef);
    const stored = entries.length > 0 ? await this.options.directories.read(set, track) : [];
    return entries.map((entry) => ({ ...storedDirectory(stored, entry), name: entry.name }));
  }

  private async withdrawnCharts(set: ResourceSet, track: Track): Promise<string[]> {
    const entries = entriesOf(set.spec).filter(({ chart }) => chart);
    const stored = entries.length > 0 ? await this.options.storedCharts.read(set, track) : [];
    return entries.flatMap(({ name, chart }) => {
      const { version, loweredTo } = (chart && storedFor(stored, name, chart)) ?? {};
      return loweredTo ? describeLowered(`HelmChart ${name}`, version, loweredTo) : [];
    });
  }

  private unhonouredSelector({ metadata: { namespace }, spec }: ResourceSet): Problem | undefined {
    if (!spec.namespaceSelector || this.options.fleet.isFleetNamespace(namespace)) return undefined;
    const message = `namespaceSelector is not honoured, since ${namespace} is not a --fleet-namespace of the controller. The set serves its own namespace alone`;
    return newProblem('NotFleetNamespace', message);
  }
}
