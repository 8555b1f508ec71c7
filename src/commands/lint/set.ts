// Lints one set: its sources, what it renders, and what would block it on a cluster.
import { setOfBinding, type Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { checkedGroupKind } from '../../api/health-checks.js';
import { keyOf, nameOf } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { dependenciesOf, sameEntry, type ResourceSet } from '../../api/set.js';
import { findLayerFaults } from '../../api/variants.js';
import type { FleetIndex, Member } from '../../fleet/fleet-index.js';
import type { PlacedObject } from '../../inventory/objects.js';
import { canonicalJson } from '../../lib/json.js';
import { contentsOf, type Source } from '../../manifests/job.js';
import type { Advice } from '../../render/addon-advice.js';
import { describeSelection, forCluster } from '../../revisions/cluster-revision.js';
import type { Revision } from '../../revisions/revision.js';
import { buildWaves } from '../../rollout/waves.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { findDependencyCycle } from '../../sync/gates/dependency-cycle.js';
import type { Finding, Severity } from '../../workspace/findings.js';
import { isTrueBeyondSample, judgeSeverity, SAMPLE_CLUSTER, SAMPLE_NAME } from '../../workspace/missing-inputs.js';
import { assumedConnection, FROM_SCRATCH, renderAndPlace } from '../../workspace/preview.js';
import type { Proposal } from '../../workspace/proposal.js';
import { listSamples, type Sample } from '../../workspace/samples.js';
import type { Workspace } from '../../workspace/workspace.js';
import { indexOfLayer, locate } from '../shared/locator.js';
import { unservedKind } from './kinds.js';
import { findUnreadValues, lintLayers } from './layers.js';
import { unknownDependencies } from './names.js';
import { locateRemarks, type Remark } from './remarks.js';
import { findSoleProvider, roleWarnings } from './roles.js';

/** A finding, with the cluster that it was rendered for. */
export type ClusterFinding = Finding & { cluster?: string };

/** A set whose sources are sound. */
interface ReadableSet {
  workspace: Workspace;
  set: ResourceSet;
  revision: Revision;
  /** The set has a chart, and without --fetch a chart has no objects. */
  skipsCharts: boolean;
}

interface TrialRenders {
  /** The objects of every render that succeeded, for any cluster. */
  objects: PlacedObject[];
  findings: ClusterFinding[];
}

/** A whole value that is a variable. A variable within a longer text is as likely to belong to a script. */
const VARIABLE = /^[ -]*[\w./-]+: +["']?(\$\{\w+[^}\n]*\})["']? *$/m;

/** Checks the set's sources. If they are sound, renders it for its Clusters in the files, and for samples of the rest. */
export async function lintSet(workspace: Workspace, set: ResourceSet, fetches: boolean): Promise<ClusterFinding[]> {
  const revision = await workspace.parts.revisions.read(set, UNTRACKED);
  const inSources = lintSources(workspace, set, revision);
  if (inSources.length > 0 || [...revision.sources, ...revision.valueFiles].some(isProblem))
    return [...inSources, ...lintOrder(workspace, set)];

  const readable = { workspace, set, revision, skipsCharts: !fetches && hasChart(revision) };
  const members = workspace.fleet.membersOf(nameOf(set));
  const real = await renderOnMembers(readable, members);
  const samples = await renderOnSamples(readable, members);
  return [
    ...real.findings,
    ...samples.findings,
    ...lintContent(readable, members.length > 0 ? real.objects : samples.objects),
    ...lintLayers(workspace, set, revision, members),
    ...lintOrder(workspace, set),
  ];
}

function lintSources(workspace: Workspace, set: ResourceSet, revision: Revision): Finding[] {
  const { jobRenderer, settings } = workspace;
  const checked = revision.sources
    .filter(({ entry: { kind, name } }) => !settings.proposal.isInvalid('', kind, { ...set.metadata, name }))
    // An add-on's versions were checked with their catalog.
    .map((source) => (!isProblem(source) && 'files' in source ? jobRenderer.check([source]) : source));
  const faults = findLayerFaults(set.spec).map(({ layer, entry, message }) => ({
    path: ['spec', 'layers', indexOfLayer(set, layer), 'entries', entry],
    message,
  }));
  const findings = locateRemarks(settings.proposal, set, 'error', faults);
  for (const part of [...checked, ...revision.valueFiles, ...revision.valuesFrom]) {
    if (!part || !isProblem(part)) continue;
    const located = locate(workspace, set, undefined, part);
    if (located) findings.push({ severity: judgeSeverity(part), ...located });
  }
  return findings;
}

async function renderOnMembers(readable: ReadableSet, members: Member[]): Promise<TrialRenders> {
  const { workspace, set } = readable;
  const objects: PlacedObject[] = [];
  const findings: ClusterFinding[] = [];
  for (const { cluster = SAMPLE_CLUSTER, clusterName, binding } of members) {
    const result = await renderOn(readable, cluster, binding);
    if (isProblem(result)) {
      const located = locate(workspace, set, binding, result);
      if (located) findings.push({ severity: judgeSeverity(result), ...located, cluster: clusterName });
    } else {
      objects.push(...result.placed);
      findings.push(...lintAdvice(readable, result).map((finding) => ({ ...finding, cluster: clusterName })));
    }
  }
  return { objects, findings };
}

function lintAdvice({ workspace, set }: ReadableSet, { unmetPrerequisites = [], notes = [] }: Advice): Finding[] {
  const { proposal } = workspace.settings;
  const toRemark = (message: string): Remark => ({ path: ['spec', 'resources'], message });
  return [
    ...locateRemarks(proposal, set, 'warning', unmetPrerequisites.map(toRemark)),
    ...locateRemarks(proposal, set, 'note', notes.map(toRemark)),
  ];
}

/** Renders a sample of each layer and value file, unless one of the Clusters has just the same. */
async function renderOnSamples(readable: ReadableSet, members: Member[]): Promise<TrialRenders> {
  const { workspace, set, revision } = readable;
  const choiceOf = (cluster: Cluster): string => canonicalJson(describeSelection(forCluster(revision, cluster)));
  const covered = new Set(members.flatMap(({ cluster }) => (cluster ? choiceOf(cluster) : [])));
  const [plain, ...others] = listSamples(revision, set.metadata.namespace) as [Sample, ...Sample[]];
  const uncovered = others.filter(({ cluster }) => !covered.has(choiceOf(cluster)));
  const isPlainCovered =
    covered.has(choiceOf(plain.cluster)) || (members.length > 0 && choiceOf(plain.cluster) === 'null');
  const renders: TrialRenders = { objects: [], findings: [] };
  if (isPlainCovered && uncovered.length === 0) return renders;

  const usual = await renderOn(readable, plain.cluster);
  if (!isProblem(usual)) renders.objects.push(...usual.placed);
  else if (!isPlainCovered)
    renders.findings.push(...judgeSampleProblem(readable, usual).map((finding) => onSample(finding, plain)));
  for (const sample of uncovered) {
    const result = await renderOn(readable, sample.cluster);
    if (!isProblem(result)) {
      renders.objects.push(...result.placed);
    } else if (!isProblem(usual) || usual.message !== result.message) {
      // The samples differ only in their layers and value files, so the cause of a new failure is there.
      const isCertain = result.reason === 'RenderFailed' && result.missing === undefined && !isProblem(usual);
      const located = isCertain ? locate(workspace, set, undefined, result) : undefined;
      const findings: Finding[] = located ? [{ severity: 'error', ...located }] : judgeSampleProblem(readable, result);
      renders.findings.push(...findings.map((finding) => onSample(finding, sample)));
    }
  }
  return renders;
}

function onSample(finding: Finding, { name }: Sample): ClusterFinding {
  return name === SAMPLE_NAME ? finding : { ...finding, cluster: name };
}

/** The sample lacks much that a real Cluster has, so not every problem on it is a mistake in the set. */
function judgeSampleProblem({ workspace, set, revision, skipsCharts }: ReadableSet, problem: Problem): Finding[] {
  const report = (severity: Severity, message = problem.message): Finding[] => {
    const located = locate(workspace, set, undefined, { ...problem, message });
    return located ? [{ severity, ...located }] : [];
  };
  if (problem.origin?.isChart) return report(judgeSeverity(problem));
  if (isTrueBeyondSample(problem)) return report('error');
  if (skipsCharts || !hasChart(revision)) return [];
  return report('warning', `The charts are not rendered without a Cluster in the files: ${problem.message}`);
}

async function renderOn(
  { workspace, set, revision, skipsCharts }: ReadableSet,
  cluster: Cluster,
  binding?: Binding,
): ReturnType<typeof renderAndPlace> {
  // A patch may target an object of a chart, so the patches are skipped with the charts.
  const unpatched = <T extends { spec: object }>(owner: T): T =>
    skipsCharts ? { ...owner, spec: { ...owner.spec, patches: undefined } } : owner;
  const layers = revision.spec.layers?.map((layer) => unpatched({ spec: layer }).spec);
  const connection = await assumedConnection(workspace, cluster, { note: () => undefined });
  const request = { ...FROM_SCRATCH, set, cluster, connection, binding: binding && unpatched(binding) };
  return renderAndPlace(workspace, {
    ...request,
    frozen: unpatched({ ...revision, spec: { ...revision.spec, layers } }),
  });
}

function hasChart({ sources }: Revision): boolean {
  return sources.some((source) => !isProblem(source) && contentsOf(source).some(({ chart }) => chart));
}

/** Finds the mistakes that do not fail a render. */
function lintContent({ workspace, set, revision, skipsCharts }: ReadableSet, objects: PlacedObject[]): Finding[] {
  const { proposal } = workspace.settings;
  const sources = revision.sources as Source[];
  const knowsAllObjects = objects.length > 0 && !skipsCharts;
  const bindings = proposal.bindings.filter((binding) => keyOf(setOfBinding(binding)) === keyOf(set.metadata));
  return [
    ...locateRemarks(proposal, set, 'warning', unservedKinds(set, objects)),
    ...locateRemarks(proposal, set, 'warning', knowsAllObjects ? unmatchedChecks(set, objects) : []),
    ...locateRemarks(proposal, set, 'note', unsubstitutedEntries(set, sources)),
    ...[set, ...bindings].flatMap((owner) => locateRemarks(proposal, owner, 'warning', unreadValues(owner, sources))),
  ];
}

function unservedKinds(set: ResourceSet, objects: readonly PlacedObject[]): Remark[] {
  const remarks: Remark[] = [];
  for (const object of objects) {
    const message = unservedKind(object);
    if (!message) continue;
    const index = set.spec.resources.findIndex((entry) => sameEntry(entry, object.entry));
    remarks.push({ path: ['spec', 'resources', index], message });
  }
  return remarks;
}

function unmatchedChecks(set: ResourceSet, objects: readonly PlacedObject[]): Remark[] {
  const targets = new Set(
    objects.flatMap(({ apiVersion, kind }) => [
      checkedGroupKind({ apiVersion, kind }),
      checkedGroupKind({ apiVersion }),
    ]),
  );
  return [...(set.spec.healthChecks ?? []).entries()]
    .filter(([, check]) => !targets.has(checkedGroupKind(check)))
    .map(([index, check]) => ({
      path: ['spec', 'healthChecks', index],
      message: `healthChecks[${index}] matches no object: the set has no ${check.kind ?? 'kind'} in ${check.apiVersion}`,
    }));
}

function unsubstitutedEntries(set: ResourceSet, sources: readonly Source[]): Remark[] {
  const remarks: Remark[] = [];
  for (const [index, entry] of set.spec.resources.entries()) {
    if (!entry.sourceRef || entry.substitute) continue;
    const source = sources.find((candidate) => sameEntry(candidate.entry, entry));
    const files = source && 'files' in source ? source.files : [];
    const variable = files.map(({ text }) => VARIABLE.exec(text)?.[1]).find(Boolean);
    if (!variable) continue;
    const message = `Directory ${entry.name} has ${variable}, which stays as it is. To replace variables, add substitute: {}`;
    remarks.push({ path: ['spec', 'resources', index], message });
  }
  return remarks;
}

function unreadValues({ spec }: ResourceSet | Binding, sources: Source[]): Remark[] {
  return findUnreadValues(spec.values, sources).map(({ path, message }) => ({
    path: ['spec', 'values', ...path],
    message,
  }));
}

/** Finds what would block a set that renders: a cycle in `dependsOn`, an empty wave, a role or an unknown name. */
function lintOrder({ fleet, settings: { proposal } }: Workspace, set: ResourceSet): Finding[] {
  const warnings = [...emptyWaves(fleet, set), ...roleWarnings(fleet, set), ...unknownDependencies(proposal, set)];
  return [
    ...locateRemarks(proposal, set, 'error', cyclicDependencies(fleet, proposal, set)),
    ...locateRemarks(proposal, set, 'warning', warnings),
  ];
}

function cyclicDependencies(fleet: FleetIndex, proposal: Proposal, set: ResourceSet): Remark[] {
  const cycle = findDependencyCycle(keyOf(set.metadata), (key) => {
    const other = proposal.sets.find(({ metadata }) => keyOf(metadata) === key);
    return other ? dependenciesOf(other, (role) => findSoleProvider(fleet, role).map(nameOf)).map(keyOf) : [];
  });
  return cycle ? [{ path: ['spec', 'dependsOn'], message: cycle.message }] : [];
}

function emptyWaves(fleet: FleetIndex, set: ResourceSet): Remark[] {
  const { rollout } = set.spec;
  const members = fleet.membersOf(nameOf(set));
  if (!rollout || members.length === 0) return [];
  return [...buildWaves({ spec: { ...set.spec, rollout }, members }).entries()]
    .filter(([, wave]) => wave.needsClusters && wave.members.length === 0)
    .map(([index, wave]) => ({
      path: ['spec', 'rollout', 'waves', index],
      message: `wave ${wave.name} has none of the Clusters in the files, and a wave with no cluster holds a rollout unless it is optional`,
    }));
}
