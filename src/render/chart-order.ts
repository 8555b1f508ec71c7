// Chooses which of a set's charts to render next. Each sees the APIs and the objects of those before it.
import { isProblem, type Problem } from '../api/reasons.js';
import { readIdentity } from '../charts/release/helm-storage.js';
import type { ChartRender } from '../charts/release/renderer.js';
import type { ChartRequest } from '../manifests/job.js';

export interface NextChart {
  request: ChartRequest;
  render: ChartRender;
}

/**
 * The first chart that renders, unless it looks up an object of another, which then goes before it. If none renders,
 * resolves to the problem of each.
 */
export async function renderNextChart(
  requests: readonly ChartRequest[],
  renderChart: (request: ChartRequest) => Promise<ChartRender | Problem>,
): Promise<NextChart | Problem[]> {
  const rendered: NextChart[] = [];
  const problems: Problem[] = [];
  for (const request of requests) {
    const render = await renderChart(request);
    if (isProblem(render)) problems.push({ ...render, origin: { entry: request.entry, isChart: true } });
    else if (render.lookups?.length || rendered.length > 0) rendered.push({ request, render });
    else return { request, render };
  }
  const needsNoOther = (chart: NextChart): boolean =>
    !rendered.some((other) => other !== chart && looksUpObjectOf(chart.render, other.render));
  return rendered.find(needsNoOther) ?? rendered[0] ?? problems;
}

function looksUpObjectOf({ lookups = [] }: ChartRender, { output }: ChartRender): boolean {
  if (lookups.length === 0) return false;
  const objects = output.files.map(({ text }) => readIdentity(text)).filter((object) => object !== undefined);
  return lookups.some(({ args: [, kind, , name] }) =>
    objects.some((object) => object.kind === kind && (!name || object.name === name)),
  );
}
