// The decisions about lifecycle holds, for the controller and for `outfitter holds`.
import type { Cluster } from '../api/cluster.js';
import { findCondition, type ConditionState } from '../api/conditions.js';
import { durationMs } from '../api/duration.js';
import { withV, type ControlPlaneVersions } from '../api/kubernetes-versions.js';
import { teardownTimeoutOf, wantedHoldConditions, type Teardown } from '../api/lifecycle.js';
import { Label } from '../api/names.js';
import { keyOf, type KubeObject } from '../api/object.js';
import type { SetSpec } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { count, firstFew, shorten } from '../lib/text.js';

/**
 * What a teardown's holds are on, in the order in which they are lifted. Cluster API deletes the control plane when
 * these are gone. The Machines of the control plane itself are never held.
 */
export const WORKER_KINDS = [
  { kind: 'Machine', plural: 'machines', hold: 'machine', labelSelector: `!${Label.controlPlane}` },
  { kind: 'MachineDeployment', plural: 'machinedeployments', hold: 'teardown', labelSelector: undefined },
  { kind: 'MachinePool', plural: 'machinepools', hold: 'teardown', labelSelector: undefined },
] as const;

export type WorkerKind = (typeof WORKER_KINDS)[number];

const PENDING_HOOKS = 'runtime.cluster.x-k8s.io/pending-hooks';

/** A teardown that was not watched from its start, as after an outage or a pause, still gets this long. */
const LATE_TEARDOWN_MS = 5 * 60_000;
const MAX_CAUSE = 300;

/** The `namespace/name` of the Cluster that a worker belongs to. Cluster API goes by the same label. */
export function clusterKeyOf({ metadata: { namespace, labels } }: KubeObject): string {
  return keyOf({ namespace, name: labels?.[Label.clusterName] ?? '' });
}

/**
 * Whether an upgrade has been asked for and has not started. Cluster API lists AfterClusterUpgrade from the start of an
 * upgrade to its end, and looks at no hold meanwhile, so the hold can be put back for the next one.
 */
export function isUpgradePending({ metadata, spec }: Cluster, { desired }: ControlPlaneVersions): boolean {
  const target = spec?.topology?.version;
  const hasStarted = metadata.annotations?.[PENDING_HOOKS]?.split(',').includes('AfterClusterUpgrade') ?? false;
  return target !== undefined && desired !== undefined && withV(desired) !== withV(target) && !hasStarted;
}

/** Whether the arguments of Cluster API's manager turn on the feature gate that makes it honour an upgrade hold. */
export function hasRuntimeSdk(args: readonly string[]): boolean {
  const lastValue = (gate: string): string | undefined =>
    [...args.join(' ').matchAll(new RegExp(`[=,\\s]${gate}=(\\w+)`, 'g'))].at(-1)?.[1];
  return /^(true|t|1)$/i.test(lastValue('RuntimeSDK') ?? lastValue('AllAlpha') ?? '');
}

/**
 * When a teardown's holds are lifted, whatever is left to do. `watchedSince` is when this process first saw the
 * deletion.
 */
export function teardownDeadline(teardown: Teardown, deletedAt: number, watchedSince: number): number {
  const timeoutMs = durationMs(teardownTimeoutOf(teardown));
  return Math.max(deletedAt + timeoutMs, watchedSince + Math.min(timeoutMs, LATE_TEARDOWN_MS));
}

/** A set's `Protected` condition, which sums up its bindings. Undefined if the set has no holds. */
export function protectedCondition(
  spec: SetSpec,
  members: readonly Pick<Member, 'clusterName' | 'binding'>[],
): ConditionState | undefined {
  const types = wantedHoldConditions(spec.lifecycle);
  if (types.length === 0) return undefined;
  if (members.length === 0) return { status: 'True', reason: 'NoClusters', message: 'No cluster is selected or bound' };
  const gaps = members.flatMap((member) => findGaps(member, types)).sort(worstGapFirst);
  const [worst] = gaps;
  const total = count(members.length, 'cluster');
  if (!worst) return { status: 'True', reason: 'Protected', message: `${members.length} of ${total} protected` };
  const lacking = new Set(gaps.map(({ clusterName }) => clusterName)).size;
  const causes = firstFew([...new Set(gaps.map((gap) => `${gap.clusterName}: ${shorten(gap.message, MAX_CAUSE)}`))]);
  const verdict = worst.status === 'False' ? 'not fully protected' : 'not known to be protected';
  const reason = worst.status === 'False' ? worst.reason : 'NotConfirmed';
  return { status: worst.status, reason, message: `${lacking} of ${total} ${verdict}. ${causes}` };
}

/** A hold condition of one cluster that is not True. */
type ProtectionGap = ConditionState & { clusterName: string };

const UNREPORTED: ConditionState = { status: 'Unknown', reason: 'Progressing', message: 'Not reported yet' };

function findGaps(
  { clusterName, binding }: Pick<Member, 'clusterName' | 'binding'>,
  types: readonly string[],
): ProtectionGap[] {
  return types
    .map((type) => ({ clusterName, ...(findCondition(binding?.status?.conditions, type) ?? UNREPORTED) }))
    .filter(({ status }) => status !== 'True');
}

function worstGapFirst(a: ProtectionGap, b: ProtectionGap): number {
  return rankGap(a) - rankGap(b) || a.clusterName.localeCompare(b.clusterName);
}

function rankGap({ status, reason }: ProtectionGap): number {
  if (reason === 'MissingRights') return 0;
  return status === 'False' ? 1 : 2;
}
