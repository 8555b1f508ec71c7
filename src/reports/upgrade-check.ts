import type { Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import { droppedBy } from '../api/dropped-apis.js';
import { upgradeSteps, versionsOfControlPlane, withV } from '../api/kubernetes-versions.js';
import { describeObject, groupKindOf, relativeName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry, sameEntry } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import type { BoundSet } from '../fleet/fleet-index.js';
import { pauseOf } from '../fleet/pauses.js';
import type { KubeClient } from '../kube/client.js';
import { valueAt } from '../lib/json.js';
import { count, firstFew, namesOf } from '../lib/text.js';
import { describeKept, versionGaps } from '../lifecycle/version-gaps.js';
import type { Rendered, RenderedObject } from '../manifests/job.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import { clusterProblemOf } from '../sync/open.js';
import { connectReadOnly, liveCluster } from '../workspace/connect.js';
import type { Workspace } from '../workspace/workspace.js';
import { asUpgraded } from './as-upgraded.js';

/** Something that an upgrade would change in one set, or that stands in its way. */
export interface UpgradeFinding {
  /** Absent if it is about the cluster as a whole. */
  set?: string;
  reason: string;
  message: string;
}

export interface UpgradeCheck {
  namespace: string;
  name: string;
  /** Absent if the cluster has no set, or cannot be reached. */
  from?: string;
  fit: boolean;
  problems: UpgradeFinding[];
  changes: UpgradeFinding[];
  /** What the user should know, though it does not make the cluster unfit. */
  warnings: UpgradeFinding[];
}

type Findings = Partial<Pick<UpgradeCheck, 'problems' | 'changes' | 'warnings'>>;

/** Renders each of the cluster's sets as at every step of an upgrade to `target`. It writes nothing. */
export async function checkUpgrade(
  workspace: Workspace,
  client: KubeClient,
  cluster: Cluster,
  target: string,
): Promise<UpgradeCheck> {
  const { namespace, name } = cluster.metadata;
  const result = (all: Findings[], from?: string): UpgradeCheck => {
    const [problems = [], changes = [], warnings = []] = (['problems', 'changes', 'warnings'] as const).map((key) =>
      all.flatMap((one) => one[key] ?? []),
    );
    return { namespace, name, from, fit: problems.length === 0, problems, changes, warnings };
  };
  const unknown = ({ reason, message }: Problem): UpgradeCheck => result([{ problems: [{ reason, message }] }]);
  const sets = workspace.fleet.setsOn(cluster);
  if (sets.length === 0) return result([]);
  const connection = await connectReadOnly(client, cluster);
  if (isProblem(connection)) return unknown(connection);
  try {
    const controlPlane = await workspace.parts.providers.read(cluster, 'controlPlane', UNTRACKED);
    const from = withV(versionsOfControlPlane(valueAt(controlPlane, 'object')).running ?? connection.version);
    const steps = upgradeSteps(from, target);
    if (steps.length === 0)
      return result([{ warnings: [{ reason: 'NoUpgrade', message: `It runs ${from} already` }] }], from);
    const subject = { workspace, client, cluster, connection, steps };
    return result(await Promise.all(sets.map((one) => checkSet(subject, one))), from);
  } catch (error) {
    return unknown(clusterProblemOf(error, connection));
  } finally {
    connection.close();
  }
}

interface Subject {
  workspace: Workspace;
  client: KubeClient;
  cluster: Cluster;
  connection: Connection;
  steps: string[];
}

async function checkSet(subject: Subject, { pair, set, binding }: BoundSet): Promise<Findings> {
  const { workspace, client, cluster, connection, steps } = subject;
  const finding = (reason: string, message: string): UpgradeFinding[] => [
    { set: relativeName(pair.set, pair.cluster.namespace), reason, message },
  ];
  const ready = findCondition(binding?.status?.conditions, 'Ready');
  const awaitsWave = ready?.reason === 'WaitingForRollout';
  const isStopped =
    awaitsWave &&
    !['Progressing', 'Soaking', 'WaitingForApproval', 'WaitingForWindow'].includes(set.status?.rollout?.phase ?? '');
  const pin = binding?.spec.revision ?? (isStopped ? binding?.status?.appliedRevision : undefined);
  const newest = await workspace.parts.revisions.read(set, UNTRACKED);
  const frozen = pin && pin !== newest.id ? await new RevisionStore(client).load(set, pin, UNTRACKED) : newest;
  if (isProblem(frozen)) return { problems: finding(frozen.reason, frozen.message) };
  const gaps = await versionGaps(workspace.parts.charts, frozen, steps, binding?.status?.resources);
  const kept = frozen === newest ? '' : `, ${describeKept(frozen.id, binding)}`;
  if (gaps.length > 0) return { problems: gaps.flatMap((gap) => finding('NoMatchingVersion', gap + kept)) };

  const renders: Rendered[] = [];
  for (const step of [undefined, ...steps]) {
    const seen = step ? asUpgraded(connection, step) : connection;
    const live = await liveCluster(seen, pair);
    const context = { track: UNTRACKED, superseded: () => false, asUpgraded: step !== undefined };
    const request = { ...context, set, cluster, binding, frozen, live, inventory: live?.store.inventory };
    const { result } = await workspace.renderer.render({ ...request, connection: seen });
    if (!result) throw new Error('a render was dropped');
    if (isProblem(result))
      return {
        problems: finding(result.reason, `${step ? `On ${step}` : 'Even before the upgrade'}: ${result.message}`),
      };
    const dropped = step ? droppedApisIn(result.objects, step) : [];
    if (dropped.length > 0) return { problems: finding('DroppedAPI', firstFew(dropped, 10)) };
    renders.push(result);
  }
  const pause = pauseOf({ set, binding });
  const obstacle = pause ?? (binding && ready?.status !== 'True' ? (ready?.message ?? 'Not applied yet') : undefined);
  return {
    changes: changesIn(renders).flatMap((message) => finding('Changes', message)),
    // As for the hold itself, a cluster that a stopped rollout has left behind is ready.
    [set.spec.lifecycle?.holdUpgrade && (pause ?? !isStopped) ? 'problems' : 'warnings']: obstacle
      ? finding('NotReady', obstacle)
      : [],
  };
}

function droppedApisIn(objects: readonly RenderedObject[], step: string): string[] {
  return objects.flatMap((object) => {
    const version = droppedBy(`${object.apiVersion}/${object.kind}`, step);
    return version ? `${describeObject(object)} uses ${object.apiVersion}, which Kubernetes ${version} drops` : [];
  });
}

/** Each add-on's way through the versions, and the objects that differ at the end. */
function changesIn(renders: Rendered[]): string[] {
  const [first, last] = [renders[0], renders.at(-1)];
  if (!first || !last) return [];
  const versions = first.entries.flatMap((entry) => {
    const way = new Set(renders.map(({ entries }) => entries.find((one) => sameEntry(one, entry))?.version));
    return way.size > 1 ? `${describeEntry(entry)} goes from ${[...way].join(' to ')}` : [];
  });
  const byKey = ({ objects }: Rendered): Map<string, RenderedObject> =>
    new Map(objects.map((object) => [`${groupKindOf(object)} ${object.namespace} ${object.name}`, object]));
  const [before, after] = [byKey(first), byKey(last)];
  const objects = Object.entries({
    added: [...after].filter(([key]) => !before.has(key)),
    changed: [...after].filter(([key, { hash }]) => before.has(key) && before.get(key)?.hash !== hash),
    dropped: [...before].filter(([key]) => !after.has(key)),
  }).flatMap(([verb, found]) =>
    found.length > 0
      ? `${count(found.length, 'object')} ${verb}: ${namesOf(found.map(([, one]) => describeObject(one)))}`
      : [],
  );
  const all = [...versions, ...objects];
  return all.length > 0 ? [all.join('. ')] : [];
}
