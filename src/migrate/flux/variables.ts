// A set replaces variables in its folder's objects. These are the other places where Flux does: its patches, and its own objects.
import type { Patch } from '../../api/fields.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { isJsonObject, stringAt, valueAt, type Json } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import { compileFields } from '../../manifests/variables/fields.js';
import { expander } from '../../manifests/variables/substituter.js';
import { KUSTOMIZE_GROUP, type KustomizationSpec } from './api.js';
import type { FluxObjects, Kustomization } from './objects.js';

/** Flux leaves the text alone if it is given no variable. */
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
      const found = objects.find(kustomization, reference);
      return { name: describeObject(reference), data: found && (valueAt(found.object, 'data') ?? {}) };
    });
    this.layers = [{ name: 'substitute', data: substitute }, ...read.reverse()];
  }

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
    const { value, unresolved } = isOff ? { value: object, unresolved: undefined } : this.fill(object);
    return {
      object: value,
      unresolved:
        unresolved && `${unresolved}. Fill in its variables, or run migrate on the cluster, where Flux has done so`,
    };
  }

  private fill<T>(value: T): { value: T; unresolved?: string } {
    try {
      const fill = isSubstituted(this.kustomization.spec) && compileFields(value as Json, DEFAULT_LIMITS);
      // Each variable counts as unquoted, which gives the types that Flux has applied.
      const context = { expand: expander(DEFAULT_LIMITS, (name) => this.lookUp(name)), isBuilt: false };
      return { value: fill ? (fill(context) as T) : value };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return {
        value,
        unresolved: error.facts.missing
          ? `the variable ${error.facts.missing.slice('values.'.length)} is not set`
          : error.message,
      };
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
