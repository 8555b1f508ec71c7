import { setOfBinding, type Binding } from '../../api/binding.js';
import type { Limits } from '../../api/limits.js';
import { GROUP } from '../../api/names.js';
import { newProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { checkOverrides } from '../../fleet/overrides.js';
import { includesFoundation, reportedRoles } from '../../fleet/roles.js';
import type { Json } from '../../lib/json.js';
import { listNames } from '../../lib/text.js';
import { findWindowFaults } from '../../rollout/windows.js';
import { describeFinding } from '../../workspace/files.js';
import type { CatalogFolder, Finding } from '../../workspace/findings.js';
import { NO_OBJECTS } from '../../workspace/fleet-objects.js';
import type { Proposal } from '../../workspace/proposal.js';
import { UNFETCHED_CHARTS, Workspace, type WorkspaceSettings } from '../../workspace/workspace.js';
import { lintCatalog } from './catalog.js';
import { misspeltKinds, unknownSet } from './names.js';
import { locateRemarks, withLayers, type Remark } from './remarks.js';
import { lintSet, type ClusterFinding } from './set.js';
import { lintValueFiles } from './value-files.js';
import { hiddenTemplateKeys, templatesInValues } from './values.js';

/** Without --fetch, a chart has no objects and a catalog in Git is unknown. */
const NO_FETCHING: WorkspaceSettings['remote'] = {
  charts: UNFETCHED_CHARTS,
  helm: { render: () => Promise.resolve({ input: '', files: [] }) },
  providers: undefined,
  storedCharts: undefined,
  storedDirectories: undefined,
  treeOf: () => Promise.resolve(newProblem('FetchFailed', 'it is not checked')),
  fetchBase: ({ url }) => Promise.resolve(newProblem('FetchFailed', `the base at ${url} is checked only with --fetch`)),
  catalogFiles: ({ metadata: { name } }) =>
    Promise.resolve(newProblem('FetchFailed', `AddonCatalog ${name} is not checked. Give --catalog ${name}=FOLDER`)),
};

export type LintFetchSettings = Pick<WorkspaceSettings, 'mirrors' | 'mirrorLogin' | 'authority' | 'env' | 'signal'>;

/** Checks the files, with no server. The network is used only if `online` is given. */
export async function lint(
  proposal: Proposal,
  named: ReadonlyMap<string, CatalogFolder>,
  limits: Limits,
  sources?: WorkspaceSettings['sources'],
  online?: LintFetchSettings,
): Promise<Finding[]> {
  const offline = { mirrors: [], env: {}, signal: AbortSignal.abort(), remote: NO_FETCHING };
  const workspace = new Workspace({
    ...(online ?? offline),
    live: NO_OBJECTS,
    proposal,
    named,
    limits,
    sources,
    clock: Date.now,
  });
  await workspace.inheritRoles();
  const fetches = online !== undefined;
  const folders = [...proposal.folders, ...named.values()];
  const findings: ClusterFinding[] = [
    ...proposal.findings,
    ...misspeltKinds(proposal),
    ...(await Promise.all(folders.map((folder) => lintCatalog(workspace, folder, fetches)))).flat(),
    ...(await Promise.all(proposal.sets.map((set) => lintHealthChecks(proposal, set)))).flat(),
    ...(await Promise.all(proposal.sets.map((set) => lintSet(workspace, set, fetches)))).flat(),
    ...(await lintValueFiles(workspace)),
    ...proposal.sets.flatMap((set) => lintWindows(proposal, set)),
    ...proposal.bindings.flatMap((binding) =>
      locateRemarks(proposal, binding, 'error', bindingFaults(proposal, binding)),
    ),
    ...proposal.bindings.flatMap((binding) =>
      locateRemarks(proposal, binding, 'warning', unknownSet(proposal, binding)),
    ),
    ...[...proposal.sets, ...proposal.bindings].flatMap((owner) =>
      locateRemarks(proposal, owner, 'warning', [...templatesInValues(owner), ...hiddenTemplateKeys(owner)]),
    ),
  ];
  return withoutRepeats(findings)
    .map(({ cluster, ...finding }) =>
      cluster ? { ...finding, message: `${finding.message} (on ${cluster})` } : finding,
    )
    .sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
}

/**
 * One mistake in a source shows for each cluster, and for each set that has the source. Only its first finding is
 * reported, in the place of its last.
 */
function withoutRepeats(findings: ClusterFinding[]): ClusterFinding[] {
  const byText = new Map(findings.toReversed().map((finding) => [describeFinding(finding), finding]));
  return [...byText.values()].reverse();
}

async function lintHealthChecks(proposal: Proposal, set: ResourceSet): Promise<Finding[]> {
  const { healthChecks = [] } = set.spec;
  if (healthChecks.length === 0) return [];
  const { CheckEvaluator } = await import('../../health/cel/checks.js');
  const faults = new CheckEvaluator().faultsOf(healthChecks);
  const remarks = faults.map(({ index, field, message }) => ({
    path: ['spec', 'healthChecks', index, field],
    message,
  }));
  return locateRemarks(proposal, set, 'error', remarks);
}

function lintWindows(proposal: Proposal, set: ResourceSet): Finding[] {
  const remarks = findWindowFaults(set.spec.rollout).map(({ path, message }) => ({
    path: ['spec', 'rollout', ...path],
    message,
  }));
  return locateRemarks(proposal, set, 'error', remarks);
}

function bindingFaults(proposal: Proposal, binding: Binding): Remark[] {
  const name = setOfBinding(binding);
  const set = proposal.find<ResourceSet>(GROUP, 'ClusterResourceSet', name);
  if (!set) return [];
  const overstep = checkOverrides(set, binding);
  if (overstep) return [{ path: ['spec'], message: overstep.message }];
  if (set.spec.rollout || !binding.spec.revision) return [];
  return [{ path: ['spec', 'revision'], message: `a pin needs a set with a rollout, and ${name.name} has none` }];
}

/** Advice that never fails a run, even with --strict. Call it after `lint`, which gives the sets their inherited roles. */
export function suggestions(proposal: Proposal): Finding[] {
  const owners = [...proposal.sets, ...proposal.bindings];
  return [
    ...owners.flatMap((owner) => locateRemarks(proposal, owner, 'note', nullsInChartValues(owner))),
    ...owners.flatMap((owner) => locateRemarks(proposal, owner, 'note', nullsInMerges(owner))),
    ...unboundedDeletions(proposal),
  ];
}

function nullsInChartValues(owner: ResourceSet | Binding): Remark[] {
  const message = 'kubectl apply drops a null in chartValues unless you pass --server-side';
  return withLayers(owner)
    .filter(({ part }) => hasNull(part.values?.chartValues))
    .map(({ path }) => ({ path: [...path, 'values', 'chartValues'], message }));
}

function nullsInMerges(owner: ResourceSet | Binding): Remark[] {
  const message = 'kubectl apply drops a null in merge unless you pass --server-side';
  return withLayers(owner).flatMap(({ path, part }) =>
    [...(part.patches ?? []).entries()]
      .filter(([, { merge }]) => hasNull(merge))
      .map(([index]) => ({ path: [...path, 'patches', index, 'merge'], message })),
  );
}

function hasNull(value: Json | undefined): boolean {
  return value === null || (typeof value === 'object' && Object.values(value).some(hasNull));
}

/** One note for all sets that lack the same bounds, at the first of them. */
function unboundedDeletions(proposal: Proposal): Finding[] {
  const allBounds = new Set(proposal.sets.map(suggestBounds).filter(Boolean));
  return [...allBounds].flatMap((bounds) => {
    const sets = proposal.sets.filter((set) => suggestBounds(set) === bounds);
    const [first] = sets as [ResourceSet];
    const names = listNames(sets.map(({ metadata }) => metadata.name));
    const message = `${names} can delete with no bound. To hold a large deletion for approval, add deletionGuard: {${bounds}}`;
    return locateRemarks(proposal, first, 'note', [
      { path: ['spec', first.spec.prune ? 'prune' : 'deletionPolicy'], message },
    ]);
  });
}

function suggestBounds(set: ResourceSet): string {
  const { prune, deletionPolicy, deletionGuard } = set.spec;
  const bounds: string[] = [];
  if (deletionPolicy === 'Delete' && !includesFoundation(reportedRoles(set))) bounds.push('maxClusters: 10%');
  if (prune) bounds.push('maxObjects: 50%');
  return deletionGuard ? '' : bounds.join(', ');
}
