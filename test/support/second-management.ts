import { startController } from './controller.js';
import { Scenario } from './scenario.js';

const KINDS = ['Secret', 'ConfigMap', 'Cluster', 'ClusterResourceSet', 'AddonBinding'];

/** Copies a scenario's objects as they are now to another management cluster, as a restore would. `start` runs it. */
export async function secondManagement(s, server, isCopied = (_object) => true) {
  await server.createNamespace(s.namespace);
  const uids = new Map();
  for (const kind of KINDS) {
    for (const { apiVersion = 'v1', metadata, spec, data, type } of await s.management.list(kind, s.namespace)) {
      const { name, labels, annotations, finalizers, deletionTimestamp, uid } = metadata;
      const ownerReferences = metadata.ownerReferences?.map((owner) => ({ ...owner, uid: uids.get(owner.uid) }));
      const object = {
        apiVersion,
        kind,
        metadata: { name, labels, annotations, finalizers, ownerReferences },
        spec,
        data,
        type,
      };
      if (
        !name.includes(s.id) ||
        deletionTimestamp ||
        ownerReferences?.some((owner) => !owner.uid) ||
        !isCopied(object)
      )
        continue;
      uids.set(uid, (await server.apply(object, s.namespace))[0].metadata.uid);
    }
  }
  const copy = Object.assign(new Scenario(server, s.namespace, s.a, s.b), { id: s.id });
  return {
    s: copy,
    async start() {
      copy.controller = await startController(server.info.controllerAccess, { flags: [`--namespace=${s.namespace}`] });
    },
    stop: () => copy.controller?.stop('SIGKILL'),
  };
}
