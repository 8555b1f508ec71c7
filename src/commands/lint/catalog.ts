import { join } from 'node:path';
import semver from 'semver';
import { keyOf } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { BARE_JOB, type AddonVersion, type ChartRequest } from '../../manifests/job.js';
import { expressionProblems } from '../../render/catalog-checks.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import type { CatalogFolder, Finding, LocatedMessage } from '../../workspace/findings.js';
import { isTrueBeyondSample, SAMPLE_CLUSTER } from '../../workspace/missing-inputs.js';
import { ASSUMED_VERSION } from '../../workspace/preview.js';
import type { Workspace } from '../../workspace/workspace.js';
import { inCatalog } from '../shared/locator.js';
import { unservedKind } from './kinds.js';

const SAMPLE_JOB = {
  ...BARE_JOB,
  inputs: {
    cluster: SAMPLE_CLUSTER,
    kubernetesVersion: ASSUMED_VERSION,
    targetKubernetesVersion: ASSUMED_VERSION,
    infrastructure: {},
    controlPlane: {},
    storageClasses: { isDefault: {}, hasOtherDefault: false },
  },
};

/** What a render of one version of an add-on shows. */
interface VersionTrial {
  problem?: Problem;
  /** A message for each object whose kind is not served. */
  unserved: string[];
}

/** Checks each add-on by itself, so that one problem does not hide the next. */
export async function lintCatalog(workspace: Workspace, catalog: CatalogFolder, fetches: boolean): Promise<Finding[]> {
  const names = new Set([...catalog.files.keys()].map((path) => path.split('/')[0] ?? ''));
  return (await Promise.all([...names].map((name) => lintAddon(workspace, catalog, name, fetches)))).flat();
}

async function lintAddon(
  workspace: Workspace,
  catalog: CatalogFolder,
  name: string,
  fetches: boolean,
): Promise<Finding[]> {
  const atStart = (message: string): LocatedMessage => ({
    file: join(catalog.folder, name, 'addon.yaml'),
    line: 1,
    message,
  });
  const toFinding = (problem: Problem): Finding => ({
    severity: problem.reason === 'SourceNotFound' ? 'warning' : 'error',
    ...(inCatalog(catalog, problem) ?? atStart(problem.message)),
  });
  const ownFiles = new Map([...catalog.files].filter(([path]) => path.startsWith(`${name}/`)));
  const addons = workspace.jobRenderer.catalog(ownFiles);
  if (isProblem(addons)) return [toFinding(addons)];

  const versions = addons.get(name) ?? [];
  const trials = await Promise.all(versions.map((version) => renderOnSample(workspace, name, version, fetches)));
  const problems = [
    ...trials.map(({ problem }) => problem).filter((problem) => problem !== undefined),
    ...(await expressionProblems(addons, catalog.files, workspace.settings.limits)),
  ];
  const unserved = trials.flatMap((trial) => trial.unserved);
  return [
    ...problems.map(toFinding),
    ...unserved.map((message): Finding => ({ severity: 'warning', ...atStart(message) })),
  ];
}

async function renderOnSample(
  workspace: Workspace,
  name: string,
  version: AddonVersion,
  fetches: boolean,
): Promise<VersionTrial> {
  const sources = [
    { entry: { kind: 'Addon', name }, versions: [{ ...version, kubernetes: undefined, unsupported: [] }] },
  ];
  const result = workspace.jobRenderer.render({ ...SAMPLE_JOB, sources });
  const objects = 'objects' in result ? result.objects : [];
  const unserved = objects.map(unservedKind).filter((message) => message !== undefined);
  const [chart] = 'needs' in result && Array.isArray(result.needs) ? result.needs : [];
  if (chart && fetches) return { unserved, problem: await addonChartProblem(workspace, chart, version) };
  if (isProblem(result) && isTrueBeyondSample(result)) return { unserved, problem: result };
  return { unserved };
}

/** Runs an add-on's chart with its default values, on a version of Kubernetes that the add-on is for. */
async function addonChartProblem(
  { parts: { charts, helm }, settings }: Workspace,
  request: ChartRequest,
  { kubernetes = '*' }: AddonVersion,
): Promise<Problem | undefined> {
  const set = { namespace: settings.proposal.namespace, name: request.entry.name };
  const chart = await charts.get(request.ref, { set, place: request.place, track: UNTRACKED });
  if (isProblem(chart)) return chart;
  const lowest = semver.satisfies(ASSUMED_VERSION, kubernetes) ? undefined : semver.minVersion(kubernetes);
  const version = lowest ? `v${lowest.version}` : ASSUMED_VERSION;
  const output = await helm.render(chart, request, { set: keyOf(set), cluster: '', version, revision: 1, apis: [] });
  return isProblem(output) ? output : undefined;
}
