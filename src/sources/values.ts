import type { JsonObject } from '../api/json.js';
import type { NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { ValuesSource } from '../api/set.js';
import type { Track } from '../runtime/dependencies.js';
import type { DataObjects } from './data-objects.js';

/** What one item of `valuesFrom` adds. */
export interface ValuesLayer {
  values: JsonObject;
  /** Those that came from a Secret. */
  secrets: string[];
}

export async function readValuesLayer(
  objects: DataObjects,
  source: ValuesSource,
  name: NamespacedName,
  track: Track,
): Promise<ValuesLayer | Problem> {
  const found = await objects.values({ kind: source.kind, ...name }, track);
  if (!isProblem(found)) {
    const secrets = source.kind === 'Secret' ? (Object.values(found.data) as string[]) : [];
    return { values: source.as === undefined ? found.data : { [source.as]: found.data }, secrets };
  }
  if (found.reason === 'SourceNotFound' && source.optional) return { values: {}, secrets: [] };
  return { ...found, message: `valuesFrom: ${found.message}` };
}
