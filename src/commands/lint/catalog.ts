import { join } from 'node:path';
import semver from 'semver';
import { keyOf } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { BARE_JOB, type AddonVersion, type ChartRequest } from '../../manifests/job.js';
import { healthCheckProblems } from '../../render/catalog-checks.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import type { CatalogFolder, Finding, Located } from '../../workspace/findings.js';
import { isTrueBeyondSample, SAMPLE } from '../../workspace/missing-inputs.js';
import { ASSUMED_VERSION } from '../../workspace/preview.js';
import type { Workspace } from '../../workspace/workspace.js';
import { inCatalog } from '../shared/locator.js';
import { unservedKind } from './kinds.js';

/** Checks each add-on by itself, so that one problem does not hide the next. */
export async function lintCatalog(workspace: Workspace, catalog: CatalogFolder, fetches: boolean): Promise<Finding[]> {
  const { jobRenderer } = workspace;
  const names = new Set([...catalog.files.keys()].map((path) => path.split('/')[0] ?? ''));
  const inputs = {
    cluster: SAMPLE,
    kubernetesVersion: ASSUMED_VERSION,
    targetKubernetesVersion: ASSUMED_VERSION,
    infrastructure: {},
    controlPlane: {},
  };
  const job = { ...BARE_JOB, inputs };
  const linting = [...names].map(async (name) => {
    const read = jobRenderer.catalog(new Map([...catalog.files].filter(([path]) => path.startsWith(`${name}/`))));
    const unserved: string[] = [];
    const renderOnSample = async (version: AddonVersion): Promise<Problem | []> => {
      const sources = [{ entry: { kind: 'Addon', name }, versions: [{ ...version, kubernetes: undefined }] }];
      const result = jobRenderer.render({ ...job, sources });
      if ('objects' in result) unserved.push(...result.objects.flatMap((object) => unservedKind(object) ?? []));
      const [chart] = 'needs' in result && Array.isArray(result.needs) ? result.needs : [];
      if (chart && fetches) return (await addonChartProblem(workspace, chart, version)) ?? [];
      return isProblem(result) && isTrueBeyondSample(result) ? result : [];
    };
    const problems = isProblem(read)
      ? [read]
      : [
          ...(await Promise.all((read.get(name) ?? []).map(renderOnSample))).flat(),
          ...(await healthCheckProblems(read, catalog.files, workspace.settings.limits)),
        ];
    const atStart = (message: string): Located => ({
      file: join(catalog.folder, name, 'addon.yaml'),
      line: 1,
      message,
    });
    const faults = problems.map((problem): Finding => {
      const severity = problem.reason === 'SourceNotFound' ? 'warning' : 'error';
      return { severity, ...(inCatalog(catalog, problem) ?? atStart(problem.message)) };
    });
    return [...faults, ...unserved.map((message): Finding => ({ severity: 'warning', ...atStart(message) }))];
  });
  return (await Promise.all(linting)).flat();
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
