// What the upgrade test compares before and after. None of it depends on how Outfitter stores its state.
import { condition } from '../scenario.js';
import { CLUSTERS } from './first-fleet.js';

const MANAGED = 'outfitter.cluster.x-k8s.io/managed';
export const OWN_KINDS = ['ClusterResourceSet', 'AddonBinding', 'AddonCatalog'];
const ADDON_KINDS = [
  'Namespace',
  'ConfigMap',
  'Secret',
  'ServiceAccount',
  'ClusterRole',
  'ClusterRoleBinding',
  'RoleBinding',
  'DaemonSet',
  'Deployment',
];

const byName = (objects, pick) => Object.fromEntries(objects.map((object) => [object.metadata.name, pick(object)]));
const withoutMessage = ({ message: _message, ...rest }) => rest;
const isOutfitters = ({ namespace, name }) => namespace === 'kube-system' && name?.startsWith('outfitter-');

/** Every add-on object and hook in the workload clusters, whole, with its resourceVersion. */
export async function addonObjects(s) {
  const found = {};
  for (const cluster of CLUSTERS) {
    for (const kind of ADDON_KINDS) {
      for (const object of await s[cluster].list(kind)) {
        const { namespace, name, labels } = object.metadata;
        if ((namespace === s.id || labels?.[MANAGED]) && !(kind === 'Secret' && isOutfitters(object.metadata)))
          found[`${cluster} ${kind} ${name}`] = object;
      }
    }
  }
  return found;
}

/** What the management cluster says of the fleet. Messages are left out, since their wording may change. */
export async function reports(s, core) {
  const [sets, bindings, catalogs, events] = await Promise.all(
    [...OWN_KINDS, 'Event'].map((kind) => s.management.list(kind, s.namespace)),
  );
  const isOurs = ({ metadata }) => metadata.name.startsWith(s.id);
  const common = (object) => {
    const { status, reason, lastTransitionTime } = condition(object);
    return { uid: object.metadata.uid, ready: { status, reason, lastTransitionTime } };
  };
  return {
    sets: byName(sets.filter(isOurs), (set) => {
      const { revision, clusters, rollout, approvals = [] } = set.status;
      return {
        ...common(set),
        revision,
        clusters,
        rollout: rollout ? withoutMessage(rollout) : null,
        approvals: approvals.map(withoutMessage),
      };
    }),
    bindings: byName(bindings.filter(isOurs), (binding) => {
      const { appliedRevision, resources, history = [] } = binding.status;
      const holds = ['UpgradeHold', 'TeardownHold'].map((type) => condition(binding, type)?.reason ?? null);
      return { ...common(binding), appliedRevision, resources, history, holds };
    }),
    catalogs: byName(catalogs, (catalog) => ({ ...common(catalog), commit: catalog.status.commit })),
    rolloutsStarted: events
      .filter(({ reason }) => reason === 'RolloutStarted')
      .map(({ message, count }) => [message, count ?? 1]),
    coreFlags: await Promise.all(CLUSTERS.map((cluster) => core.flags(cluster))),
  };
}

/**
 * Returns a function that lists, for each cluster, the controller's writes since the last call, its own Secrets aside.
 * Each call begins where the last one ended, so a write that comes late fails a later test.
 */
export function followWrites(s) {
  const all = (cluster) =>
    s[cluster].writes().filter((write) => !(write.resource === 'secrets' && isOutfitters(write)));
  const seen = Object.fromEntries(CLUSTERS.map((cluster) => [cluster, all(cluster).length]));
  const news = (cluster) => {
    const writes = all(cluster).slice(seen[cluster]);
    seen[cluster] += writes.length;
    return writes.map(({ verb, code, name }) => `${code === 201 ? 'create' : verb} ${name}`);
  };
  return () => ({ a: news('a'), b: news('b') });
}

/** Every write for the fleet so far, on any server, with statuses and Outfitter's own Secrets. A barrier's are left out. */
export function allWrites(s) {
  const isOfFleet = ({ uri, name }) => [s.id, 'platform'].some((word) => `${uri} ${name}`.includes(word));
  const byServer = { management: s.management.writes().filter(isOfFleet), a: s.a.writes(), b: s.b.writes() };
  return Object.entries<any>(byServer).flatMap(([server, writes]) =>
    writes.map(({ verb, resource, name, subresource = '' }) => `${server} ${verb} ${resource} ${name} ${subresource}`),
  );
}
