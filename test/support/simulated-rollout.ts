import { decideRevisionOrder } from '../../src/rollout/desired-revision.js';
import { advanceRollout, closeAttempt } from '../../src/rollout/progress.js';
import { buildRolloutStatus } from '../../src/rollout/status.js';
import { startRollout } from '../../src/rollout/transitions.js';

export const [A, B, C] = ['a', 'b', 'c'].map((letter) => letter.repeat(10));
export const SOAK_MS = 60_000;
export const waveOf = (name) => ({ name, clusterSelector: { matchLabels: { tier: name } }, soak: '1m' });

/** The rollout's pure part, over bindings that report when they are told to. */
export class SimulatedRollout {
  now = 1_000_000;
  process = 'first';
  activeSince = 0;
  defaultSoakMs = 0;
  state: any = startRollout(undefined, A, [], this.now);
  members: any[];
  spec: any;

  constructor(tiers, rollout = {}) {
    this.spec = { rollout: { waves: [waveOf('canary'), waveOf('staging')], ...rollout } };
    this.members = tiers.map((tier, index) => ({
      key: `n/c${index}`,
      clusterName: `c${index}`,
      labels: { tier },
      binding: { metadata: {}, spec: {} },
    }));
    for (const member of this.members) this.report(member);
    this.step();
  }

  step(ms = 0) {
    this.now += ms;
    this.state = advanceRollout(this, this.process);
    return buildRolloutStatus(this);
  }

  publish(revision) {
    this.state = startRollout(closeAttempt(this), revision, [], this.now);
    return this.step();
  }

  order(member) {
    return decideRevisionOrder(this.state, member.key, { revision: member.has } as any);
  }

  report(member, reason = 'Applied') {
    const { revision, turn } = this.order(member);
    member.has = revision;
    const conditions = [{ type: 'Ready', status: reason === 'Applied' ? 'True' : 'False', reason, message: reason }];
    member.binding.status = { appliedRevision: revision, conditions, rollout: turn ?? member.binding.status?.rollout };
  }

  /** Every cluster reports, and the time of a soak passes. */
  round(reasonOf: any = () => undefined) {
    for (const member of this.members) this.report(member, reasonOf(member));
    this.step();
    return this.step(SOAK_MS);
  }

  /** The first cluster is healthy for some seconds, and then `Progressing` for some. */
  relapse(healthy, progressing) {
    this.report(this.members[0]);
    this.step();
    this.step(healthy * 1000);
    this.report(this.members[0], 'Progressing');
    this.step();
    this.step(progressing * 1000);
    return this.step(3000);
  }

  get admitted() {
    return Object.keys(this.state.turns);
  }
}
