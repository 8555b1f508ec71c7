// Merges values as a render does, and notes where each came from.
import { isJsonObject, type Json, type JsonObject } from '../../lib/json.js';
import type { PlacedValues } from '../../manifests/job.js';

/** The keys are those of `-o json`. A `value` of null has removed what it overrode. */
export interface TracedValue {
  /** Keys joined by dots. A dot within a key is escaped, as for `helm --set`. */
  path: string;
  value: Json;
  from: string;
  /** What was there before, the latest first. An item has a `path` if that differs, as when a list replaces a map. */
  overrode?: { path?: string; value: Json; from: string }[];
}

/** A map of keys, or one value of any other type. */
type Branch = Map<string, Branch | TracedValue>;

/** Every value after the merge, sorted by path. `placed` has the lowest first. */
export function traceValues(placed: readonly PlacedValues[]): TracedValue[] {
  const root: Branch = new Map();
  for (const { place, values } of placed) merge(root, values, place, '');
  return listLeaves(root);
}

function merge(branch: Branch, values: JsonObject, from: string, prefix: string): void {
  for (const [key, value] of Object.entries(values)) {
    const path = prefix + key.replaceAll('.', '\\.');
    const earlier = branch.get(key);
    const wasMap = earlier instanceof Map || isJsonObject(earlier?.value);
    const isEmpty = isJsonObject(value) && Object.keys(value).length === 0;
    if (isEmpty && wasMap) continue;
    if (!isJsonObject(value) || isEmpty) {
      branch.set(key, withOverridden({ path, value, from }, earlier));
      continue;
    }
    const inner: Branch = earlier instanceof Map ? earlier : new Map();
    merge(inner, value, from, `${path}.`);
    const [first] = listLeaves(inner);
    if (first && !wasMap) Object.assign(first, withOverridden(first, earlier));
    branch.set(key, inner);
  }
}

function withOverridden(leaf: TracedValue, earlier: Branch | TracedValue | undefined): TracedValue {
  if (!earlier) return leaf;
  const overrode = (earlier instanceof Map ? listLeaves(earlier) : [earlier]).flatMap(
    ({ overrode: older = [], ...old }) =>
      [old, ...older].map(({ path = old.path, value, from }) => ({ ...(path !== leaf.path && { path }), value, from })),
  );
  return { ...leaf, overrode };
}

function listLeaves(branch: Branch): TracedValue[] {
  const sorted = [...branch].sort(([a], [b]) => (a < b ? -1 : 1));
  return sorted.flatMap(([, node]) => (node instanceof Map ? listLeaves(node) : node));
}
