// The state of one set on one cluster. `status`, the web view and the notifiers all take it from here.
import type { Binding, ResourceStatus } from '../api/binding.js';
import { findCondition } from '../api/conditions.js';
import type { Condition } from '../api/fields.js';
import { findHoldConditions } from '../api/lifecycle.js';
import { isFailure } from '../api/reasons.js';
import { sameEntry, type ResourceRef, type ResourceSet } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { findMemberObstacle, withAttendance } from '../fleet/member-state.js';
import { whyPaused } from '../fleet/pauses.js';

export type InstallationState = 'ready' | 'waiting' | 'failed' | 'paused';

export type ReportedCause = Pick<Condition, 'reason' | 'message'>;

/** One set on one cluster. */
export interface Installation {
  cluster: string;
  set: string;
  state: InstallationState;
  reason: string;
  message: string;
  revision?: string;
  pinned?: boolean;
  /** The layers and the value files that the cluster has. */
  layers?: string[];
  valueFiles?: string[];
  drift?: string;
  /** The conditions of the set's lifecycle holds on this cluster, if it has any. */
  holds?: Pick<Condition, 'type' | 'status' | 'reason' | 'message'>[];
  /** `chart` is the chart's name, if it is not the entry's. */
  resources: (ResourceStatus & { chart?: string })[];
}

type UnnamedInstallation = Omit<Installation, 'cluster' | 'set'>;

/** What decides the state of one set on one cluster. */
interface InstallationFacts {
  binding: Binding | undefined;
  /** Why the set is paused on the cluster, if it is. */
  pause: string | undefined;
  /** Why the set is not ready on the cluster, if it is not. */
  notReady: ReportedCause | undefined;
}

export const NOT_OBSERVED = { reason: 'Progressing', message: 'The controller has not reported on its latest change' };

export function describeMember(set: ResourceSet, member: Member): UnnamedInstallation {
  const facts = {
    binding: member.binding,
    pause: member.pause ?? whyPaused({ set }),
    notReady: member.retained ?? findMemberObstacle(member, set, targetRevision(set)),
  };
  return describeInstallation(facts, set.spec.resources);
}

/** For a set that the user may not read. `unattended` says why no controller keeps the binding's status up, if none does. */
export function describeBinding(binding: Binding, unattended: string | undefined): UnnamedInstallation {
  const facts = factsFromBinding(binding);
  return describeInstallation({ ...facts, notReady: withAttendance(facts.notReady, unattended) }, []);
}

/** Until the controller has observed the set's generation, the revision in its status is out of date. */
function targetRevision({ metadata, status }: ResourceSet): string | undefined {
  if (status?.observedGeneration !== metadata.generation) return undefined;
  return status?.rollout?.revision ?? status?.revision;
}

/** The revision of a set that cannot be read is unknown, so its bindings' own conditions decide. */
function factsFromBinding(binding: Binding): InstallationFacts {
  const { conditions, observedGeneration } = binding.status ?? {};
  const paused = findCondition(conditions, 'Paused');
  const pause = paused?.status === 'True' ? paused.message : undefined;
  const ready = findCondition(conditions, 'Ready');
  if (!ready || observedGeneration !== binding.metadata.generation) return { binding, pause, notReady: NOT_OBSERVED };
  return { binding, pause, notReady: ready.status === 'True' ? undefined : ready };
}

function describeInstallation(facts: InstallationFacts, entries: readonly ResourceRef[]): UnnamedInstallation {
  const { spec, status: reported } = facts.binding ?? {};
  const drifted = findCondition(reported?.conditions, 'Drifted');
  const holds = findHoldConditions(reported?.conditions).map(({ type, status, reason, message }) => ({
    type,
    status,
    reason,
    message,
  }));
  return {
    ...decideState(facts),
    revision: reported?.appliedRevision,
    pinned: spec?.revision ? true : undefined,
    ...reported?.selection,
    drift: drifted?.status === 'True' ? drifted.message : undefined,
    holds: holds.length > 0 ? holds : undefined,
    resources: (reported?.resources ?? []).map((resource) => {
      const chart = entries.find((entry) => sameEntry(entry, resource))?.chart?.name;
      return chart && chart !== resource.name ? { ...resource, chart } : resource;
    }),
  };
}

function decideState({ binding, pause, notReady }: InstallationFacts): { state: InstallationState } & ReportedCause {
  if (pause) return { state: 'paused', reason: 'Paused', message: pause };
  const { conditions, heldPrune } = binding?.status ?? {};
  const waitingPrune = heldPrune && findCondition(conditions, 'Pruned');
  const obstacle = notReady ?? waitingPrune;
  if (obstacle) {
    const { reason, message } = obstacle;
    return { state: isFailure(reason) ? 'failed' : 'waiting', reason, message };
  }
  const { reason, message } = findCondition(conditions, 'Ready') ?? { reason: '', message: '' };
  return { state: 'ready', reason, message };
}

/** A set that has failed on a cluster is not well again while it only tries anew. It is once it merely waits for its wave. */
export function mayStillFail({ state, reason }: Pick<Installation, 'state' | 'reason'>): boolean {
  return state !== 'ready' && !['WaitingForRollout', 'WaitingForWindow', 'WaitingForApproval'].includes(reason);
}
