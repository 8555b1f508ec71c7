// A Kustomization's variables. A set replaces them in its folder's objects, but Flux also does so in its own.
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import type { ResourceRef, SetSpec } from '../../api/set.js';
import { isJsonObject, valueAt, type Json, type JsonObject } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';
import type { VariableText } from '../../manifests/variables/expressions.js';
import { compileFields } from '../../manifests/variables/fields.js';
import { createExpander, isSwitchedOff } from '../../manifests/variables/substituter.js';
import { isHelmRelease, type KustomizationSpec } from './api.js';
import { carryData } from './data.js';
import type { FluxObjects, Kustomization } from './objects.js';
import type { ConversionScope } from './scope.js';

export type Lookup = { state: 'Known'; value: string } | { state: 'Unread'; holder: string } | { state: 'Unset' };

/** An object with those variables replaced that can be. */
export interface FilledObject {
  object: KubeObject;
  /** Why the others cannot. */
  unresolved?: string;
  /** It is a HelmRelease whose values are as they were written, for its set to fill. */
  hasVariables?: boolean;
}

interface Filled<T> {
  value: T;
  /** A sentence for each variable that may be in data that was not read, and for each other fault. */
  unread: string[];
  faults: string[];
}

/** Whether Flux replaces variables for a Kustomization. By default it does so only if it is given any. */
export function isSubstituted({ postBuild }: KustomizationSpec): boolean {
  const { substitute = {}, substituteFrom = [], substituteStrategy } = postBuild ?? {};
  return Object.keys(substitute).length + substituteFrom.length > 0 || substituteStrategy === 'Always';
}

/** The fields that give a set's entry the Kustomization's variables. */
export function convertVariables(
  kustomization: Kustomization,
  scope: ConversionScope,
): Pick<ResourceRef, 'substitute'> & Required<Pick<SetSpec, 'valuesFrom'>> {
  const { substitute = {}, substituteFrom = [] } = kustomization.spec.postBuild ?? {};
  // A set's `substitute` values are templates, while Flux's are literal text.
  const escaped = Object.entries(substitute).map(([name, value]) => [name, value.replaceAll('{{', '\\{{')] as const);
  return {
    substitute: isSubstituted(kustomization.spec) ? Object.fromEntries(escaped) : undefined,
    valuesFrom: substituteFrom.map((reference) => ({ ...carryData(kustomization, reference, scope), from: 'Set' })),
  };
}

/** A Kustomization's variables, as far as they can be known without a Secret's values. */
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

  /** How many of the ConfigMaps and Secrets that the variables come from have not been found. */
  get missing(): number {
    return this.layers.filter(({ data }) => data === undefined).length;
  }

  lookUp(variable: string): Lookup {
    for (const { name, data } of this.layers) {
      const value = valueAt(data, variable);
      if (!isJsonObject(data) || value === null) return { state: 'Unread', holder: name };
      if (typeof value === 'string') return { state: 'Known', value: value.replaceAll('\n', '') };
    }
    return { state: 'Unset' };
  }

  inObject(object: KubeObject & { spec?: object }): FilledObject {
    if (!isSubstituted(this.kustomization.spec) || isSwitchedOff(object as unknown as JsonObject)) return { object };
    const values = isHelmRelease(object) ? valueAt(object, 'spec', 'values') : undefined;
    const ofValues = this.fill(values);
    const hasVariables = ofValues.unread.length > 0;
    const { value, unread, faults } = this.fill(
      hasVariables ? { ...object, spec: { ...object.spec, values: {} } } : object,
    );
    const causes = [...new Set([...ofValues.faults, ...faults, ...unread])];
    const advice = 'Fill it in, or run migrate on the cluster, where Flux has done so';
    return {
      object: hasVariables ? ({ ...value, spec: { ...value.spec, values } } as KubeObject) : value,
      unresolved: causes.length > 0 ? `${causes.join('; ')}. ${advice}` : undefined,
      hasVariables,
    };
  }

  /** A variable that cannot be replaced stays as text. */
  private fill<T>(value: T): Filled<T> {
    const filled: Filled<T> = { value, unread: [], faults: [] };
    const expandStrictly = createExpander(DEFAULT_LIMITS, (name) => {
      const found = this.lookUp(name);
      if (found.state !== 'Unread') return found.state === 'Known' ? found.value : undefined;
      filled.unread.push(`the variable ${name} may be in ${found.holder}, which was not read`);
      return `\${${name}}`;
    });
    const expandPart = (part: VariableText[number]): string => {
      try {
        return expandStrictly([part]);
      } catch (error) {
        const name = error instanceof InputError ? error.facts.missing?.slice('values.'.length) : undefined;
        if (name === undefined) throw error;
        filled.faults.push(`the variable ${name} is not set`);
        return `\${${name}}`;
      }
    };
    try {
      const filler = compileFields((value ?? null) as Json, DEFAULT_LIMITS);
      // Each variable counts as unquoted, which gives the types that Flux has applied.
      if (filler) filled.value = filler({ expand: (parts) => parts.map(expandPart).join(''), isBuilt: false }) as T;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      filled.faults.push(error.message);
    }
    return filled;
  }
}
