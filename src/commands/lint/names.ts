// Misspelt names that would otherwise go unnoticed, since whatever has an unknown name is ignored.
import { setOfBinding, type Binding } from '../../api/binding.js';
import { CLUSTER_GROUP } from '../../api/cluster.js';
import { GROUP, SET_KIND } from '../../api/names.js';
import { groupOf, nameOf } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import { explainMissingSet } from '../../reports/missing-sets.js';
import type { Finding } from '../../workspace/findings.js';
import type { Proposal } from '../../workspace/proposal.js';
import type { Remark } from './remarks.js';

/** The kinds of other API groups that Outfitter reads from files. */
const READ_KINDS = new Map([
  [CLUSTER_GROUP, ['Cluster']],
  ['', ['ConfigMap', 'Secret', 'Namespace']],
]);

/** Finds a kind in the wrong case or in the plural. */
export function misspeltKinds(proposal: Proposal): Finding[] {
  const findings: Finding[] = [];
  for (const object of proposal.everything) {
    const { apiVersion, kind, metadata } = object;
    const meant = READ_KINDS.get(groupOf(apiVersion))?.find(
      (known) => known !== kind && known.toLowerCase() === kind.toLowerCase().replace(/s$/, ''),
    );
    const located = meant && proposal.locate(object, ['kind'], `${kind} ${metadata.name}: kind: must be ${meant}`);
    if (located) findings.push({ ...located, severity: 'error' });
  }
  return findings;
}

/**
 * Finds the names in `dependsOn` that no set has. A name in another namespace is checked only if the files have sets
 * of that namespace, since a tenant's files do not contain the fleet's sets.
 */
export function unknownDependencies(proposal: Proposal, { metadata, spec }: ResourceSet): Remark[] {
  const remarks: Remark[] = [];
  for (const [index, { name, namespace = metadata.namespace }] of (spec.dependsOn ?? []).entries()) {
    const peers = proposal.sets.filter((set) => set.metadata.namespace === namespace);
    if (!name || peers.length === 0 || proposal.isInvalid(GROUP, SET_KIND.kind, { namespace, name })) continue;
    if (peers.some((set) => set.metadata.name === name)) continue;
    const message = `no set in the files is named ${name}, and ${metadata.name} waits until there is one`;
    remarks.push({ path: ['spec', 'dependsOn', index], message });
  }
  return remarks;
}

/** A binding's set may be in other files. It counts as unknown if the files have a likely one, or others of its namespace. */
export function unknownSet(proposal: Proposal, binding: Binding): Remark[] {
  const wanted = setOfBinding(binding);
  if (proposal.find(GROUP, SET_KIND.kind, wanted) || proposal.isInvalid(GROUP, SET_KIND.kind, wanted)) return [];
  const { message, hasHint } = explainMissingSet(binding, proposal.sets.map(nameOf));
  const hasPeers = proposal.sets.some(({ metadata }) => metadata.namespace === wanted.namespace);
  return hasHint || hasPeers ? [{ path: ['spec', 'setName'], message }] : [];
}
