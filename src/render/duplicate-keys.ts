// `kubectl apply` and Helm 3 accept a list with two items of one key, and server-side apply refuses it.
import { canonicalJson, copyJson, isJsonObject, valueAt, type Json, type JsonObject } from '../api/json.js';
import { groupKindOf } from '../api/object.js';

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
