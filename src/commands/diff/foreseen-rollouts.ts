// When a change would reach each cluster. The controller's own rollout code decides that, on stores that write nothing.
import type { Binding } from '../../api/binding.js';
import { keyOf, nameOf } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { Rollouts, type RolloutResult } from '../../controllers/set/rollouts.js';
import type { Member } from '../../fleet/fleet-index.js';
import type { KubeClient } from '../../kube/client.js';
import { listNames } from '../../lib/text.js';
import { selectSources, type Revision } from '../../revisions/revision.js';
import { Assignments } from '../../rollout/assignments.js';
import type { RolloutSnapshot } from '../../rollout/cluster-phase.js';
import { RevisionStore, type StoredRevisions } from '../../rollout/revision-store.js';
import { rolloutStatesIn } from '../../rollout/store.js';
import { findWait, isApproved, isGated, isUnchanged } from '../../rollout/wave-gates.js';
import { buildWaves, type Wave } from '../../rollout/waves.js';
import { describeClosed } from '../../rollout/windows.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { DEFAULT_TIMINGS } from '../../runtime/timings.js';
import type { Workspace } from '../../workspace/workspace.js';
import type { PairDiff } from './results.js';

type ForeseenRollout = Required<Pick<RolloutResult, 'snapshot' | 'status' | 'revision'>>;

const RESUMED = 'the rollout is resumed';
const STOPPED_PHASES = ['Halted', 'Paused', 'RolledBack', 'Undone'];

/** Each set's rollout as it would stand just after the files were applied. */
export class ForeseenRollouts {
  readonly assignments: Assignments;
  private readonly bySet = new Map<string, ForeseenRollout>();
  private readonly rollouts: Rollouts;

  constructor(
    private readonly workspace: Workspace,
    client: KubeClient,
  ) {
    const {
      clock,
      parts: { revisions },
    } = workspace;
    const store = withoutWrites(new RevisionStore(client));
    const nothing = (): Promise<void> => Promise.resolve();
    this.rollouts = new Rollouts({
      states: { ...rolloutStatesIn(client), write: nothing, delete: nothing },
      store,
      revisions: { mirrors: revisions.mirrors, withArchives: (revision) => Promise.resolve(revision) },
      hasSecret: () => false,
      events: { record: () => undefined },
      timings: { ...DEFAULT_TIMINGS, editQuietMs: 0 },
      clock,
    });
    const rollouts = { positionOf: (set: ResourceSet) => this.of(set)?.snapshot.state ?? ('absent' as const) };
    this.assignments = new Assignments({ rollouts, revisions, store, clock });
  }

  /** `diffs` say what the set's clusters have, which its bindings may not, as on a management cluster that was rebuilt. */
  async foresee(set: ResourceSet, diffs: PairDiff[]): Promise<void> {
    const { fleet, parts } = this.workspace;
    const latest = await parts.revisions.read(set, UNTRACKED);
    if (!set.spec.rollout || isProblem(selectSources(latest))) return;
    const byCluster = new Map(diffs.map((diff) => [keyOf(diff.pair.cluster), diff]));
    const members = fleet.membersOf(nameOf(set)).map((member) => asReported(member, byCluster.get(member.key)));
    const result = await this.rollouts.steer(set, latest, () => members, new Set(), UNTRACKED);
    if ('editsEndInMs' in result) return;
    const { snapshot, status, revision } = result;
    if (snapshot && status && revision) this.bySet.set(keyOf(set.metadata), { snapshot, status, revision });
  }

  of({ metadata }: ResourceSet): ForeseenRollout | undefined {
    return this.bySet.get(keyOf(metadata));
  }

  /** What the cluster waits for before it gets the set's newest revision, as words that follow "after". */
  describeGate(set: ResourceSet, cluster: string): string {
    const { snapshot, status } = this.of(set) ?? {};
    if (!snapshot) return RESUMED;
    const { state } = snapshot;
    const waves = buildWaves(snapshot);
    const wave = waves.find(({ members }) => members.some(({ key }) => key === cluster));
    if (!wave) return 'its pin is removed';
    if (STOPPED_PHASES.includes(status?.phase ?? ''))
      return wave.isManual && !isApproved(state, wave) ? `${RESUMED}, and the wave ${wave.name} is approved` : RESUMED;
    const earlier = waves
      .slice(0, waves.indexOf(wave))
      .filter((other) => isGated(state) && !state.passed.includes(other.name) && takesTime(snapshot, other))
      .map(({ name }) => name);
    const { closed } = findWait(snapshot, wave) ?? {};
    const gates = [
      earlier.length > 0 &&
        (earlier.length > 1 ? `the waves ${listNames(earlier)} have passed` : `the wave ${earlier[0]} has passed`),
      wave.isManual && isGated(state) && !isApproved(state, wave) && `the wave ${wave.name} is approved`,
      closed && `waiting for ${describeClosed(closed)}`,
    ];
    return gates.filter(Boolean).join(', and ') || `its turn in the wave ${wave.name} has come`;
  }

  /** The waves that the set's newest revision goes by. Undefined if it needs none. */
  describeWaves(set: ResourceSet): string | undefined {
    const { snapshot } = this.of(set) ?? {};
    if (!snapshot || !isGated(snapshot.state)) return undefined;
    const describe = (wave: Wave): string =>
      `${wave.name} (${isUnchanged(snapshot, wave) ? 'no change' : wave.members.length})`;
    return buildWaves(snapshot).map(describe).join(', ');
  }
}

function takesTime(snapshot: RolloutSnapshot, wave: Wave): boolean {
  return wave.members.length > 0 ? !isUnchanged(snapshot, wave) : wave.needsClusters;
}

/** The member with the status that its binding would report first, if it has none. */
function asReported(member: Member, diff: PairDiff | undefined): Member {
  if (!diff || member.binding?.status?.appliedRevision) return member;
  const { revision, position } = diff.inventory?.released ? {} : (diff.inventory ?? {});
  const status = { ...member.binding?.status, appliedRevision: revision, position, replaces: diff.replaces };
  return { ...member, binding: { metadata: {}, spec: {}, ...member.binding, status } as Binding };
}

function withoutWrites(stored: StoredRevisions): StoredRevisions {
  const saved = new Map<string, Revision>();
  const keyFor = ({ metadata }: ResourceSet, id: string): string => `${keyOf(metadata)} ${id}`;
  return {
    load: async (set, id, track) => saved.get(keyFor(set, id)) ?? stored.load(set, id, track),
    has: async (set, id) => saved.has(keyFor(set, id)) || stored.has(set, id),
    save: (set, revision) => Promise.resolve(void saved.set(keyFor(set, revision.id), revision)),
    delete: () => Promise.resolve(),
  };
}
