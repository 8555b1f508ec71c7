// The short templates that choose a cluster's inputs: a name in `valuesFrom`, and a path in `valueFiles`. They see only `cluster`.
import { LRUCache } from 'lru-cache';
import type { Cluster } from '../../api/cluster.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { InputError } from '../errors.js';
import { clusterContext, NeedsInput, type ClusterInputs } from './context.js';
import { toPlainText } from './skeleton.js';
import { compileTemplate, type Template } from './template.js';

const OBJECT_NAME = /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/;
const EXPRESSION = /\{\{.*?\}\}+/;

// A name is short, cannot loop and has a small size limit, so it needs neither a thread nor a clock.
const BOUNDS = { limits: { ...DEFAULT_LIMITS, maxRenderBytes: 4096, maxAliasNodes: 0 }, now: () => 0 };

const compiled = new LRUCache<string, Template>({ max: 2000 });

export function renderName(name: string, inputs: ClusterInputs): string {
  const rendered = renderText(name, inputs);
  if (!OBJECT_NAME.test(rendered)) throw new InputError(`"${rendered}" is not a valid name`);
  return rendered;
}

/** A path reads the Cluster object alone, so that a rollout can tell which file a cluster gets without calling it. */
export function renderPath(path: string, cluster: Cluster): string {
  let rendered: string;
  try {
    rendered = renderText(path, { cluster });
  } catch (error) {
    if (!(error instanceof NeedsInput)) throw error;
    throw new InputError(`a path can read only what is in the Cluster object, and this needs its ${error.input}`);
  }
  const steps = rendered.split('/');
  const written = splitAtExpressions(path).join('x').split('/');
  const leavesItsStep = (step: string, index: number): boolean => /^\.{0,2}$/.test(step) && step !== written[index];
  if (steps.length !== written.length || steps.some(leavesItsStep))
    throw new InputError(`it gives "${rendered}", but an expression must stay within one name of the path`);
  return rendered;
}

/** Throws for a path whose template is malformed. */
export function checkPathTemplate(path: string): void {
  if (path.includes('{{')) compile(path);
}

/** The texts before, between and after a template's expressions. */
export function splitAtExpressions(template: string): string[] {
  return template.split(EXPRESSION);
}

function renderText(text: string, inputs: ClusterInputs): string {
  return text.includes('{{') ? toPlainText(compile(text)({ cluster: clusterContext(inputs) }, BOUNDS)) : text;
}

function compile(text: string): Template {
  if (/\{\{~?\s*[#^]/.test(text)) throw new InputError('a name cannot use blocks; use default to choose between names');
  const template = compiled.get(text) ?? compileTemplate(text);
  compiled.set(text, template);
  return template;
}
