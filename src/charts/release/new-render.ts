// Makes a new render of a chart for one cluster, and the record by which the inventory later tells whether it is current.
import { chartKey } from '../../api/chart.js';
import type { StoredRender } from '../../api/inventory.js';
import { groupOf } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { renderId } from '../../inventory/render-store.js';
import {
  apisDefinedBy,
  BARE_JOB,
  type ChartOutput,
  type ChartRequest,
  type RenderJob,
  type RenderResult,
} from '../../manifests/job.js';
import type { Requester } from '../../runtime/fair-slots.js';
import type { Chart } from '../fetch/archive.js';
import type { Helm } from '../helm/helm.js';
import type { HelmTarget } from '../helm/runner.js';
import { apisAskedAbout, groupsDefinedIn, traitsWith } from '../helm/traits.js';
import type { ChartLookups } from './lookups.js';

/** The cluster that Helm renders for, the release's revision, and the set that asks. */
export type RenderTarget = Omit<HelmTarget, 'lookup' | 'mode'>;

export interface NewRenderParts {
  helm: Pick<Helm, 'render'>;
  /** Parses manifests on a worker thread. */
  pool: { render(asker: Requester, job: RenderJob, superseded: () => boolean): Promise<RenderResult | undefined> };
}

/** What Helm printed, and the APIs that the render counts as served. */
export interface NewRender {
  output: ChartOutput;
  apis: readonly string[];
}

/** Renders the chart with the cluster's APIs and the set's own. Without `lookups`, no lookup finds anything. */
export async function renderWithCluster(
  parts: NewRenderParts,
  chart: Chart,
  request: ChartRequest,
  target: RenderTarget,
  lookups: ChartLookups | undefined,
): Promise<NewRender | Problem> {
  const apisInCrds = target.apis.length === 0 ? [] : await apisInCrdsFolder(parts, chart, request, target);
  if (isProblem(apisInCrds)) return apisInCrds;
  const apis = expectedApis(target.apis, request, apisInCrds);
  const lookup: HelmTarget['lookup'] = lookups && ((args) => lookups.answer(args));
  const output = await parts.helm.render(chart, request, { ...target, apis, lookup });
  return isProblem(output) ? output : { output, apis };
}

/** Makes a legacy render, as the version of Outfitter that stored none did: Helm is told only of the served APIs, and no lookup finds anything. */
export async function renderLegacy(
  { helm }: NewRenderParts,
  chart: Chart,
  request: ChartRequest,
  target: RenderTarget,
): Promise<NewRender | Problem> {
  const output = await helm.render(chart, request, { ...target, mode: 'plain' });
  return isProblem(output) ? output : { output, apis: expectedApis(target.apis, request, []) };
}

/** The inventory's record of a render. It notes the Kubernetes version and the APIs only if the chart reads them. */
export function recordRender(
  { output, apis }: NewRender,
  chart: Chart,
  request: ChartRequest,
  { revision, version }: RenderTarget,
): StoredRender {
  const traits = traitsWith(chart.traits, request.values);
  // The arrival of the APIs that the chart itself defines is no change to its release.
  const ownGroups = groupsDefinedIn(output.files);
  const asked = apisAskedAbout(traits).filter((api) => !ownGroups.has(groupOf(api)));
  return {
    id: renderId(output),
    name: request.release,
    namespace: request.namespace,
    revision,
    source: chartKey(request.ref),
    chart: chart.digest,
    input: output.input,
    kubeVersion: traits.kubeVersion ? version : undefined,
    apis: asked.length > 0 ? Object.fromEntries(asked.map((api) => [api, apis.includes(api)])) : undefined,
  };
}

/** The APIs that the cluster has once the set is applied. If the cluster lists none, Helm assumes its built-in list. */
function expectedApis(served: readonly string[], request: ChartRequest, apisInCrds: readonly string[]): string[] {
  if (served.length === 0) return [];
  return [...new Set([...served, ...(request.provided ?? []), ...apisInCrds])].sort();
}

/**
 * `helm install` creates the CRDs of the `crds` folders before it renders, so the chart sees their APIs. Finding them
 * takes a run of Helm, which is made only if the chart asks about one of its own APIs that the cluster lacks.
 */
async function apisInCrdsFolder(
  { helm, pool }: NewRenderParts,
  chart: Chart,
  request: ChartRequest,
  target: RenderTarget,
): Promise<string[] | Problem> {
  const traits = traitsWith(chart.traits, request.values);
  const isOwnAndUnserved = (api: string): boolean =>
    chart.traits.crdGroups.has(groupOf(api)) && !target.apis.includes(api);
  if (!apisAskedAbout(traits).some(isOwnAndUnserved)) return [];
  const output = await helm.render(chart, request, { ...target, revision: 1, mode: 'crds' });
  if (isProblem(output)) return output;
  const job = { ...BARE_JOB, sources: [{ entry: request.entry, files: output.files }] };
  const result = await pool.render(target, job, () => false);
  if (!result || 'needs' in result) return [];
  return isProblem(result) ? result : apisDefinedBy(result.objects);
}
