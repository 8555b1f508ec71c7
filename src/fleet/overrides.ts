// A set's `overrides`: what its bindings may change.
import type { Binding } from '../api/binding.js';
import { Annotation } from '../api/names.js';
import { isAnnotated } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { ResourceSet, SetSpec } from '../api/set.js';
import { isJsonObject, type JsonObject } from '../lib/json.js';
import { listNames, shorten } from '../lib/text.js';

const MAX_PATH_LENGTH = 200;

/** What the binding sets that its set does not allow, if anything. The message names fields, and no value. */
export function checkOverrides({ metadata, spec }: ResourceSet, binding: Binding | undefined): Problem | undefined {
  const { overrides } = spec;
  if (!overrides || !binding) return undefined;
  const refusedValues = splitValues(binding.spec.values, overrides.values).refused;
  const refused = [
    ...refusedValues.map((path) => shorten(`spec.values.${path}`, MAX_PATH_LENGTH)),
    ...findRefusedFields(overrides, binding),
  ];
  if (refused.length === 0) return undefined;
  // A tenant may be unable to read the set, so the message says what it does allow.
  const allowedValues = listNames(overrides.values ?? [], 20) || 'none';
  const hint = refusedValues.length > 0 ? ` The values that it allows: ${allowedValues}.` : '';
  return newProblem(
    'OverrideNotAllowed',
    `The overrides of ClusterResourceSet ${metadata.name} do not allow ${listNames(refused)}.${hint} The cluster keeps what it has, and gets no updates until the binding is corrected`,
  );
}

/** What the binding sets, other than values, although `overrides` forbids it. */
function findRefusedFields(overrides: NonNullable<SetSpec['overrides']>, binding: Binding): string[] {
  const { patches = [], revision, suspend } = binding.spec;
  const refused: string[] = [];
  if (overrides.patches === false && patches.length > 0) refused.push('spec.patches');
  if (overrides.revision === false && revision) refused.push('spec.revision');
  if (overrides.suspend === false) {
    if (suspend) refused.push('spec.suspend');
    if (isAnnotated(binding, Annotation.paused)) refused.push(`the annotation ${Annotation.paused}`);
  }
  return refused;
}

/** The binding with only the values and patches that its set allows. */
export function withAllowedOverrides({ spec: { overrides = {} } }: ResourceSet, binding: Binding): Binding {
  const { values, patches } = binding.spec;
  const allowed = {
    values: splitValues(values, overrides.values).accepted,
    patches: overrides.patches === false ? undefined : patches,
  };
  return { ...binding, spec: { ...binding.spec, ...allowed } };
}

/**
 * Splits values into those at or below an allowed path, and the paths of the rest. Above an allowed path only a map is
 * allowed, since anything else would replace that path's siblings too.
 */
function splitValues(
  values: JsonObject = {},
  allowedPaths: readonly string[] | undefined,
): { accepted: JsonObject; refused: string[] } {
  if (!allowedPaths) return { accepted: values, refused: [] };
  const accepted: [string, JsonObject[string]][] = [];
  const refused: string[] = [];
  for (const [key, value] of Object.entries(values)) {
    const pathsBelow = allowedPaths
      .filter((path) => path.startsWith(`${key}.`))
      .map((path) => path.slice(key.length + 1));
    if (allowedPaths.includes(key)) {
      accepted.push([key, value]);
    } else if (pathsBelow.length > 0 && isJsonObject(value)) {
      const inner = splitValues(value, pathsBelow);
      if (Object.keys(inner.accepted).length > 0) accepted.push([key, inner.accepted]);
      refused.push(...inner.refused.map((path) => `${key}.${path}`));
    } else {
      refused.push(key);
    }
  }
  return { accepted: Object.fromEntries(accepted), refused };
}
