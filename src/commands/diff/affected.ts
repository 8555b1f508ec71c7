// Which sets on which clusters the files bear on.
import { CLUSTER_GROUP, type Cluster } from '../../api/cluster.js';
import { GROUP } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { isData, type ResourceSet } from '../../api/set.js';
import { pairKey, type FleetIndex, type Pair } from '../../fleet/fleet-index.js';
import { isWanted, staysOnCluster } from '../../fleet/pairing.js';
import { SOURCE_KINDS } from '../../revisions/source-kinds.js';
import type { Proposal } from '../../workspace/proposal.js';
import type { Workspace } from '../../workspace/workspace.js';

/** The pairs that the files add or take away, and the wanted pairs that have an input among the files. */
export function affectedPairs(workspace: Workspace, before: FleetIndex, cluster: Cluster): Pair[] {
  const old = before.clusters.get(cluster.metadata);
  const earlierPairs = old ? before.pairsOfCluster(old) : [];
  const pairs = new Map(
    [...workspace.fleet.pairsOfCluster(cluster), ...earlierPairs].map((pair) => [pairKey(pair), pair]),
  );
  return [...pairs.values()].filter((pair) => isAffected(workspace, before, cluster, pair));
}

function isAffected(workspace: Workspace, before: FleetIndex, cluster: Cluster, pair: Pair): boolean {
  const { fleet, settings } = workspace;
  const isInFiles = (object: KubeObject, group = GROUP): boolean =>
    settings.proposal.find(group, object.kind, object.metadata) !== undefined;
  const view = fleet.view(pair);
  const { set, bindings } = view;
  if (!set) return false;
  const earlier = before.pairing(pair);
  // An uninstall that is retained already stays so unless the files undo it.
  const wasWanted = isWanted(earlier) || (staysOnCluster(earlier) && isInFiles(set));
  if (!isWanted(fleet.pairingOf(view))) return wasWanted;
  if (!wasWanted) return true;
  return (
    isInFiles(cluster, CLUSTER_GROUP) ||
    [set, ...bindings].some((object) => isInFiles(object)) ||
    set.spec.resources.some((entry) => hasLocalSource(workspace, set.metadata.namespace, entry)) ||
    (set.spec.valueFiles ?? []).some(
      ({ sourceRef }) => workspace.checkouts.findRoot(set.metadata.namespace, sourceRef) !== undefined,
    ) ||
    hasValuesInFiles(settings.proposal, set, cluster) ||
    hasProviderInFiles(settings.proposal, cluster)
  );
}

function hasLocalSource(
  { catalogs, checkouts, settings: { proposal } }: Workspace,
  namespace: string,
  entry: ResourceSet['spec']['resources'][number],
): boolean {
  const { kind, name = '' } = SOURCE_KINDS[entry.kind].sourceRef(entry) ?? {};
  if (!kind) return false;
  if (!isData(entry) && checkouts.findRoot(namespace, { kind, name }) !== undefined) return true;
  const source = { namespace, name };
  if (kind !== 'AddonCatalog') return proposal.find('', kind, source) !== undefined;
  return catalogs.findFolder(source) !== undefined || proposal.find(GROUP, kind, source) !== undefined;
}

function hasValuesInFiles(proposal: Proposal, set: ResourceSet, cluster: Cluster): boolean {
  return (set.spec.valuesFrom ?? []).some(({ kind, name, from }) => {
    const { namespace } = from === 'Set' ? set.metadata : cluster.metadata;
    // A name that is a template may stand for any object of the kind.
    const mayBeMeant = (candidate: string): boolean => name.includes('{{') || candidate === name;
    return proposal.all('', kind).some(({ metadata }) => metadata.namespace === namespace && mayBeMeant(metadata.name));
  });
}

function hasProviderInFiles(proposal: Proposal, { metadata: { namespace }, spec }: Cluster): boolean {
  const refs = [spec?.infrastructureRef, spec?.controlPlaneRef];
  return refs.some((ref) => ref && proposal.hasAny(ref.kind, { namespace, name: ref.name }));
}
