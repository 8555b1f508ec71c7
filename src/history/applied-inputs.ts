// What a sync was rendered from, in a form that the next one can be compared with to say why it changed something.
import type { Binding } from '../api/binding.js';
import type { LayerSelection } from '../api/layers.js';
import { describeValuesSource } from '../api/set.js';
import type { DesiredState } from '../inventory/delta.js';
import { digestOf, sameJson } from '../lib/json.js';
import type { RenderInputs } from '../render/cluster-renderer.js';
import { digestsOfParts } from '../revisions/changes.js';
import { describeSelection } from '../revisions/cluster-revision.js';

/**
 * A digest of each input, by the name that messages give it. Some are digests of secrets, so they are never stored or
 * shown.
 */
type Digests = Record<string, string>;

export interface AppliedInputs {
  revision: string;
  selection?: LayerSelection;
  /** The parts of the revision that the cluster gets. */
  shared: Digests;
  /** The inputs that are the cluster's own. */
  own: Digests;
  /** The Kubernetes version that is desired, that is running and that a chart was given, each if the render read it. */
  kubernetes: (string | undefined)[];
}

/** `last` saves hashing the same revision again. */
export function digestInputs(
  used: RenderInputs,
  { releases }: DesiredState,
  binding: Binding,
  last: AppliedInputs | undefined,
): AppliedInputs {
  const { revision, cluster } = used;
  const own = Object.entries(listOwnInputs(used, binding)).filter(([, value]) => value !== undefined);
  const selection = describeSelection(revision);
  const isHashed = last?.revision === revision.id && sameJson(last.selection, selection);
  const givenToChart = releases.find(({ render }) => render?.kubeVersion)?.render?.kubeVersion;
  return {
    revision: revision.id,
    selection,
    shared: isHashed ? last.shared : digestsOfParts(revision),
    own: Object.fromEntries(own.map(([name, value]) => [name, digestOf(value)])),
    kubernetes: [cluster.targetKubernetesVersion, cluster.kubernetesVersion, givenToChart],
  };
}

function listOwnInputs(
  { revision, cluster: inputs, valuesFrom }: RenderInputs,
  { spec }: Binding,
): Record<string, unknown> {
  const { metadata, spec: clusterSpec } = inputs.cluster;
  const { topology, paused: _paused, ...restOfSpec } = clusterSpec ?? {};
  const ownValues: Record<string, unknown> = {};
  for (const [index, source] of (revision.spec.valuesFrom ?? []).entries()) {
    const { name = source.name, values } = valuesFrom[index] ?? {};
    if (source.from !== 'Set') ownValues[describeValuesSource({ ...source, name })] = values;
  }
  return {
    "the binding's values": spec.values,
    "the binding's patches": spec.patches,
    ...ownValues,
    "the Cluster's labels": metadata.labels,
    "the Cluster's annotations": metadata.annotations,
    "the Cluster's variables": topology?.variables,
    "the Cluster's spec": restOfSpec,
    "the infrastructure cluster's spec": inputs.infrastructure?.spec,
    "the control plane's spec": inputs.controlPlane?.spec,
  };
}
