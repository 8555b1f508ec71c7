// What a sync was rendered from, in a form that the next one can be compared with to say why it changed something.
import type { Binding } from '../api/binding.js';
import { describeValuesSource } from '../api/set.js';
import type { DesiredState } from '../inventory/delta.js';
import { digestOf } from '../lib/json.js';
import type { RenderInputs } from '../render/cluster-renderer.js';
import { digestsOfParts } from '../revisions/revision.js';

/** By the input's name in messages. Some are digests of secrets, so they are never stored or shown. */
export type Digests = Record<string, string>;

export interface AppliedInputs {
  revision: string;
  /** The parts of the revision. */
  shared: Digests;
  /** What is the cluster's own. */
  own: Digests;
  /** The Kubernetes version that is desired, that is running and that a chart was given, each if the render read it. */
  kubernetes: (string | undefined)[];
}

/** `last` saves hashing the same revision again. */
export function appliedInputsOf(
  { revision, cluster: inputs, layers }: RenderInputs,
  { releases }: DesiredState,
  { spec }: Binding,
  last: AppliedInputs | undefined,
): AppliedInputs {
  const { metadata, spec: clusterSpec } = inputs.cluster;
  const { topology, paused: _paused, ...restOfSpec } = clusterSpec ?? {};
  const ownLayers = (revision.spec.valuesFrom ?? []).flatMap((source, index): [string, unknown][] =>
    source.from === 'Set' ? [] : [[describeValuesSource(source), layers[index]?.values]],
  );
  const own = Object.entries({
    "the binding's values": spec.values,
    "the binding's patches": spec.patches,
    ...Object.fromEntries(ownLayers),
    "the Cluster's labels": metadata.labels,
    "the Cluster's annotations": metadata.annotations,
    "the Cluster's variables": topology?.variables,
    "the Cluster's spec": restOfSpec,
    "the infrastructure cluster's spec": inputs.infrastructure?.spec,
    "the control plane's spec": inputs.controlPlane?.spec,
  });
  const ofChart = releases.find(({ render }) => render?.kubeVersion)?.render?.kubeVersion;
  return {
    revision: revision.id,
    shared: last?.revision === revision.id ? last.shared : digestsOfParts(revision),
    own: Object.fromEntries(own.flatMap(([name, value]) => (value === undefined ? [] : [[name, digestOf(value)]]))),
    kubernetes: [inputs.targetKubernetesVersion, inputs.kubernetesVersion, ofChart],
  };
}
