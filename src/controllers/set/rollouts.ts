import { randomUUID } from 'node:crypto';
import type { PendingApproval } from '../../api/approvals.js';
import { warning } from '../../api/conditions.js';
import { revisionName } from '../../api/names.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import type { RolloutState } from '../../api/rollout-state.js';
import type { RolloutStatus } from '../../api/rollout.js';
import type { ResourceSet } from '../../api/set.js';
import { checkNotOlder, type OldCopy } from '../../api/source-marks.js';
import type { Member } from '../../fleet/fleet-index.js';
import { conflictIfStale } from '../../kube/conflicts.js';
import type { EventRecorder } from '../../kube/events.js';
import { sameJson } from '../../lib/json.js';
import { changesBetween } from '../../revisions/changes.js';
import type { RevisionReader } from '../../revisions/reader.js';
import type { Revision } from '../../revisions/revision.js';
import type { RolloutSnapshot } from '../../rollout/cluster-phase.js';
import { idInRollout } from '../../rollout/desired-revision.js';
import { EditBursts } from '../../rollout/edit-bursts.js';
import {
  baseOfChanges,
  withLatestRevision,
  type LatestRevision,
  type RolloutInputs,
} from '../../rollout/latest-revision.js';
import { advanceRollout, nextDeadline } from '../../rollout/progress.js';
import { isAheadOfState, rebuildRollout } from '../../rollout/rebuild.js';
import { withWayOut } from '../../rollout/remedies.js';
import type { StoredRevisions } from '../../rollout/revision-store.js';
import { buildRolloutStatus, rolloutEvents } from '../../rollout/status.js';
import { rolloutSecretOf, type RolloutStates } from '../../rollout/store.js';
import { pinnedRevisions, trimHistory } from '../../rollout/transitions.js';
import { findUnchanged } from '../../rollout/unchanged.js';
import { recordMirrors } from '../../rollout/unrecorded-mirrors.js';
import { listRevisionsInUse, listWaveChanges } from '../../rollout/wave-changes.js';
import { approveWaves, pendingWaves } from '../../rollout/wave-gates.js';
import type { Track } from '../../runtime/dependencies.js';
import { dataKey } from '../../sources/data/data-objects.js';
import type { ManagerParts } from '../context.js';

export interface RolloutResult {
  status?: RolloutStatus;
  /** What the status was made from. */
  snapshot?: RolloutSnapshot;
  /** Why the set's latest revision cannot be rolled out. The rollout of an earlier one may still go on. */
  problem?: OldCopy;
  /** The id that the rollout has for the set's latest revision. */
  revision?: string;
  isPaused?: boolean;
  /** The waves that wait for an approval, and those whose approvals have been used. */
  pending?: PendingApproval[];
  used?: PendingApproval[];
  /** When to requeue the set, in milliseconds from now. */
  afterMs?: number;
}

/** `diff` gives stores that write nothing, and so sees what the controller would decide. */
export interface RolloutsOptions extends ManagerParts<'timings' | 'clock'> {
  states: RolloutStates;
  store: StoredRevisions;
  revisions: Pick<RevisionReader, 'mirrors' | 'withArchives'>;
  /** Whether the watch shows a Secret of this name. */
  hasSecret: (name: NamespacedName) => boolean;
  events: Pick<EventRecorder, 'record'>;
}

/** The part of the set reconciler that stores revisions and advances rollouts. It never calls a workload cluster. */
export class Rollouts {
  private readonly processId = randomUUID().slice(0, 8);
  private readonly bursts: EditBursts;
  private activeSince: number | undefined;

  constructor(private readonly options: RolloutsOptions) {
    this.bursts = new EditBursts(options.timings.editQuietMs);
  }

  /**
   * `read` is the revision of the set's current spec and sources, or undefined if those have a problem.
   * `approved` has the ids of the set's unused AddonApprovals.
   */
  async steer(
    set: ResourceSet,
    read: Revision | undefined,
    members: () => Member[],
    approved: ReadonlySet<string>,
    track: Track,
  ): Promise<RolloutResult | { editsEndInMs: number }> {
    const { states, store, revisions, timings, clock } = this.options;
    const { rollout } = set.spec;
    track(dataKey({ kind: 'Secret', ...rolloutSecretOf(set.metadata) }));
    if (!rollout) {
      await this.deleteStored(set, members);
      return {};
    }
    const stored = await states.read(set);
    if (isProblem(stored)) return { problem: stored, isPaused: true };
    const migrated = stored.state && (await recordMirrors(store, set, stored.state, revisions.mirrors));
    const editsEndInMs = this.untilEditsEnd(set, read, migrated);
    if (editsEndInMs > 0) return { editsEndInMs };
    const known = migrated && (await this.caughtUp(set, migrated, members()));
    const latest = await this.admitLatest(set, read, known, track);
    const problem = latest.state === 'Refused' ? latest.problem : undefined;

    const now = clock();
    this.activeSince ??= now;
    const inputs = {
      spec: { ...set.spec, rollout },
      members: members(),
      now,
      activeSince: this.activeSince,
      defaultSoakMs: timings.defaultSoakMs,
    };
    const started = withLatestRevision(known, latest, inputs);
    if (!started) return { problem };
    const { snapshot, used } = await this.advance(set, started, inputs, approved, track);
    const { state } = snapshot;
    if (!sameJson(state, stored.state) || !stored.secret?.metadata.ownerReferences) {
      await states.write(set, stored, state).catch(conflictIfStale);
      for (const event of rolloutEvents(stored.state, state)) this.options.events.record(set, event);
    }
    const revision = latest.state === 'Unreadable' ? undefined : latest.revision.id;
    return { ...(await this.summarize(set, snapshot, track)), used, problem, revision };
  }

  /** The rollout stands still meanwhile, since its waves may have been edited together with what they are to carry. */
  private untilEditsEnd(set: ResourceSet, read: Revision | undefined, known: RolloutState | undefined): number {
    const key = keyOf(set.metadata);
    if (read && known && idInRollout(known, read) !== known.observed)
      return this.bursts.remainingMs(key, read.id, this.options.clock());
    this.bursts.forget(key);
    return 0;
  }

  /** Checks and stores the set's latest revision, under the id that the rollout has for it. */
  private async admitLatest(
    set: ResourceSet,
    read: Revision | undefined,
    known: RolloutState | undefined,
    track: Track,
  ): Promise<LatestRevision> {
    if (!read) return { state: 'Unreadable' };
    // A set that has just been given a rollout goes on with the id that its clusters have.
    const isFirst = !known && !set.status?.rollout && set.status?.revision === read.idWithoutMirrors;
    const revision = { ...read, id: (isFirst && read.idWithoutMirrors) || idInRollout(known, read) };
    const isNew = revision.id !== known?.observed;
    const problem =
      checkNotOlder(revision.marks ?? [], known?.sources) ?? (await this.ensureStored(set, revision, isNew, track));
    if (problem) return { state: 'Refused', revision, problem };
    if (!isNew) return { state: 'Observed', revision };
    const base = known && (await this.tryToLoad(set, baseOfChanges(known, revision.id), track));
    return { state: 'New', revision, base: base?.id, changes: base ? changesBetween(base, revision) : [] };
  }

  /** Uses the approvals, gives out turns, and deletes the revisions that are no longer needed. */
  private async advance(
    set: ResourceSet,
    started: RolloutState,
    inputs: RolloutInputs,
    approved: ReadonlySet<string>,
    track: Track,
  ): Promise<{ snapshot: RolloutSnapshot; used: RolloutResult['used'] }> {
    // A state that starts anew catches up before it is stored, so that no cluster gets an order from it first.
    const current = await this.caughtUp(set, started, inputs.members);
    const { state: withApprovals, used } = approveWaves({ ...inputs, state: current }, approved);
    const asShown = used.map((approval) => set.status?.approvals?.find(({ id }) => id === approval.id) ?? approval);
    const unchanged = await findUnchanged(withApprovals, inputs.members, (id) => this.tryToLoad(set, id, track));
    const advanced = advanceRollout({ ...inputs, unchanged, state: withApprovals }, this.processId);
    const state = await this.deleteOldRevisions(set, advanced, inputs.members);
    return { snapshot: { ...inputs, unchanged, state }, used: asShown };
  }

  private async tryToLoad(set: ResourceSet, id: string, track: Track): Promise<Revision | undefined> {
    const revision = await this.options.store.load(set, id, track);
    return isProblem(revision) ? undefined : revision;
  }

  private async summarize(set: ResourceSet, snapshot: RolloutSnapshot, track: Track): Promise<RolloutResult> {
    const { clock } = this.options;
    const { state } = snapshot;
    const deadline = nextDeadline(snapshot);
    const status = withWayOut(buildRolloutStatus(snapshot), set.metadata);
    const revisions = new Map<string, Revision | undefined>();
    if (status.phase === 'WaitingForApproval')
      for (const id of listRevisionsInUse(snapshot)) revisions.set(id, await this.tryToLoad(set, id, track));
    const pending = pendingWaves(snapshot, (members) => listWaveChanges(snapshot, members, revisions));
    return { status, snapshot, pending, isPaused: state.paused, afterMs: deadline && deadline - clock() };
  }

  /** The state, rebuilt if any cluster has reported a later one. */
  private async caughtUp(set: ResourceSet, state: RolloutState, members: readonly Member[]): Promise<RolloutState> {
    const { store, events, clock } = this.options;
    const ahead = members
      .map(({ binding }) => binding?.status?.position)
      .filter((position) => position !== undefined)
      .filter((position) => isAheadOfState(position, state));
    if (ahead.length === 0) return state;
    const goodIds = [state, ...ahead].map(({ lastGood }) => lastGood).filter((id) => id !== undefined);
    const stored = new Set<string>();
    for (const id of new Set(goodIds)) if (await store.has(set, id)) stored.add(id);
    const message = "The rollout's stored state was lost or old, and has been rebuilt from what the clusters run";
    events.record(set, warning('RolloutRebuilt', message));
    return rebuildRollout(state, ahead, stored, clock());
  }

  /** Stores a revision before the state refers to it, and again if someone has deleted its Secret. */
  private async ensureStored(
    set: ResourceSet,
    latest: Revision,
    isNew: boolean,
    track: Track,
  ): Promise<Problem | undefined> {
    const { hasSecret, revisions, store } = this.options;
    const secret = { namespace: set.metadata.namespace, name: revisionName(set.metadata.name, latest.id) };
    track(dataKey({ kind: 'Secret', ...secret }));
    if (!isNew && hasSecret(secret)) return undefined;
    if (await store.has(set, latest.id)) return undefined;
    const complete = await revisions.withArchives(latest, set.metadata, track);
    if (isProblem(complete)) return complete;
    await store.save(set, complete);
    return undefined;
  }

  /**
   * Deletes only the revisions that leave the history: in `clusterctl move`, a revision can arrive before the state.
   */
  private async deleteOldRevisions(
    set: ResourceSet,
    state: RolloutState,
    members: readonly Member[],
  ): Promise<RolloutState> {
    if (members.every(({ pause }) => pause)) return state;
    const { store } = this.options;
    const history = trimHistory(state, pinnedRevisions(members));
    for (const entry of state.history) if (!history.includes(entry)) await store.delete(set, entry.revision);
    return { ...state, history };
  }

  /** Deletes the state and the revisions of a set that has no `spec.rollout`, unless a binding is pinned. */
  private async deleteStored(set: ResourceSet, members: () => Member[]): Promise<void> {
    const { states, hasSecret, store } = this.options;
    if (!hasSecret(rolloutSecretOf(set.metadata)) || pinnedRevisions(members()).length > 0) return;
    const stored = await states.read(set);
    if (isProblem(stored)) return;
    for (const { revision } of stored.state?.history ?? []) await store.delete(set, revision);
    await states.delete(stored);
  }
}
