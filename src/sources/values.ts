import type { JsonObject } from '../api/json.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { ValuesSource } from '../api/set.js';
import type { Track } from '../runtime/dependencies.js';
import type { DataObjects } from './data-objects.js';

/** What one item of `valuesFrom` adds. */
export interface ValuesLayer {
  values: JsonObject;
  /** The values that came from a Secret. */
  secrets: string[];
}

export async function readValuesLayer(
  objects: DataObjects,
  { kind, name, as, optional }: ValuesSource,
  namespace: string,
  track: Track,
): Promise<ValuesLayer | Problem> {
  const found = await objects.values({ kind, namespace, name }, track);
  if (!isProblem(found)) {
    const secrets = kind === 'Secret' ? (Object.values(found.data) as string[]) : [];
    return { values: as === undefined ? found.data : { [as]: found.data }, secrets };
  }
  if (found.reason === 'SourceNotFound' && optional) return { values: {}, secrets: [] };
  return { ...found, message: `valuesFrom: ${found.message}`, origin: { field: { of: 'set', name: 'valuesFrom' } } };
}
