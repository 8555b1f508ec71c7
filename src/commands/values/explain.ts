// Finds every value that a set gives one cluster. The controller's own renderer reads the inputs, and stops before any object.
import { isProblem, type Problem } from '../../api/reasons.js';
import { canonicalJson, isJsonObject, sameJson, valueAt, type Json, type JsonObject } from '../../lib/json.js';
import type { PlacedValues, RenderJob } from '../../manifests/job.js';
import { HIDDEN } from '../../manifests/redact.js';
import { ClusterRenderer, type RendererParts, type RenderRequest } from '../../render/cluster-renderer.js';
import { listClusterValues } from '../../render/values.js';
import { withOtherSecrets } from '../../workspace/masks.js';
import type { Workspace } from '../../workspace/workspace.js';
import { traceValues, type TracedValue } from './trace.js';

export async function explainValues(
  { parts, jobRenderer }: Workspace,
  request: RenderRequest,
): Promise<TracedValue[] | Problem> {
  let last: { job: RenderJob; ofEntries: PlacedValues[][] } | undefined;
  const pool: RendererParts['pool'] = {
    render: (_set, job) => {
      const ofEntries = jobRenderer.listEntryValues(job);
      if (!Array.isArray(ofEntries)) return Promise.resolve(ofEntries);
      last = { job, ofEntries };
      return Promise.resolve({ entries: [], objects: [], releases: [] });
    },
  };
  const { result, used, secrets } = await new ClusterRenderer({ ...parts, pool }).render(request);
  if (result && isProblem(result)) return result;
  if (!last || !used) return [];

  // What a template computes may come from a secret. It is shown only if it is the same with other secrets.
  const decoy =
    secrets.length > 0 ? jobRenderer.listEntryValues(withOtherSecrets(last.job, new Set(secrets))) : last.ofEntries;
  const shared = listClusterValues(used.revision, used.valuesFrom, request.binding).map((placed) =>
    parts.showSecrets ? placed : withoutSecrets(placed),
  );
  const traces = last.ofEntries.map((own, entry) => {
    const twins = Array.isArray(decoy) ? decoy[entry] : undefined;
    const shown = own.map(({ place, values }, index) => ({
      place,
      values: hideDifferences(values, twins?.[index]?.values) as JsonObject,
    }));
    return traceValues([...shown, ...shared]);
  });
  return combineTraces(traces);
}

/** The keys of a Secret or an encrypted file are public, and its values are not. */
function withoutSecrets({ place, values, secrets = [] }: PlacedValues): PlacedValues {
  const hide = (value: Json): Json =>
    isJsonObject(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, hide(item)])) : HIDDEN;
  return { place, values: secrets.length > 0 ? (hide(values) as JsonObject) : values };
}

function hideDifferences(value: Json, twin: Json | undefined): Json {
  if (!isJsonObject(value)) return sameJson(value, twin) ? value : HIDDEN;
  const entries = Object.entries(value).map(([key, item]) => {
    const other = valueAt(twin, key);
    return other === undefined ? [HIDDEN, HIDDEN] : [key, hideDifferences(item, other)];
  });
  return Object.fromEntries(entries) as JsonObject;
}

/** Each entry has its own defaults under the values that all share. A shared value is listed once, with all that it overrode. */
function combineTraces(traces: TracedValue[][]): TracedValue[] {
  const byPlace = new Map<string, TracedValue>();
  for (const traced of traces.flat()) {
    const key = `${traced.path} ${traced.from}`;
    const all = [...(byPlace.get(key)?.overrode ?? []), ...(traced.overrode ?? [])];
    const overrode = [...new Map(all.map((old) => [canonicalJson(old), old])).values()];
    byPlace.set(key, overrode.length > 0 ? { ...traced, overrode } : traced);
  }
  return [...byPlace.values()].sort((a, b) => a.path.localeCompare(b.path, 'en'));
}
