// Decides which namespace, Clusters and sets a command's flags and arguments select.
import type { Cluster } from '../../api/cluster.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { admits } from '../../api/selector.js';
import { firstFew } from '../../lib/text.js';
import type { RenderingFlags, ServerFlags } from './flags.js';
import type { ManagementAccess } from './server.js';

const MAX_LISTED_CLUSTERS = 10;

export interface NamespaceScope {
  /** Undefined stands for all namespaces. */
  namespace: string | undefined;
  /** The same as words for a message: "in namespace fleet". */
  where: string;
}

/** Whether an argument, written as NAME or NAMESPACE/NAME, means this object. */
export function answersTo(object: NamespacedName, argument: string): boolean {
  return argument === object.name || argument === keyOf(object);
}

/** The test that --cluster and --selector stand for. */
export function clusterFilter(flags: Pick<RenderingFlags, 'cluster' | 'selector'>): (cluster: Cluster) => boolean {
  const { cluster: names, selector } = flags;
  return ({ metadata }) =>
    (!names || names.some((name) => answersTo(metadata, name))) && (!selector || admits(selector, metadata.labels));
}

/** The namespace that a command reads. A name that is written as namespace/name needs no -n. */
export function namespaceInScope(
  { allNamespaces }: ServerFlags,
  server: ManagementAccess,
  names: readonly string[] = [],
): NamespaceScope {
  const namespace = allNamespaces || names.some((name) => name.includes('/')) ? undefined : server.namespace;
  return { namespace, where: namespace ? `in namespace ${namespace}` : 'in any namespace' };
}

/** Throws if --cluster names a Cluster that does not exist. */
export function requireClusters(names: string[] | undefined, clusters: Cluster[], where: string): void {
  const missing = names?.find((name) => !clusters.some(({ metadata }) => answersTo(metadata, name)));
  if (!missing) return;
  const existing = clusters.map(({ metadata }) => metadata.name);
  const known = firstFew(existing, MAX_LISTED_CLUSTERS).replaceAll(';', ',');
  throw new Error(`there is no Cluster ${missing} ${where}${known && `; there are ${known}`}`);
}

/** A Cluster that is not on the management cluster has no resourceVersion. */
export function isOnlyInFiles({ metadata }: Cluster): boolean {
  return metadata.resourceVersion === '';
}
