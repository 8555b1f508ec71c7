// `kubectl apply` and Helm 3 accept a list with two items of one key, and server-side apply refuses it.
import { groupKindOf } from '../api/object.js';
import { canonicalJson, copyJson, isJsonObject, stringAt, valueAt, type Json, type JsonObject } from '../lib/json.js';

const WORKLOAD = ['spec', 'template', 'spec'];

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
  mergeList(
    pod,
    'hostAliases',
    ({ ip }) => ip,
    (first, last) => ({ ...last, hostnames: [first.hostnames ?? [], last.hostnames ?? []].flat() }),
  );
  for (const container of [pod.containers, pod.initContainers].flat().filter(isJsonObject)) {
    if (Array.isArray(container.env) && container.env.every(isJsonObject)) renameShadowed(container.env);
    mergeList(container, 'env', ({ name }) => name);
    // Two names for one port cannot be merged, since a Service may refer to either. The API server then says so.
    mergeList(
      container,
      'ports',
      ({ containerPort, protocol }) => [containerPort ?? null, protocol || 'TCP'],
      (first, last) => (first.name && last.name && first.name !== last.name ? undefined : { ...first, ...last }),
    );
  }
  return copy;
}

/** A `$(NAME)` means the definition before it. If a later one replaces that, it is kept under another name. */
function renameShadowed(env: JsonObject[]): void {
  const names = env.map((item) => stringAt(item, 'name'));
  names.forEach((name, at) => {
    const next = names.indexOf(name, at + 1);
    const renamed = `${name}_SHADOWED_${at}`;
    for (const item of next === -1 ? [] : env.slice(at + 1, next + 1)) {
      const value = stringAt(item, 'value');
      const changed = value?.replace(/\$\$|\$\(([^)]*)\)/g, (whole, used) => (used === name ? `$(${renamed})` : whole));
      if (changed === undefined || changed === value) continue;
      item.value = changed;
      (env[at] as JsonObject).name = renamed;
    }
  });
}

/** By default the last item counts. A list in which `merge` gives up is left as it is. */
function mergeList(
  holder: JsonObject,
  field: string,
  keyOfItem: (item: JsonObject) => Json | undefined,
  merge = (_first: JsonObject, last: JsonObject): JsonObject | undefined => last,
): void {
  const list = holder[field];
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
  holder[field] = [...items.values()];
}
