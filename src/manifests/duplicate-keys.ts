// Merges the items of a Pod's lists that have the same key. `kubectl apply` and Helm 3 accept such duplicates, but
// server-side apply refuses them.
import { groupKindOf } from '../api/object.js';
import { canonicalJson, copyJson, isJsonObject, stringAt, valueAt, type Json, type JsonObject } from '../lib/json.js';

const WORKLOAD = ['spec', 'template', 'spec'];

/** The path to the Pod spec in each kind that has one. */
const POD_SPECS: Record<string, string[] | undefined> = {
  '/Pod': ['spec'],
  '/PodTemplate': ['template', 'spec'],
  '/ReplicationController': WORKLOAD,
  'apps/DaemonSet': WORKLOAD,
  'apps/Deployment': WORKLOAD,
  'apps/ReplicaSet': WORKLOAD,
  'apps/StatefulSet': WORKLOAD,
  'batch/CronJob': ['spec', 'jobTemplate', ...WORKLOAD],
  'batch/Job': WORKLOAD,
};

/** The object with the duplicates in its Pod's lists merged into what the kubelet would make of them. */
export function withoutDuplicateKeys(object: JsonObject): JsonObject {
  const path = POD_SPECS[groupKindOf(object)];
  if (!path || !isJsonObject(valueAt(object, ...path))) return object;
  const copy = copyJson(object) as JsonObject;
  const pod = valueAt(copy, ...path) as JsonObject;
  mergeList(pod, 'imagePullSecrets', ({ name }) => name);
  mergeList(pod, 'hostAliases', ({ ip }) => ip, mergeHostAliases);
  const containers = [pod.containers, pod.initContainers].flat().filter(isJsonObject);
  for (const container of containers) {
    if (Array.isArray(container.env) && container.env.every(isJsonObject)) renameShadowed(container.env);
    mergeList(container, 'env', ({ name }) => name);
    mergeList(
      container,
      'ports',
      ({ containerPort, protocol }) => [containerPort ?? null, protocol || 'TCP'],
      mergePorts,
    );
  }
  return copy;
}

function mergeHostAliases(first: JsonObject, last: JsonObject): JsonObject {
  const firstNames = first.hostnames ?? [];
  const lastNames = last.hostnames ?? [];
  return { ...last, hostnames: [firstNames, lastNames].flat() };
}

/** Two names for one port cannot be merged, since a Service may refer to either. The API server then reports them. */
function mergePorts(first: JsonObject, last: JsonObject): JsonObject | undefined {
  if (first.name && last.name && first.name !== last.name) return undefined;
  return { ...first, ...last };
}

/**
 * In `env`, a `$(NAME)` refers to the definition of NAME before it. If a later definition would replace one that is
 * referred to, the earlier one is preserved under another name, and so are the references to it.
 */
function renameShadowed(env: JsonObject[]): void {
  const names = env.map((item) => stringAt(item, 'name'));
  for (const [index, definition] of env.entries()) {
    const name = names[index];
    const nextDefinition = names.indexOf(name, index + 1);
    if (nextDefinition === -1) continue;

    const newName = `${name}_SHADOWED_${index}`;
    for (const item of env.slice(index + 1, nextDefinition + 1)) {
      const value = stringAt(item, 'value');
      const changed = value?.replace(/\$\$|\$\(([^)]*)\)/g, (whole, used) => (used === name ? `$(${newName})` : whole));
      if (changed === undefined || changed === value) continue;
      item.value = changed;
      definition.name = newName;
    }
  }
}

/**
 * Merges the items of `parent[field]` that have the same key. By default the last item wins. If `merge` returns
 * undefined for any pair, the whole list is left as it is.
 */
function mergeList(
  parent: JsonObject,
  field: string,
  keyOfItem: (item: JsonObject) => Json | undefined,
  merge = (_first: JsonObject, last: JsonObject): JsonObject | undefined => last,
): void {
  const list = parent[field];
  if (!Array.isArray(list) || !list.every(isJsonObject)) return;
  const items = new Map<string, JsonObject>();
  for (const item of list) {
    const key = canonicalJson(keyOfItem(item));
    const first = items.get(key);
    const merged = first ? merge(first, item) : item;
    if (!merged) return;
    items.delete(key);
    items.set(key, merged);
  }
  parent[field] = [...items.values()];
}
