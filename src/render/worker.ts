// The entry point of a rendering thread. pool.ts calls these functions by name.
import { performance } from 'node:perf_hooks';
import { workerData } from 'piscina';
import type { Limits } from '../api/limits.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { Catalog, Source } from '../manifests/job.js';
import type { CatalogFiles } from '../sources/catalog/format.js';
import { expressionProblems } from './catalog-checks.js';
import { Renderer } from './renderer.js';
import { TaskReceiver, type RenderReply, type RenderTask } from './transfer.js';

const { limits } = workerData as { limits: Limits };
const renderer = new Renderer({ limits, now: () => performance.now() });
const receiver = new TaskReceiver();

export function render(task: RenderTask): RenderReply {
  return receiver.answer(task, (job) => renderer.render(job));
}

export function check(sources: Source[]): { problem?: Problem } {
  return { problem: renderer.check(sources) };
}

export async function catalog(files: CatalogFiles): Promise<Catalog | Problem> {
  const read = renderer.catalog(files);
  if (isProblem(read)) return read;
  const [problem] = await expressionProblems(read, files, limits);
  return problem ?? read;
}

export default render;
