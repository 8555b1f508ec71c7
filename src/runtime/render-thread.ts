import { performance } from 'node:perf_hooks';
import { workerData } from 'piscina';
import type { Limits } from '../api/limits.js';
import type { Problem } from '../api/reasons.js';
import type { RenderJob, RenderResult, Source } from '../render/job.js';
import { Renderer } from '../render/renderer.js';

const renderer = new Renderer({ limits: workerData as Limits, now: () => performance.now() });

export function render(job: RenderJob): RenderResult {
  return renderer.render(job);
}

export function check(sources: Source[]): { problem?: Problem } {
  return { problem: renderer.check(sources) };
}

export default render;
