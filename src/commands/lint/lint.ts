import { setOfBinding, type Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import type { Limits } from '../../api/limits.js';
import { GROUP } from '../../api/names.js';
import { keyOf, nameOf, type KubeObject } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { dependenciesOf, sameEntry, type ResourceSet } from '../../api/set.js';
import type { Chart } from '../../charts/fetch/archive.js';
import { describeUnused, unusedValues } from '../../charts/helm/values.js';
import { overstepOf } from '../../fleet/overrides.js';
import { includesFoundation, rolesOf } from '../../fleet/roles.js';
import type { PlacedObject } from '../../inventory/objects.js';
import type { Json } from '../../lib/json.js';
import { contentsOf, type Source } from '../../manifests/job.js';
import type { Path } from '../../manifests/yaml/reader.js';
import type { Revision } from '../../revisions/revision.js';
import { wavesOf } from '../../rollout/waves.js';
import { windowFaults } from '../../rollout/windows.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { dependencyCycle } from '../../sync/gates/dependency-cycle.js';
import { describeFinding } from '../../workspace/files.js';
import type { CatalogFolder, Finding, Severity } from '../../workspace/findings.js';
import { NO_OBJECTS } from '../../workspace/fleet-objects.js';
import { isTrueBeyondSample, SAMPLE, severityOf } from '../../workspace/missing-inputs.js';
import { assumedConnection, FROM_SCRATCH, renderAndPlace } from '../../workspace/preview.js';
import type { Proposal } from '../../workspace/proposal.js';
import { Workspace, type WorkspaceSettings } from '../../workspace/workspace.js';
import { locate } from '../shared/locator.js';
import { lintCatalog } from './catalog.js';
import { unmatchedChecks, unsubstitutedEntries } from './entries.js';
import { unservedKind } from './kinds.js';
import { misspeltKinds, unknownDependencies } from './names.js';
import { roleWarnings, soleProviderOf } from './roles.js';

/** Without --fetch, a chart has no objects and a catalog in Git is unknown. */
const NO_FETCHING: WorkspaceSettings['remote'] = {
  charts: {
    get: ({ version }) => Promise.resolve({ digest: '', version } as Chart),
    restore: () => Promise.resolve({ digest: '' } as Chart),
  },
  helm: { render: () => Promise.resolve({ input: '', files: [] }) },
  providers: undefined,
  storedCharts: undefined,
  storedDirectories: undefined,
  treeOf: () => Promise.resolve(newProblem('FetchFailed', 'it is not checked')),
  catalogFiles: ({ metadata: { name } }) =>
    Promise.resolve(newProblem('FetchFailed', `AddonCatalog ${name} is not checked. Give --catalog ${name}=FOLDER`)),
};

/** A finding, with the cluster that it was rendered for. */
type ClusterFinding = Finding & { cluster?: string };

/** Checks the files, with no server. It uses the network only if it is given `online`. */
export async function lint(
  proposal: Proposal,
  named: ReadonlyMap<string, CatalogFolder>,
  limits: Limits,
  sources?: WorkspaceSettings['sources'],
  online?: Pick<WorkspaceSettings, 'mirrors' | 'authority' | 'env' | 'signal'>,
): Promise<Finding[]> {
  const offline = { mirrors: [], env: {}, signal: AbortSignal.abort(), remote: NO_FETCHING };
  const workspace = new Workspace({ ...(online ?? offline), live: NO_OBJECTS, proposal, named, limits, sources });
  await workspace.inheritRoles();
  const folders = [...proposal.folders, ...named.values()];
  const findings: ClusterFinding[] = [
    ...proposal.findings,
    ...misspeltKinds(proposal),
    ...(await Promise.all(folders.map((folder) => lintCatalog(workspace, folder, fetches(workspace))))).flat(),
    ...(await Promise.all(proposal.sets.map((set) => lintHealthChecks(proposal, set)))).flat(),
    ...(await Promise.all(proposal.sets.map((set) => lintSet(workspace, set)))).flat(),
    ...proposal.sets.flatMap((set) => lintWindows(proposal, set)),
    ...proposal.bindings.flatMap((binding) => lintBinding(proposal, binding)),
  ];
  // One mistake in a source shows for each cluster, and for each set that has the source. The first is kept.
  const distinct = new Map(findings.reverse().map((one) => [describeFinding(one), one]));
  return [...distinct.values()]
    .reverse()
    .map(({ cluster, ...one }) => (cluster ? { ...one, message: `${one.message} (on ${cluster})` } : one))
    .sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
}

/** Advice that never fails a run, even with --strict. Call it after `lint`, which gives the sets their inherited roles. */
export function suggestions(proposal: Proposal): Finding[] {
  const hasNull = (value: Json | undefined): boolean =>
    value === null || (typeof value === 'object' && Object.values(value).some(hasNull));
  const nulls = [...proposal.sets, ...proposal.bindings]
    .filter(({ spec }) => hasNull(spec.values?.chartValues))
    .flatMap((owner) =>
      at(
        proposal,
        owner,
        ['spec', 'values', 'chartValues'],
        'note',
        'kubectl apply drops a null in chartValues unless you pass --server-side',
      ),
    );
  const removals = [...proposal.sets, ...proposal.bindings].flatMap((owner) =>
    (owner.spec.patches ?? []).flatMap(({ merge }, index) => {
      const message = 'kubectl apply drops a null in merge unless you pass --server-side';
      return hasNull(merge) ? at(proposal, owner, ['spec', 'patches', index, 'merge'], 'note', message) : [];
    }),
  );
  const unbounded = proposal.sets.flatMap((set) => {
    const { prune, deletionPolicy, deletionGuard } = set.spec;
    const uninstallsFreely = deletionPolicy === 'Delete' && !includesFoundation(rolesOf(set));
    const bounds = [uninstallsFreely && 'maxClusters: 10%', prune && 'maxObjects: 50%'].filter(Boolean);
    const message = `${set.metadata.name} can delete with no bound. To hold a large deletion for approval, add deletionGuard: {${bounds.join(', ')}}`;
    if (deletionGuard || bounds.length === 0) return [];
    return at(proposal, set, ['spec', prune ? 'prune' : 'deletionPolicy'], 'note', message);
  });
  return [...nulls, ...removals, ...unbounded];
}

async function lintHealthChecks(proposal: Proposal, set: ResourceSet): Promise<Finding[]> {
  const { healthChecks = [] } = set.spec;
  if (healthChecks.length === 0) return [];
  const { CheckEvaluator } = await import('../../health/cel/checks.js');
  return new CheckEvaluator()
    .faultsOf(healthChecks)
    .flatMap(({ index, field, message }) =>
      at(proposal, set, ['spec', 'healthChecks', index, field], 'error', message),
    );
}

/** Checks the set's sources. If they are sound, renders it for its Clusters in the files, or else for the sample. */
async function lintSet(workspace: Workspace, set: ResourceSet): Promise<ClusterFinding[]> {
  const { fleet, jobRenderer, parts, settings } = workspace;
  const findings: ClusterFinding[] = [];
  const report = (problem: Problem, severity = severityOf(problem), binding?: Binding, cluster?: string): void => {
    const located = locate(workspace, set, binding, problem);
    if (located) findings.push({ severity, ...located, cluster });
  };
  const revision = await parts.revisions.read(set, UNTRACKED);
  const checked = revision.sources
    .filter(({ entry: { kind, name } }) => !settings.proposal.isInvalid('', kind, { ...set.metadata, name }))
    // An add-on's versions were checked with their catalog.
    .map((source) => (!isProblem(source) && 'files' in source ? jobRenderer.check([source]) : source));
  for (const part of [...checked, ...revision.layers]) if (part && isProblem(part)) report(part);
  if (findings.length > 0 || revision.sources.some(isProblem)) return [...findings, ...lintOrder(workspace, set)];
  const members = fleet.membersOf(nameOf(set));
  const objects: PlacedObject[] = [];
  const renderProblem = async (cluster: Cluster, binding?: Binding): Promise<Problem | undefined> => {
    const result = await renderOn(workspace, set, revision, cluster, binding);
    if (isProblem(result)) return result;
    objects.push(...result.placed);
    return undefined;
  };
  for (const { key, clusterName, binding } of members) {
    const cluster = fleet.clusters.all().find(({ metadata }) => keyOf(metadata) === key) ?? SAMPLE;
    const problem = await renderProblem(cluster, binding);
    if (problem) report(problem, severityOf(problem), binding, clusterName);
  }
  const onSample = members.length === 0 ? await renderProblem(SAMPLE) : undefined;
  if (onSample?.origin?.isChart) report(onSample);
  else if (onSample && isTrueBeyondSample(onSample)) report(onSample, 'error');
  else if (onSample && fetches(workspace) && hasChart(revision)) {
    const message = `The charts are not rendered without a Cluster in the files: ${onSample.message}`;
    report({ ...onSample, message }, 'warning');
  }
  const sources = revision.sources as Source[];
  const isWhole = objects.length > 0 && (fetches(workspace) || !hasChart(revision));
  for (const object of objects) {
    const message = unservedKind(object);
    const index = set.spec.resources.findIndex((one) => sameEntry(one, object.entry));
    if (message) findings.push(...at(settings.proposal, set, ['spec', 'resources', index], 'warning', message));
  }
  for (const { path, message } of isWhole ? unmatchedChecks(set, objects) : [])
    findings.push(...at(settings.proposal, set, path, 'warning', message));
  for (const { path, message } of unsubstitutedEntries(set, sources))
    findings.push(...at(settings.proposal, set, path, 'note', message));
  const bindings = settings.proposal.bindings.filter((one) => keyOf(setOfBinding(one)) === keyOf(set.metadata));
  for (const owner of [set, ...bindings]) {
    for (const path of unusedValues(owner.spec.values, sources))
      findings.push(
        ...at(settings.proposal, owner, ['spec', 'values', ...path], 'warning', describeUnused(path, sources)),
      );
  }
  return [...findings, ...lintOrder(workspace, set)];
}

async function renderOn(
  workspace: Workspace,
  set: ResourceSet,
  revision: Revision,
  cluster: Cluster,
  binding?: Binding,
): ReturnType<typeof renderAndPlace> {
  // A patch may target an object of a chart, which only --fetch renders.
  const skipsPatches = !fetches(workspace) && hasChart(revision);
  const unpatched = <T extends { spec: object }>(owner: T): T =>
    skipsPatches ? { ...owner, spec: { ...owner.spec, patches: undefined } } : owner;
  const connection = await assumedConnection(workspace, cluster, { note: () => undefined });
  const request = { ...FROM_SCRATCH, set, cluster, connection, binding: binding && unpatched(binding) };
  return renderAndPlace(workspace, { ...request, frozen: unpatched(revision) });
}

function fetches({ settings }: Workspace): boolean {
  return settings.remote !== NO_FETCHING;
}

function hasChart({ sources }: Revision): boolean {
  return sources.some((one) => !isProblem(one) && contentsOf(one).some(({ chart }) => chart));
}

/** Finds what would block a set that renders: a cycle in `dependsOn`, an empty wave, a role or an unknown name. */
function lintOrder({ fleet, settings: { proposal } }: Workspace, set: ResourceSet): Finding[] {
  const cycle = dependencyCycle(keyOf(set.metadata), (key) => {
    const other = proposal.sets.find(({ metadata }) => keyOf(metadata) === key);
    return other ? dependenciesOf(other, (role) => soleProviderOf(fleet, role).map(nameOf)).map(keyOf) : [];
  });
  const warnings = [...roleWarnings(fleet, set), ...unknownDependencies(proposal, set)].flatMap(({ path, message }) =>
    at(proposal, set, path, 'warning', message),
  );
  const { rollout } = set.spec;
  const members = fleet.membersOf(nameOf(set));
  const waves = rollout && members.length > 0 ? wavesOf({ spec: { ...set.spec, rollout }, members }) : [];
  const emptyWaves = waves.flatMap((wave, index) => {
    const message = `wave ${wave.name} has none of the Clusters in the files, and a wave with no cluster holds a rollout`;
    const isEmpty = wave.chosen && wave.members.length === 0;
    return isEmpty ? at(proposal, set, ['spec', 'rollout', 'waves', index], 'warning', message) : [];
  });
  return [
    ...(cycle ? at(proposal, set, ['spec', 'dependsOn'], 'error', cycle.message) : []),
    ...emptyWaves,
    ...warnings,
  ];
}

function lintWindows(proposal: Proposal, set: ResourceSet): Finding[] {
  return windowFaults(set.spec.rollout).flatMap(({ path, message }) =>
    at(proposal, set, ['spec', 'rollout', ...path], 'error', message),
  );
}

function lintBinding(proposal: Proposal, binding: Binding): Finding[] {
  const name = setOfBinding(binding);
  const set = proposal.find<ResourceSet>(GROUP, 'ClusterResourceSet', name);
  const overstep = set && overstepOf(set, binding);
  if (overstep) return at(proposal, binding, ['spec'], 'error', overstep.message);
  if (!set || set.spec.rollout || !binding.spec.revision) return [];
  const message = `a pin needs a set with a rollout, and ${name.name} has none`;
  return at(proposal, binding, ['spec', 'revision'], 'error', message);
}

function at(proposal: Proposal, owner: KubeObject, path: Path, severity: Severity, message: string): Finding[] {
  const located = proposal.locate(owner, path, message);
  return located ? [{ file: located.file, line: located.line, severity, message }] : [];
}
