import { randomUUID } from 'node:crypto';
import { normal, warning } from '../../api/conditions.js';
import type { PendingApproval } from '../../api/deletion-guard.js';
import { revisionName } from '../../api/names.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { isFullyPromoted, type RolloutState } from '../../api/rollout-state.js';
import type { RolloutStatus } from '../../api/rollout.js';
import type { ResourceSet } from '../../api/set.js';
import { checkNotOlder, nextMarks, type OldCopy } from '../../api/source-marks.js';
import type { Member } from '../../fleet/fleet-index.js';
import { conflictIfStale } from '../../kube/conflicts.js';
import { sameJson } from '../../lib/json.js';
import { namesOf } from '../../lib/text.js';
import { changesBetween, offeredVersions, type Revision } from '../../revisions/revision.js';
import type { RolloutSnapshot } from '../../rollout/cluster-phase.js';
import { idInRollout } from '../../rollout/desired-revision.js';
import { advanceRollout, closeAttempt, nextDeadline } from '../../rollout/progress.js';
import { isAhead, rebuildRollout } from '../../rollout/rebuild.js';
import { rolloutStatusOf } from '../../rollout/status.js';
import { deleteRollout, readRollout, rolloutSecretOf, writeRollout } from '../../rollout/store.js';
import { startRollout, trimHistory } from '../../rollout/transitions.js';
import { approveWaves, pendingWaves } from '../../rollout/wave-gates.js';
import type { Track } from '../../runtime/dependencies.js';
import { dataKey } from '../../sources/data/data-objects.js';
import type { Needs } from '../context.js';

export interface RolloutResult {
  status?: RolloutStatus;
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

/** The part of the set reconciler that stores revisions and advances rollouts. It never calls a workload cluster. */
export class Rollouts {
  private readonly processId = randomUUID().slice(0, 8);
  private activeSince: number | undefined;

  constructor(private readonly options: Needs<'client' | 'secrets' | 'revisions' | 'store' | 'events' | 'clock'>) {}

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
  ): Promise<RolloutResult> {
    const { client, store, clock } = this.options;
    const { rollout } = set.spec;
    track(dataKey({ kind: 'Secret', ...rolloutSecretOf(set.metadata) }));
    if (!rollout) return this.deleteStored(set, members).then(() => ({}));
    const stored = await readRollout(client, set);
    if (isProblem(stored)) return { problem: stored, isPaused: true };
    const before = stored.state;
    const known = before && (await this.caughtUp(set, before, members()));
    const latest = read && { ...read, id: idInRollout(known, read) };
    const problem =
      latest &&
      (checkNotOlder(latest.marks ?? [], known?.sources) ??
        (await this.ensureStored(set, latest, latest.id !== known?.observed, track)));
    const isNew = latest !== undefined && !problem && latest.id !== known?.observed;
    const previous = isNew && known ? await store.load(set, known.observed, track) : undefined;
    const changes = latest && previous && !isProblem(previous) ? changesBetween(previous, latest) : [];

    const now = clock();
    const inputs = { spec: { ...set.spec, rollout }, members: members(), now, activeSince: (this.activeSince ??= now) };
    const at = (state: RolloutState): RolloutSnapshot => ({ ...inputs, state });
    const started = isNew
      ? startRollout(known && closeAttempt(at(known)), latest.id, changes, now, latest.digest)
      : known;
    if (!started) return { problem };
    const sources = latest && !problem ? nextMarks(latest.marks ?? [], started.sources, now) : started.sources;
    // A state that starts anew catches up before it is stored, so that no cluster gets an order from it first.
    const current = await this.caughtUp(set, { ...started, sources }, inputs.members);
    const { state: withApprovals, used } = approveWaves(at(current), approved);
    const state = await this.deleteOldRevisions(set, at(advanceRollout(at(withApprovals), this.processId)));
    if (!sameJson(state, before) || !stored.secret?.metadata.ownerReferences) {
      await writeRollout(client, set, stored, state).catch(conflictIfStale);
      this.recordEvents(set, before, state);
    }
    const next = nextDeadline(at(state));
    const status = rolloutStatusOf(at(state));
    const target = status.phase === 'WaitingForApproval' ? await store.load(set, state.target, track) : undefined;
    const pending = pendingWaves(at(state), target && !isProblem(target) ? offeredVersions(target) : []);
    const afterMs = next && next - clock();
    return { status, pending, used, problem, revision: latest?.id, isPaused: state.paused, afterMs };
  }

  /** The state, rebuilt if any cluster has reported a later one. */
  private async caughtUp(set: ResourceSet, state: RolloutState, members: readonly Member[]): Promise<RolloutState> {
    const { store, events, clock } = this.options;
    const ahead = members
      .flatMap(({ binding }) => binding?.status?.position ?? [])
      .filter((position) => isAhead(position, state));
    if (ahead.length === 0) return state;
    const stored = new Set<string>();
    for (const id of new Set([state, ...ahead].flatMap(({ lastGood }) => lastGood ?? [])))
      if (await store.has(set, id)) stored.add(id);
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
    const { secrets, revisions, store } = this.options;
    const secret = { namespace: set.metadata.namespace, name: revisionName(set.metadata.name, latest.id) };
    track(dataKey({ kind: 'Secret', ...secret }));
    if ((!isNew && secrets.versions.get(secret)) || (await store.has(set, latest.id))) return undefined;
    const complete = await revisions.withArchives(latest, set.metadata, track);
    return isProblem(complete) ? complete : store.save(set, complete).then(() => undefined);
  }

  /** Deletes only the revisions that leave the history: in `clusterctl move`, a revision can arrive before the state. */
  private async deleteOldRevisions(set: ResourceSet, { state, members }: RolloutSnapshot): Promise<RolloutState> {
    if (members.every(({ pause }) => pause)) return state;
    const { store } = this.options;
    const history = trimHistory(state, pinnedRevisions(members));
    for (const entry of state.history) if (!history.includes(entry)) await store.delete(set, entry.revision);
    return { ...state, history };
  }

  /** Deletes the state and the revisions of a set that has no `spec.rollout`, unless a binding is pinned. */
  private async deleteStored(set: ResourceSet, members: () => Member[]): Promise<void> {
    const { client, secrets, store } = this.options;
    if (!secrets.versions.get(rolloutSecretOf(set.metadata)) || pinnedRevisions(members()).length > 0) return;
    const stored = await readRollout(client, set);
    if (isProblem(stored)) return;
    for (const { revision } of stored.state?.history ?? []) await store.delete(set, revision);
    await deleteRollout(client, stored);
  }

  private recordEvents(set: ResourceSet, before: RolloutState | undefined, state: RolloutState): void {
    const record = (reason: string, message: string): void => this.options.events.record(set, normal(reason, message));
    const { changes = [] } = state.history.find(({ revision }) => revision === state.target) ?? {};
    const what = changes.length > 0 ? `. Changed: ${namesOf(changes)}` : '';
    if (before && before.observed !== state.observed && !isFullyPromoted(state))
      record('RolloutStarted', `Rolling out revision ${state.target}${what}`);
    for (const wave of state.passed)
      if (!before?.passed.includes(wave)) record('WaveDone', `Wave ${wave} is done with revision ${state.target}`);
    if (before?.lastGood && before.lastGood !== state.lastGood && isFullyPromoted(state))
      record('RolloutComplete', `Revision ${state.target} is rolled out`);
  }
}

function pinnedRevisions(members: readonly Member[]): string[] {
  return members.flatMap(({ binding }) => binding?.spec.revision ?? []);
}
