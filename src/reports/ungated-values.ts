// A cluster's own `valuesFrom` applies at once, for credentials and emergencies. An object that several clusters read is
// therefore a way past a rollout's waves and approvals.
import type { SetSpec, ValuesSource } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { InputError } from '../manifests/errors.js';
import { NeedsInput } from '../manifests/template/context.js';
import { renderName } from '../manifests/template/name-template.js';

export interface UngatedValues {
  /** The item of `valuesFrom`. */
  index: number;
  kind: ValuesSource['kind'];
  namespace: string;
  name: string;
  /** The names of the clusters that read the object. */
  clusters: string[];
}

/** The objects in the clusters' namespaces that a set with a rollout reads values from. */
export function findUngatedValues({ rollout, valuesFrom = [] }: SetSpec, members: readonly Member[]): UngatedValues[] {
  const byObject = new Map<string, UngatedValues>();
  for (const [index, { kind, from, name: template }] of valuesFrom.entries()) {
    if (!rollout || from === 'Set') continue;
    for (const { cluster, clusterName } of members) {
      const name = cluster && tryToRender(() => renderName(template, { cluster }));
      if (!cluster || !name) continue;
      const { namespace } = cluster.metadata;
      const key = `${index} ${namespace}/${name}`;
      const known = byObject.get(key) ?? { index, kind, namespace, name, clusters: [] };
      known.clusters.push(clusterName);
      byObject.set(key, known);
    }
  }
  return [...byObject.values()];
}

/** A name that cannot be rendered is reported by the render itself. */
function tryToRender(render: () => string): string | undefined {
  try {
    return render();
  } catch (error) {
    if (error instanceof InputError || error instanceof NeedsInput) return undefined;
    throw error;
  }
}
