// Builders for the tables of `src/plan`. Each makes the ordinary case, and a row gives only what differs from it.
import { FINALIZER, generatedBindingName, Label } from '../../src/api/names.js';
import { PeerInventories } from '../../src/inventory/claims.js';

export const SET = { namespace: 'fleet', name: 'network' };
export const MANAGER = 'outfitter/fleet/network';
export const ENTRY = { kind: 'ConfigMap', name: 'cni' };
export const [EARLIER, NOW, LATER] = ['11', '12', '13'].map((hour) => `2026-01-01T${hour}:00:00Z`) as [
  string,
  string,
  string,
];
export const MINUTE = 60_000;

export const PRUNE = 'outfitter.cluster.x-k8s.io/prune';
export const FOUND = { 'outfitter.cluster.x-k8s.io/found': 'true' };
export const PAUSED = { 'cluster.x-k8s.io/paused': '' };

const API_VERSIONS = {
  ClusterRole: 'rbac.authorization.k8s.io/v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
  DaemonSet: 'apps/v1',
  Job: 'batch/v1',
  Pool: 'example.com/v1',
};

/** From `Kind namespace/name` or `Kind name`. A name alone is a ConfigMap in `net`. */
export function id(text: string): any {
  const [kind = '', path = ''] = text.includes(' ') ? text.split(' ') : ['ConfigMap', `net/${text}`];
  const [name, namespace] = path.split('/').reverse();
  return { apiVersion: API_VERSIONS[kind] ?? 'v1', kind, namespace, name };
}

export function placed(text: string, more = {}): any {
  return { ...id(text), plural: 'things', hash: 'v1', entry: ENTRY, entries: [ENTRY], place: 'line 1', ...more };
}

/** An object that the set made, and owns. */
export function recorded(text: string, more = {}): any {
  return { ...id(text), entry: ENTRY, uid: `uid-${id(text).name}`, hash: 'v1', claim: 1, owned: true, ...more };
}

export function dropped(text: string, more = {}): any {
  return recorded(text, { claim: undefined, dropped: true, ...more });
}

export function inventory(objects: any[] = [], more = {}): any {
  const entries = [{ ...ENTRY, applied: true, lastAppliedTime: EARLIER }];
  return { format: 1, set: SET, strategy: 'Reconcile', revision: 'old', entries, objects, ...more };
}

export function inventoryOf(name: string, objects: any[], more = {}): any {
  return inventory(objects, { set: { ...SET, name }, ...more });
}

/** The set named `gone` no longer wants the cluster. */
export function peerInventories(inventories: any[] = [], unreadable: string[] = []): PeerInventories {
  return new PeerInventories(SET, inventories, ({ set }) => set.name !== 'gone', unreadable);
}

export function wanted(objects: any[], more = {}): any {
  const cluster = { namespace: 'fleet', name: 'east' };
  const entries = [ENTRY];
  return {
    set: SET,
    cluster,
    strategy: 'Reconcile',
    revision: 'new',
    listed: entries,
    entries,
    objects,
    releases: [],
    ...more,
  };
}

/** An item of `managedFields`. */
export function writer(manager: string, more = {}): any {
  return { manager, operation: manager.startsWith('outfitter') ? 'Apply' : 'Update', time: NOW, ...more };
}

export function selector(cni: string): any {
  return { matchLabels: { cni } };
}

export function wave(name: string, soak?: string): any {
  return { name, clusterSelector: { matchLabels: { tier: name } }, soak };
}

/** It selects `cni: flannel`, and its status has seen that selector. */
export function resourceSet(spec = {}, deletions = {}, metadata = {}): any {
  const clusterSelector = selector('flannel');
  return {
    metadata: { ...SET, uid: 'uid-set', finalizers: [FINALIZER], ...metadata },
    spec: { strategy: 'Reconcile', resources: [ENTRY], deletionPolicy: 'Delete', clusterSelector, ...spec },
    status: { deletions: { selectors: { clusterSelector }, ...deletions } },
  };
}

export function cluster(name: string, cni?: string, metadata = {}): any {
  return { metadata: { namespace: 'fleet', name, uid: `uid-${name}`, labels: cni ? { cni } : {}, ...metadata } };
}

/** The set's generated binding. Its UID is its cluster's name. */
export function binding(clusterName: string, metadata = {}, spec = {}): any {
  return {
    metadata: {
      namespace: 'fleet',
      name: generatedBindingName(clusterName, SET),
      uid: clusterName,
      creationTimestamp: NOW,
      labels: { [Label.generated]: 'true' },
      finalizers: [FINALIZER],
      ownerReferences: [{ uid: `uid-${clusterName}` }],
      ...metadata,
    },
    spec: { clusterName, setName: SET.name, setNamespace: SET.namespace, ...spec },
  };
}

export function namesIn(objects: readonly { name: string }[]): string[] {
  return objects.map(({ name }) => name);
}
