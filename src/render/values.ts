// The values that one cluster gets, in the order in which they are merged.
import type { Binding } from '../api/binding.js';
import { describeValuesSource } from '../api/set.js';
import type { Origin, Problem } from '../api/reasons.js';
import { inputProblem, within } from '../manifests/errors.js';
import type { PlacedValues } from '../manifests/job.js';
import { NeedsInput, type ClusterInputs, type LateInput } from '../manifests/template/context.js';
import { renderName } from '../manifests/template/name-template.js';
import { listSetValues, type ClusterRevision } from '../revisions/cluster-revision.js';
import { problemAmong } from '../revisions/revision.js';
import type { Track } from '../runtime/dependencies.js';
import { readValuesFrom, type DataObjects, type ReadValues } from '../sources/data/data-objects.js';

/** What an item of `valuesFrom` gives one cluster. `name` is the item's, with its template filled in. */
export type NamedValues = ReadValues & { name: string };

/** Later wins: the set's `values`, its value files, its layers, `valuesFrom`, and the binding. An add-on's defaults lie below. */
export function listClusterValues(
  revision: ClusterRevision,
  valuesFrom: readonly NamedValues[],
  binding: Binding | undefined,
): PlacedValues[] {
  const read = (revision.spec.valuesFrom ?? []).flatMap((source, index) => {
    const { name = '', values, secrets } = valuesFrom[index] ?? {};
    return values ? { place: describeValuesSource({ ...source, name }), values, secrets } : [];
  });
  return [...listSetValues(revision), ...read, { place: "the binding's values", values: binding?.spec.values ?? {} }];
}

/** Reads each item of `valuesFrom` that is not in the revision from the cluster's namespace. */
export async function readAllValuesFrom(
  objects: DataObjects,
  revision: ClusterRevision,
  inputs: ClusterInputs,
  track: Track,
): Promise<NamedValues[] | Problem | { needs: LateInput }> {
  const { namespace } = inputs.cluster.metadata;
  try {
    const reading = (revision.spec.valuesFrom ?? []).map(async (source, index) => {
      const shared = revision.valuesFrom[index];
      if (shared) return { ...shared, name: source.name };
      const origin: Origin = { field: { of: 'set', name: 'valuesFrom', index } };
      const name = within({ place: `valuesFrom[${index}].name`, origin }, () => renderName(source.name, inputs));
      return { ...(await readValuesFrom(objects, { ...source, name }, namespace, track)), name };
    });
    const all = await Promise.all(reading);
    return problemAmong(all) ?? (all as NamedValues[]);
  } catch (error) {
    return error instanceof NeedsInput ? { needs: error.input } : inputProblem(error);
  }
}
