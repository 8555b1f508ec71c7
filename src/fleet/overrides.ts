// A set's `overrides`: what its bindings may change.
import type { Binding } from '../api/binding.js';
import { Annotation } from '../api/names.js';
import { isAnnotated } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import { isJsonObject, type JsonObject } from '../lib/json.js';
import { namesOf, shorten } from '../lib/text.js';

const MAX_PATH_LENGTH = 200;

/** What the binding sets that its set does not allow, if anything. It names fields, and no value. */
export function overstepOf({ metadata, spec }: ResourceSet, binding: Binding | undefined): Problem | undefined {
  const { overrides } = spec;
  if (!overrides || !binding) return undefined;
  const { values, patches = [], revision, suspend } = binding.spec;
  const refused = [
    ...splitValues(values, overrides.values).refused.map((path) => shorten(`spec.values.${path}`, MAX_PATH_LENGTH)),
    overrides.patches === false && patches.length > 0 && 'spec.patches',
    overrides.revision === false && revision && 'spec.revision',
    overrides.suspend === false && suspend && 'spec.suspend',
    overrides.suspend === false && isAnnotated(binding, Annotation.paused) && `the annotation ${Annotation.paused}`,
  ].filter((one) => typeof one === 'string');
  if (refused.length === 0) return undefined;
  // A tenant may be unable to read the set, so the message says what it does allow.
  const hint = refused[0]?.startsWith('spec.values.')
    ? ` The values that it allows: ${namesOf(overrides.values ?? [], 20) || 'none'}.`
    : '';
  return newProblem(
    'OverrideNotAllowed',
    `The overrides of ClusterResourceSet ${metadata.name} do not allow ${namesOf(refused)}.${hint} The cluster keeps what it has, and gets no updates until the binding is corrected`,
  );
}

/** The binding with only the values and patches that its set allows. */
export function allowedPartOf({ spec: { overrides = {} } }: ResourceSet, binding: Binding): Binding {
  const { values, patches } = binding.spec;
  const allowed = {
    values: splitValues(values, overrides.values).kept,
    patches: overrides.patches === false ? undefined : patches,
  };
  return { ...binding, spec: { ...binding.spec, ...allowed } };
}

/** Above an allowed path only a map is allowed, since anything else would replace that path's siblings too. */
function splitValues(
  values: JsonObject = {},
  allowed: readonly string[] | undefined,
): { kept: JsonObject; refused: string[] } {
  if (!allowed) return { kept: values, refused: [] };
  const kept: [string, JsonObject[string]][] = [];
  const refused: string[] = [];
  for (const [key, value] of Object.entries(values)) {
    const below = allowed.flatMap((path) => (path.startsWith(`${key}.`) ? path.slice(key.length + 1) : []));
    if (allowed.includes(key)) kept.push([key, value]);
    else if (below.length > 0 && isJsonObject(value)) {
      const inner = splitValues(value, below);
      if (Object.keys(inner.kept).length > 0) kept.push([key, inner.kept]);
      refused.push(...inner.refused.map((path) => `${key}.${path}`));
    } else refused.push(key);
  }
  return { kept: Object.fromEntries(kept), refused };
}
