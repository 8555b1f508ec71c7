// For `restartOnChange`: what each workload gets from the ConfigMaps and Secrets of its own set.
import { isConfig, isWorkload } from '../api/object.js';
import { describeEntry, ignoredPaths, sameEntry, type IgnoreRule } from '../api/set.js';
import type { SealedDraft } from '../charts/helm/output.js';
import { digestOf, isJsonObject, parseJson, splitPointer, stringAt, valueAt, type Json } from '../lib/json.js';
import { toLookupMark, type RenderedObject, type RenderJob } from '../manifests/job.js';
import { splitIntoWords } from '../manifests/redact.js';

/** Gives a `configDigest` to each workload that uses a ConfigMap or a Secret in `all`, which must contain no hooks. */
export function withConfigDigests(all: readonly SealedDraft[], job: RenderJob): SealedDraft[] {
  const keyFor = (kind: string, name: string, namespace = job.targetNamespace): string =>
    `${kind}/${namespace}/${name}`;
  const configs = new Map(
    all
      .filter(({ sealed }) => isConfig(sealed))
      .map((draft) => [keyFor(draft.sealed.kind, draft.sealed.name, draft.sealed.namespace), digestData(draft, job)]),
  );
  return all.map((draft) => {
    const { object, sealed } = draft;
    if (!isWorkload(sealed)) return draft;
    const keys = [...configsUsedBy(valueAt(object, 'spec', 'template', 'spec')), ...configsReadBy(sealed, job)]
      .map(([kind, name]) => keyFor(kind, name, sealed.namespace))
      .filter((key) => configs.has(key));
    // The names are left out: one may be generated, and a new name changes the Pod template anyway.
    const digests = [...new Set(keys)].map((key) => configs.get(key));
    return digests.length > 0 ? { ...draft, sealed: { ...sealed, configDigest: digestOf(digests) } } : draft;
  });
}

/** The kind and the name of each ConfigMap and Secret in a Pod's volumes and environments. */
function configsUsedBy(pod: Json | undefined): [kind: string, name: string][] {
  const volumes = itemsAt([pod], 'volumes');
  const containers = [...itemsAt([pod], 'initContainers'), ...itemsAt([pod], 'containers')];
  const referrers = [
    ...volumes,
    ...itemsAt(volumes, 'projected', 'sources'),
    ...itemsAt(containers, 'envFrom'),
    ...itemsAt(itemsAt(containers, 'env'), 'valueFrom'),
  ];
  const named = (kind: string, fields: string[]): [string, string][] =>
    fields
      .flatMap((field) => itemsAt(referrers, field))
      .map((ref) => [kind, stringAt(ref, 'secretName') ?? stringAt(ref, 'name') ?? '']);
  return [
    ...named('ConfigMap', ['configMap', 'configMapRef', 'configMapKeyRef']),
    ...named('Secret', ['secret', 'secretRef', 'secretKeyRef']),
  ];
}

/** The kind and the name of each ConfigMap and Secret that, as its add-on says, the workload reads through the API. */
function configsReadBy(workload: RenderedObject, { sources }: RenderJob): [kind: string, name: string][] {
  const source = sources.find(({ entry }) => sameEntry(entry, workload.entry));
  const reads = source && 'versions' in source ? (source.versions[0]?.readsConfig ?? []) : [];
  return reads.filter((read) => read.workload === workload.name).map(({ kind, name }) => [kind, name]);
}

/** What each parent has at the path: all items of a list, a single other value, or nothing. */
function itemsAt(parents: (Json | undefined)[], ...path: string[]): Json[] {
  return parents.flatMap((parent) => valueAt(parent, ...path) ?? []);
}

/** The marks of the words in the object's file that its chart has looked up. */
function lookupMarks({ lookedUp, entry, place }: RenderedObject, job: RenderJob): Set<string> {
  if (!lookedUp) return new Set();
  const files = job.charts?.[describeEntry(entry)]?.files ?? [];
  return new Set(files.filter((file) => file.place === place).flatMap((file) => file.lookedUp ?? []));
}

/**
 * A digest of the keys whose values the source decides. Generated and looked-up values are both left out, since a chart
 * may generate a value in one run and look it up in the next.
 */
function digestData({ object, sealed }: SealedDraft, job: RenderJob): string {
  const rules: IgnoreRule[] = job.restartOnChange?.ignoreFields ?? [];
  const ignored = ignoredPaths(rules, { ...sealed, namespace: sealed.namespace ?? job.targetNamespace });
  const skipped = [...ignored, ...(sealed.ignored ?? []), ...(sealed.generated ?? [])].map(splitPointer);
  const lookedUp = lookupMarks(sealed, job);
  const isDecided = (field: string, key: string): boolean => {
    const written = stringAt(object, 'stringData', key) ?? stringAt(object, field, key) ?? '';
    if (lookedUp.size > 0 && splitIntoWords(written).some((word) => lookedUp.has(toLookupMark(word)))) return false;
    return !skipped.some((steps) => steps.every((step, at) => step === '*' || step === [field, key][at]));
  };
  const sent = parseJson(sealed.body);
  const entries = ['data', 'binaryData'].flatMap((field) => {
    const data = valueAt(sent, field);
    return isJsonObject(data) ? Object.entries(data).filter(([key]) => isDecided(field, key)) : [];
  });
  return digestOf(Object.fromEntries(entries));
}
