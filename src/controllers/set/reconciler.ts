import { clusterOfBinding } from '../../api/binding.js';
import { stampFor, warning } from '../../api/conditions.js';
import { finalizersWithOurs, hasFinalizer } from '../../api/names.js';
import { keyOf, nameOf, relativeName, type NamespacedName } from '../../api/object.js';
import { isProblem, newProblem, retryOf, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { chartEntries, describeWithdrawn } from '../../charts/fetch/refresh.js';
import { describeUnused, unusedValues } from '../../charts/helm/values.js';
import type { Member } from '../../fleet/fleet-index.js';
import { whyPaused } from '../../fleet/pauses.js';
import { nextInheritedRoles, withInheritedRoles } from '../../fleet/roles.js';
import { passesWatchFilter } from '../../fleet/shard-filter.js';
import type { JsonObject } from '../../lib/json.js';
import { firstFew } from '../../lib/text.js';
import { selectSources, type Revision } from '../../revisions/revision.js';
import { checkWindows } from '../../rollout/windows.js';
import type { Track } from '../../runtime/dependencies.js';
import { earliest, type ReconcileContext, type ReconcileResult } from '../../runtime/reconcile.js';
import { repositoryParts } from '../../sources/directory/parts.js';
import type { DirectoryState } from '../../sources/directory/status.js';
import { findStoredDirectory } from '../../sources/directory/stored.js';
import type { DependsOn } from '../../sync/gates/depends-on.js';
import type { ManagerParts } from '../context.js';
import type { ObjectClient } from '../object-client.js';
import type { DeletionGuards } from './deletion-guards.js';
import { latestTime } from './refetches.js';
import type { RolloutResult, Rollouts } from './rollouts.js';
import { buildDeletingSetStatus, buildEditedSetStatus, buildPausedSetStatus, buildSetStatus } from './status.js';

export interface SetReconcilerOptions extends ManagerParts<
  'fleet' | 'revisions' | 'directories' | 'storedCharts' | 'pool' | 'cel' | 'events' | 'clock'
> {
  sets: ObjectClient<ResourceSet>;
  dependsOn: DependsOn;
  rollouts: Rollouts;
  guards: DeletionGuards;
}

/** A set's latest revision, and what checking it has found. */
interface CheckedSources {
  revision: Revision;
  sources: ReturnType<typeof selectSources>;
  /** Why the sources cannot be read, or are not valid. */
  fault: Problem | undefined;
  invalidHealthCheck: Problem | undefined;
}

const MAX_BACKOFF_MS = 60_000;

/**
 * Checks a set's sources, advances its rollout, guards its deletions and sums up its bindings. It calls no workload
 * cluster.
 */
export class SetReconciler {
  constructor(private readonly options: SetReconcilerOptions) {}

  async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<ReconcileResult> {
    const { fleet, sets, guards } = this.options;
    const set = fleet.sets.get(name);
    if (!set) {
      await guards.forget(name);
      return {};
    }
    if (!passesWatchFilter(fleet.share, set)) return {};
    if (set.metadata.deletionTimestamp) return this.finalize(set, track);
    const pause = whyPaused({ set });
    if (pause) return this.reportPaused(set, pause, track);
    const withFinalizer = await sets.updateMetadata(set, { finalizers: finalizersWithOurs(set) });
    return this.reconcileNormal(withFinalizer, track);
  }

  private async reportPaused(set: ResourceSet, pause: string, track: Track): Promise<ReconcileResult> {
    const { sets, clock } = this.options;
    const withRoles = await this.withRoles(set, undefined, track);
    await sets.updateStatus(set, buildPausedSetStatus(withRoles, pause, stampFor(set, clock())));
    return {};
  }

  /** Lets a deleted set go once it has left its clusters. Until then, its uninstalls are guarded. */
  private async finalize(set: ResourceSet, track: Track): Promise<ReconcileResult> {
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
    await sets.updateStatus(set, buildDeletingSetStatus(current, left, stampFor(set, this.options.clock()), decision));
    await decision.commit();
    return { requeueAfter: decision.afterMs };
  }

  /** The set with its `status.inheritedRoles` brought up to date. */
  private async withRoles(set: ResourceSet, revision: string | undefined, track: Track): Promise<ResourceSet> {
    const { fleet, revisions } = this.options;
    const addons = await revisions.addonRoles(set, track);
    return withInheritedRoles(set, nextInheritedRoles(set, addons, fleet.bindingsOfSet(set.metadata), revision));
  }

  private async reconcileNormal(set: ResourceSet, track: Track): Promise<ReconcileResult> {
    const { fleet, sets, rollouts, guards, clock } = this.options;
    // Read before the revision, so that the status never shows a commit that its revision does not have yet.
    const directories = await this.readDirectories(set, track);
    const checked = await this.checkSources(set, track);
    // Read once: an approval that arrives during this reconcile must not be spent before the rollout has seen it.
    const unspent = guards.unspent(set.metadata);
    const approved = new Set(unspent.map(({ spec }) => spec.id));

    const listMembers = (): Member[] => fleet.membersOf(nameOf(set));
    const usable = checked.fault ? undefined : checked.revision;
    const rollout = await rollouts.steer(set, usable, listMembers, approved, track);
    if ('editsEndInMs' in rollout) {
      await sets.updateStatus(set, buildEditedSetStatus(set, clock()));
      return { requeueAfter: rollout.editsEndInMs };
    }
    const problem = this.firstProblem(set, checked, rollout, track);
    const revisionId = isProblem(checked.sources) ? undefined : (rollout.revision ?? checked.revision.id);

    const withRoles = await this.withRoles(set, revisionId, track);
    const members = listMembers();
    const decision = await guards.decide(withRoles, members, unspent, rollout);
    const report = {
      revision: revisionId,
      problem,
      members,
      rollout: rollout.status,
      deletions: decision.deletions,
      approvals: decision.approvals,
      directories,
      inheritedRoles: withRoles.status?.inheritedRoles,
      withdrawn: await this.readWithdrawnCharts(set, track),
      refetchAfter: latestRefetchAfter(rollout, members),
    };
    await sets.updateStatus(set, buildSetStatus(set, report, stampFor(set, clock())));
    await decision.commit();
    if (set.status?.revision !== revisionId) this.warnOfUnusedValues(set, checked);
    return {
      requeueAfter: earliest(rollout.afterMs, decision.afterMs),
      maxBackoff: problem && retryOf(problem) !== 'never' ? MAX_BACKOFF_MS : undefined,
    };
  }

  private async checkSources(set: ResourceSet, track: Track): Promise<CheckedSources> {
    const { revisions, pool, cel } = this.options;
    const revision = await revisions.read(set, track);
    const sources = selectSources(revision);
    const fault = isProblem(sources) ? sources : await pool.check(keyOf(set.metadata), sources);
    const invalidHealthCheck = await cel.check(keyOf(set.metadata), set.spec.healthChecks);
    return { revision, sources, fault, invalidHealthCheck };
  }

  /** The set's own problems, in the order in which they are reported. */
  private firstProblem(
    set: ResourceSet,
    checked: CheckedSources,
    rollout: RolloutResult,
    track: Track,
  ): Problem | undefined {
    return (
      checked.fault ??
      rollout.problem ??
      checked.invalidHealthCheck ??
      checkWindows(set.spec.rollout) ??
      this.options.dependsOn.cycleThrough(nameOf(set), track) ??
      this.unhonouredSelector(set)
    );
  }

  private warnOfUnusedValues(set: ResourceSet, { sources }: CheckedSources): void {
    if (isProblem(sources)) return;
    const describe = (values: JsonObject | undefined): string[] =>
      unusedValues(values, sources).map((path) => describeUnused(path, sources));
    const ofLayers = (set.spec.layers ?? []).flatMap(({ name, values }) =>
      describe(values).map((message) => `Layer ${name}: ${message}`),
    );
    const unused = [...describe(set.spec.values), ...ofLayers];
    if (unused.length > 0) this.options.events.record(set, warning('UnusedValues', firstFew(unused)));
  }

  private async readDirectories(set: ResourceSet, track: Track): Promise<DirectoryState[]> {
    const parts = repositoryParts(set.spec);
    if (parts.length === 0) return [];
    const stored = await this.options.directories.read(set, track);
    return parts.map((part) => ({ ...findStoredDirectory(stored, part), part }));
  }

  private async readWithdrawnCharts(set: ResourceSet, track: Track): Promise<string[]> {
    const entries = chartEntries(set);
    if (entries.length === 0) return [];
    return describeWithdrawn(entries, await this.options.storedCharts.read(set, track));
  }

  private unhonouredSelector({ metadata: { namespace }, spec }: ResourceSet): Problem | undefined {
    if (!spec.namespaceSelector || this.options.fleet.isFleetNamespace(namespace)) return undefined;
    const message = `namespaceSelector is not honoured, since ${namespace} is not a --fleet-namespace of the controller. The set serves its own namespace alone`;
    return newProblem('NotFleetNamespace', message);
  }
}

/**
 * The rollout and each binding may have found a stored copy of a source to be too old. The latest of their demands
 * counts.
 */
function latestRefetchAfter({ problem }: RolloutResult, members: Member[]): number | undefined {
  return latestTime([problem?.refetchAfter, ...members.map(({ binding }) => binding?.status?.refetchAfter)]);
}
