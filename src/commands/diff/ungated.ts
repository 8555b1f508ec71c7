import { nameOf, type DataObject, type NamespacedName } from '../../api/object.js';
import type { ResourceSet, ValuesSource } from '../../api/set.js';
import { sameJson } from '../../lib/json.js';
import { count } from '../../lib/text.js';
import { findUngatedValues } from '../../reports/ungated-values.js';
import type { Workspace } from '../../workspace/workspace.js';

/** Reads a ConfigMap or a Secret as it is before the change. */
type ReadBefore = (kind: ValuesSource['kind'], name: NamespacedName) => Promise<DataObject | undefined>;

/** A sentence for each object of `valuesFrom` that the files change, and that takes effect past the set's rollout. */
export async function describeUngated(
  { fleet, settings }: Workspace,
  set: ResourceSet | undefined,
  readBefore: ReadBefore,
): Promise<string[] | undefined> {
  const sentences = new Set<string>();
  for (const values of set ? findUngatedValues(set.spec, fleet.membersOf(nameOf(set))) : []) {
    const { kind, namespace, name, clusters } = values;
    const written = settings.proposal.find<DataObject>('', kind, values);
    if (!written || sameJson(written.data ?? {}, (await readBefore(kind, { namespace, name }))?.data ?? {})) continue;
    sentences.add(
      `${kind} ${name} is in valuesFrom, so its change reaches ${count(clusters.length, 'cluster')} at once, with no waves or approvals`,
    );
  }
  return sentences.size > 0 ? [...sentences] : undefined;
}
