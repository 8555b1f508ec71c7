// What a template is told of a cluster's StorageClasses, so that an add-on's class does not become a second default.
import type { KubeObject } from '../api/object.js';
import type { LiveCluster } from '../charts/release/installed.js';
import { pathOf } from '../kube/paths.js';
import type { StorageClasses } from '../manifests/template/context.js';

const STORAGE_CLASSES = { apiVersion: 'storage.k8s.io/v1', plural: 'storageclasses' };

/** Kubernetes still honours the second. */
const DEFAULT_MARKS = [
  'storageclass.kubernetes.io/is-default-class',
  'storageclass.beta.kubernetes.io/is-default-class',
];

/** With no cluster to ask, there is taken to be no class. */
export async function readStorageClasses(live: LiveCluster | undefined): Promise<StorageClasses> {
  if (!live) return { isDefault: {}, hasOtherDefault: false };
  const describe = ({ metadata }: KubeObject): [string, boolean] => [
    metadata.name,
    DEFAULT_MARKS.some((mark) => metadata.annotations?.[mark] === 'true'),
  ];
  const { items } = await live.connection.client.list(pathOf(STORAGE_CLASSES, {}), { metadata: 'list' }, describe);
  const own = (live.store.inventory?.objects ?? []).filter(({ kind }) => kind === 'StorageClass');
  const isOwn = (name: string): boolean => own.some((object) => object.name === name);
  return {
    isDefault: Object.fromEntries(items),
    hasOtherDefault: items.some(([name, isDefault]) => isDefault && !isOwn(name)),
  };
}
