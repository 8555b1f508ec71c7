// Replaces a Kustomization's variables where a set will not. A set replaces them in its folder's objects, but Flux also
// does so in the Kustomization's patches and in Flux's own objects.
import type { Patch } from '../../api/fields.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { isJsonObject, stringAt, valueAt, type Json } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { compileFields } from '../../manifests/variables/fields.js';
import { createExpander } from '../../manifests/variables/substituter.js';
import { KUSTOMIZE_GROUP, type KustomizationSpec } from './api.js';
import type { FluxObjects, Kustomization } from './objects.js';

/** Whether Flux replaces variables for a Kustomization. By default it does so only if it is given any. */
export function isSubstituted({ postBuild }: KustomizationSpec): boolean {
  const { substitute = {}, substituteFrom = [], substituteStrategy } = postBuild ?? {};
  return Object.keys(substitute).length + substituteFrom.length > 0 || substituteStrategy === 'Always';
}

/** A Kustomization's variables, as far as they can be known without reading a Secret. */
export class Variables {
  /** The layer that wins comes first. A layer without `data` was not read. */
  private readonly layers: { name: string; data?: Json }[];

  constructor(
    private readonly kustomization: Kustomization,
    objects: FluxObjects,
  ) {
    const { substitute = {}, substituteFrom = [] } = kustomization.spec.postBuild ?? {};
    const read = substituteFrom.map((reference) => {
      const source = objects.find(kustomization, reference);
      return { name: describeObject(reference), data: source && (valueAt(source.object, 'data') ?? {}) };
    });
    this.layers = [{ name: 'substitute', data: substitute }, ...read.reverse()];
  }

  /** Whether every ConfigMap that the variables come from has been found. */
  get isComplete(): boolean {
    return this.layers.every(({ name, data }) => data !== undefined || name.startsWith('Secret'));
  }

  inPatches(patches: Patch[]): Patch[] {
    const { notes, obstacles } = this.kustomization.remarks;
    return patches.map((patch) => {
      const { value, unresolved } = this.fill(patch);
      if (unresolved) obstacles.push(`In a patch, ${unresolved}. Variables in a set's patches are not replaced`);
      else if (value !== patch) notes.push("The variables in its patches are replaced with today's values");
      return value;
    });
  }

  inObject(object: KubeObject): { object: KubeObject; unresolved?: string } {
    const isOff = ['labels', 'annotations'].some(
      (map) => stringAt(object.metadata, map, `${KUSTOMIZE_GROUP}/substitute`) === 'disabled',
    );
    if (isOff) return { object };
    const { value, unresolved } = this.fill(object);
    if (!unresolved) return { object: value };
    const advice = 'Fill in its variables, or run migrate on the cluster, where Flux has done so';
    return { object: value, unresolved: `${unresolved}. ${advice}` };
  }

  /** If a variable cannot be replaced, the value is returned unchanged, and `unresolved` says why. */
  private fill<T>(value: T): { value: T; unresolved?: string } {
    if (!isSubstituted(this.kustomization.spec)) return { value };
    try {
      const fill = compileFields(value as Json, DEFAULT_LIMITS);
      if (!fill) return { value };
      // Each variable counts as unquoted, which gives the types that Flux has applied.
      const context = { expand: createExpander(DEFAULT_LIMITS, (name) => this.lookUp(name)), isBuilt: false };
      return { value: fill(context) as T };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const { missing } = error.facts;
      if (!missing) return { value, unresolved: error.message };
      return { value, unresolved: `the variable ${missing.slice('values.'.length)} is not set` };
    }
  }

  private lookUp(variable: string): string | undefined {
    for (const { name, data } of this.layers) {
      if (!isJsonObject(data)) throw new InputError(`the variable ${variable} may be in ${name}, which was not read`);
      const value = valueAt(data, variable);
      if (typeof value === 'string') return value.replaceAll('\n', '');
    }
    return undefined;
  }
}
