// Checks whether a cluster's sets would survive a Kubernetes upgrade, and what the upgrade would change in them.
import type { Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import { droppedBy } from '../api/dropped-apis.js';
import { upgradeSteps, versionsOfControlPlane, withV } from '../api/kubernetes-versions.js';
import { describeObject, groupKindOf, relativeName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { sameEntry, type SetSpec } from '../api/set.js';
import { describeWithLayer } from '../api/variants.js';
import type { Connection } from '../clusters/connection.js';
import type { BoundSet } from '../fleet/fleet-index.js';
import { whyPaused } from '../fleet/pauses.js';
import type { KubeClient } from '../kube/client.js';
import { valueAt } from '../lib/json.js';
import { count, firstFew, listNames } from '../lib/text.js';
import { describeOlderRevision, findVersionGaps } from '../lifecycle/version-gaps.js';
import type { Rendered, RenderedObject } from '../manifests/job.js';
import { forCluster } from '../revisions/cluster-revision.js';
import type { Revision } from '../revisions/revision.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import { toClusterProblem } from '../sync/open.js';
import { connectReadOnly, openLiveCluster } from '../workspace/connect.js';
import type { Workspace } from '../workspace/workspace.js';

/** Something that an upgrade would change in one set, or that stands in its way. */
export interface UpgradeFinding {
  /** Absent if the finding is about the cluster as a whole. */
  set?: string;
  reason: string;
  message: string;
}

export interface UpgradeCheck {
  namespace: string;
  name: string;
  /** The version that the cluster runs. Absent if the cluster has no set, or cannot be reached. */
  from?: string;
  fit: boolean;
  problems: UpgradeFinding[];
  changes: UpgradeFinding[];
  /** What the user should know, though it does not make the cluster unfit. */
  warnings: UpgradeFinding[];
}

type UpgradeFindings = Partial<Pick<UpgradeCheck, 'problems' | 'changes' | 'warnings'>>;

/** One cluster's upgrade, and the means to render its sets. */
interface PlannedUpgrade {
  workspace: Workspace;
  /** The management cluster's client. */
  client: KubeClient;
  cluster: Cluster;
  connection: Connection;
  /** The Kubernetes versions that the cluster would go through. */
  steps: string[];
}

/** How rendering a set at each step of an upgrade ended. `renders` starts with the render at the current version. */
type StepRenders =
  { outcome: 'rendered'; renders: Rendered[] } | { outcome: 'failed'; reason: string; message: string };

/** The phases in which a rollout is still on its way to the clusters that wait for it. */
const ADVANCING_PHASES = new Set(['Progressing', 'Soaking', 'WaitingForApproval', 'WaitingForWindow']);

/** Renders each of the cluster's sets as they would be at every step of an upgrade to `target`. Nothing is written. */
export async function checkUpgrade(
  workspace: Workspace,
  client: KubeClient,
  cluster: Cluster,
  target: string,
): Promise<UpgradeCheck> {
  const sets = workspace.fleet.setsOn(cluster);
  if (sets.length === 0) return concludeCheck(cluster, []);
  const connection = await connectReadOnly(client, cluster, workspace.clock);
  if (isProblem(connection)) return failedCheck(cluster, connection);
  try {
    const controlPlane = await workspace.parts.providers.read(cluster, 'controlPlane', UNTRACKED);
    const from = withV(versionsOfControlPlane(valueAt(controlPlane, 'object')).running ?? connection.version);
    const steps = upgradeSteps(from, target);
    if (steps.length === 0) {
      const warnings = [{ reason: 'NoUpgrade', message: `It runs ${from} already` }];
      return concludeCheck(cluster, [{ warnings }], from);
    }
    const upgrade = { workspace, client, cluster, connection, steps };
    const findings = await Promise.all(sets.map((boundSet) => checkSet(upgrade, boundSet)));
    return concludeCheck(cluster, findings, from);
  } catch (error) {
    return failedCheck(cluster, toClusterProblem(error, connection));
  } finally {
    connection.close();
  }
}

function concludeCheck({ metadata }: Cluster, findings: UpgradeFindings[], from?: string): UpgradeCheck {
  const collect = (kind: keyof UpgradeFindings): UpgradeFinding[] => findings.flatMap((ofSet) => ofSet[kind] ?? []);
  const problems = collect('problems');
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    from,
    fit: problems.length === 0,
    problems,
    changes: collect('changes'),
    warnings: collect('warnings'),
  };
}

/** A cluster that could not be checked does not count as fit. */
function failedCheck(cluster: Cluster, { reason, message }: Problem): UpgradeCheck {
  return concludeCheck(cluster, [{ problems: [{ reason, message }] }]);
}

async function checkSet(upgrade: PlannedUpgrade, boundSet: BoundSet): Promise<UpgradeFindings> {
  const { workspace, client, steps } = upgrade;
  const { pair, set, binding } = boundSet;
  const setName = relativeName(pair.set, pair.cluster.namespace);
  const finding = (reason: string, message: string): UpgradeFinding => ({ set: setName, reason, message });

  const fixedId = fixedRevisionId(boundSet);
  const newest = await workspace.parts.revisions.read(set, UNTRACKED);
  const isBehind = fixedId && fixedId !== newest.id;
  const revision = isBehind ? await new RevisionStore(client).load(set, fixedId, UNTRACKED) : newest;
  if (isProblem(revision)) return { problems: [finding(revision.reason, revision.message)] };

  const own = forCluster(revision, upgrade.cluster);
  const gaps = await findVersionGaps(workspace.parts.charts, own, steps, binding?.status?.resources);
  if (gaps.length > 0) {
    const whyBehind = isBehind ? `, ${describeOlderRevision(revision.id, binding)}` : '';
    return { problems: gaps.map((gap) => finding('NoMatchingVersion', gap + whyBehind)) };
  }

  const rendered = await renderEachStep(upgrade, boundSet, revision);
  if (rendered.outcome === 'failed') return { problems: [finding(rendered.reason, rendered.message)] };

  const changes = describeChanges(own.spec, rendered.renders).map((message) => finding('Changes', message));
  const warnings = (rendered.renders.at(-1)?.notes ?? []).map((note) => finding('Note', note));
  const whyNotReady = explainNotReady(boundSet);
  if (!whyNotReady) return { changes, warnings };
  const notReady = finding('NotReady', whyNotReady);
  if (wouldHoldUpgrade(boundSet)) return { changes, warnings, problems: [notReady] };
  return { changes, warnings: [notReady, ...warnings] };
}

/** Whether the cluster waits for a rollout that has stopped. */
function isLeftBehind({ set, binding }: BoundSet): boolean {
  const awaitsWave = findCondition(binding?.status?.conditions, 'Ready')?.reason === 'WaitingForRollout';
  return awaitsWave && !ADVANCING_PHASES.has(set.status?.rollout?.phase ?? '');
}

/**
 * The revision at which a pin or a stopped rollout leaves the cluster. Undefined if the cluster will get the newest.
 */
function fixedRevisionId(boundSet: BoundSet): string | undefined {
  const { binding } = boundSet;
  const leftAt = isLeftBehind(boundSet) ? binding?.status?.appliedRevision : undefined;
  return binding?.spec.revision ?? leftAt;
}

function explainNotReady({ set, binding }: BoundSet): string | undefined {
  const pause = whyPaused({ set, binding });
  if (pause) return pause;
  const ready = findCondition(binding?.status?.conditions, 'Ready');
  if (!binding || ready?.status === 'True') return undefined;
  return ready?.message ?? 'Not applied yet';
}

/**
 * Whether a set that is not ready would hold the upgrade. The hold counts a cluster that a stopped rollout has left
 * behind as ready.
 */
function wouldHoldUpgrade(boundSet: BoundSet): boolean {
  const { set, binding } = boundSet;
  if (!set.spec.lifecycle?.holdUpgrade) return false;
  return whyPaused({ set, binding }) !== undefined || !isLeftBehind(boundSet);
}

/**
 * Renders the set for the cluster as it is, and then for each step. Stops at the first render that fails or uses a
 * dropped API.
 */
async function renderEachStep(upgrade: PlannedUpgrade, boundSet: BoundSet, revision: Revision): Promise<StepRenders> {
  const renders: Rendered[] = [];
  for (const step of [undefined, ...upgrade.steps]) {
    const rendered = await renderAtStep(upgrade, boundSet, revision, step);
    if (isProblem(rendered)) {
      const when = step ? `On ${step}` : 'Even before the upgrade';
      return { outcome: 'failed', reason: rendered.reason, message: `${when}: ${rendered.message}` };
    }
    const dropped = step ? describeDroppedApis(rendered.objects, step) : [];
    if (dropped.length > 0) return { outcome: 'failed', reason: 'DroppedAPI', message: firstFew(dropped, 10) };
    renders.push(rendered);
  }
  return { outcome: 'rendered', renders };
}

/** Without a `step`, renders for the version that the cluster runs now. */
async function renderAtStep(
  upgrade: PlannedUpgrade,
  { pair, set, binding }: BoundSet,
  revision: Revision,
  step: string | undefined,
): Promise<Rendered | Problem> {
  const { workspace, cluster, connection } = upgrade;
  const live = await openLiveCluster(connection, pair, workspace.clock);
  const { result } = await workspace.renderer.render({
    set,
    cluster,
    binding,
    connection,
    live,
    frozen: revision,
    inventory: live?.store.inventory,
    upgradedTo: step,
    track: UNTRACKED,
    superseded: () => false,
  });
  if (!result) throw new Error('a render was dropped');
  return result;
}

function describeDroppedApis(objects: readonly RenderedObject[], step: string): string[] {
  const messages: string[] = [];
  for (const object of objects) {
    const version = droppedBy(`${object.apiVersion}/${object.kind}`, step);
    if (version)
      messages.push(`${describeObject(object)} uses ${object.apiVersion}, which Kubernetes ${version} drops`);
  }
  return messages;
}

/** One message with the versions that each add-on goes through and the objects that differ at the end, or none. */
function describeChanges(spec: SetSpec, renders: Rendered[]): string[] {
  const first = renders[0];
  const last = renders.at(-1);
  if (!first || !last) return [];
  const sentences = [...describeVersionChanges(spec, first.entries, renders), ...describeObjectChanges(first, last)];
  return sentences.length > 0 ? [sentences.join('. ')] : [];
}

function describeVersionChanges(spec: SetSpec, entries: Rendered['entries'], renders: Rendered[]): string[] {
  const sentences: string[] = [];
  for (const entry of entries) {
    const versions = new Set(renders.map((render) => render.entries.find((other) => sameEntry(other, entry))?.version));
    if (versions.size > 1) sentences.push(`${describeWithLayer(spec, entry)} goes from ${[...versions].join(' to ')}`);
  }
  return sentences;
}

function describeObjectChanges(first: Rendered, last: Rendered): string[] {
  const byKey = ({ objects }: Rendered): Map<string, RenderedObject> =>
    new Map(objects.map((object) => [`${groupKindOf(object)} ${object.namespace} ${object.name}`, object]));
  const before = byKey(first);
  const after = byKey(last);
  const objectsByVerb = {
    added: [...after].filter(([key]) => !before.has(key)),
    changed: [...after].filter(([key, { hash }]) => before.has(key) && before.get(key)?.hash !== hash),
    dropped: [...before].filter(([key]) => !after.has(key)),
  };
  return Object.entries(objectsByVerb)
    .filter(([, objects]) => objects.length > 0)
    .map(([verb, objects]) => {
      const names = objects.map(([, object]) => describeObject(object));
      return `${count(names.length, 'object')} ${verb}: ${listNames(names)}`;
    });
}
