import { randomUUID } from 'node:crypto';
import { sameJson } from '../../api/json.js';
import { revisionName } from '../../api/names.js';
import type { DataObject } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { isSettled, type RolloutState } from '../../api/rollout-state.js';
import type { RolloutSpec, RolloutStatus } from '../../api/rollout.js';
import type { ResourceSet } from '../../api/set.js';
import type { Member } from '../../fleet/fleet-index.js';
import type { KubeClient } from '../../kube/client.js';
import { conflictIfStale } from '../../kube/conflicts.js';
import type { EventRecorder } from '../../kube/events.js';
import type { OnDemand } from '../../kube/on-demand.js';
import { advanced, concluded, nextMoment } from '../../rollout/progress.js';
import type { RevisionStore } from '../../rollout/revision-store.js';
import { rolloutStatusOf } from '../../rollout/status.js';
import { deleteRollout, readRollout, rolloutSecretOf, writeRollout } from '../../rollout/store.js';
import { collected, observing } from '../../rollout/transitions.js';
import type { Course } from '../../rollout/waves.js';
import type { Track } from '../../runtime/dependencies.js';
import { dataKey } from '../../sources/data-objects.js';
import { changesBetween, type Revision, type RevisionReader } from '../../sources/revision.js';

export interface RolloutParts {
  client: KubeClient;
  secrets: OnDemand<DataObject>;
  revisions: RevisionReader;
  store: RevisionStore;
  events: EventRecorder;
}

export interface Steered {
  status?: RolloutStatus;
  /** Why the set's revision cannot be rolled out. An earlier one may be all the same. */
  problem?: Problem;
  isPaused?: boolean;
  /** When to look again, in milliseconds. */
  afterMs?: number;
}

/** Stores each revision of a set, and moves its rollout on. It is the set loop's, and never calls a workload cluster. */
export class Rollouts {
  private readonly process = randomUUID().slice(0, 8);
  private workingSince: number | undefined;

  constructor(private readonly parts: RolloutParts) {}

  /** `live` is what the set comes to now, unless it has a fault. */
  async steer(set: ResourceSet, live: Revision | undefined, members: () => Member[], track: Track): Promise<Steered> {
    const { client, store } = this.parts;
    const { rollout } = set.spec;
    track(dataKey({ kind: 'Secret', ...rolloutSecretOf(set.metadata) }));
    if (!rollout) return this.clearAway(set, members).then(() => ({}));
    const stored = await readRollout(client, set);
    if (isProblem(stored)) return { problem: stored, isPaused: true };
    const before = stored.state;
    const problem = live && (await this.keep(set, live, live.id !== before?.observed, track));
    const isNew = live !== undefined && !problem && live.id !== before?.observed;
    const earlier = isNew && before ? await store.load(set, before.observed, track) : undefined;
    const at = this.courseOf(set, rollout, members());
    const changes = live && earlier && !isProblem(earlier) ? changesBetween(earlier, live) : [];
    const begun = isNew ? observing(before && concluded(at(before)), live.id, changes, Date.now()) : before;
    if (!begun) return { problem };
    const state = await this.collect(set, at(advanced(at(begun), this.process)));
    if (!sameJson(state, before) || !stored.secret?.metadata.ownerReferences) {
      await writeRollout(client, set, stored, state).catch(conflictIfStale);
      this.announce(set, before, state);
    }
    const next = nextMoment(at(state));
    return { status: rolloutStatusOf(at(state)), problem, isPaused: state.paused, afterMs: next && next - Date.now() };
  }

  private courseOf({ spec }: ResourceSet, rollout: RolloutSpec, members: Member[]): (state: RolloutState) => Course {
    const now = Date.now();
    const workingSince = (this.workingSince ??= now);
    return (state) => ({ state, spec: { ...spec, rollout }, members, now, workingSince });
  }

  /** A revision is stored before anything names it, and again if someone has deleted it. */
  private async keep(set: ResourceSet, live: Revision, isNew: boolean, track: Track): Promise<Problem | undefined> {
    const { secrets, revisions, store } = this.parts;
    const secret = { namespace: set.metadata.namespace, name: revisionName(set.metadata.name, live.id) };
    track(dataKey({ kind: 'Secret', ...secret }));
    if ((!isNew && secrets.versions.get(secret)) || (await store.has(set, live.id))) return undefined;
    const frozen = await revisions.withArchives(live, set.metadata.namespace, track);
    return isProblem(frozen) ? frozen : store.save(set, frozen).then(() => undefined);
  }

  /** Only what leaves the history is deleted. After a move, a revision can arrive before the state that names it. */
  private async collect(set: ResourceSet, { state, members }: Course): Promise<RolloutState> {
    if (members.every(({ pause }) => pause)) return state;
    const history = collected(state, pinsOf(members));
    for (const entry of state.history) if (!history.includes(entry)) await this.parts.store.delete(set, entry.revision);
    return { ...state, history };
  }

  private async clearAway(set: ResourceSet, members: () => Member[]): Promise<void> {
    const { client, secrets, store } = this.parts;
    if (!secrets.versions.get(rolloutSecretOf(set.metadata)) || pinsOf(members()).length > 0) return;
    const stored = await readRollout(client, set);
    if (isProblem(stored)) return;
    for (const { revision } of stored.state?.history ?? []) await store.delete(set, revision);
    await deleteRollout(client, stored);
  }

  private announce(set: ResourceSet, before: RolloutState | undefined, state: RolloutState): void {
    const say = (reason: string, message: string): void =>
      this.parts.events.record(set, { type: 'Normal', reason, message });
    if (before && before.observed !== state.observed && !isSettled(state))
      say('RolloutStarted', `Rolling out revision ${state.target}`);
    for (const wave of state.passed)
      if (!before?.passed.includes(wave)) say('WaveDone', `Wave ${wave} is done with revision ${state.target}`);
    if (before?.lastGood && before.lastGood !== state.lastGood && isSettled(state))
      say('RolloutComplete', `Revision ${state.target} is rolled out`);
  }
}

function pinsOf(members: readonly Member[]): string[] {
  return members.flatMap(({ binding }) => binding?.spec.revision ?? []);
}
