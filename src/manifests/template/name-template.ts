import { LRUCache } from 'lru-cache';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { InputError } from '../errors.js';
import { clusterContext, type ClusterInputs } from './context.js';
import { toPlainText } from './skeleton.js';
import { compileTemplate, type Template } from './template.js';

const OBJECT_NAME = /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/;

// A name is short, cannot loop and has a small size limit, so it needs neither a thread nor a clock.
const BOUNDS = { limits: { ...DEFAULT_LIMITS, maxRenderBytes: 4096, maxAliasNodes: 0 }, now: () => 0 };

/** Renders the names in `valuesFrom`, which can use only `cluster`. */
export class NameTemplates {
  private readonly compiled = new LRUCache<string, Template>({ max: 500 });

  render(name: string, inputs: ClusterInputs): string {
    const rendered = name.includes('{{')
      ? toPlainText(this.compile(name)({ cluster: clusterContext(inputs) }, BOUNDS))
      : name;
    if (!OBJECT_NAME.test(rendered)) throw new InputError(`"${rendered}" is not a valid name`);
    return rendered;
  }

  private compile(name: string): Template {
    if (/\{\{~?\s*[#^]/.test(name))
      throw new InputError('a name cannot use blocks; use default to choose between names');
    const template = this.compiled.get(name) ?? compileTemplate(name);
    this.compiled.set(name, template);
    return template;
  }
}
