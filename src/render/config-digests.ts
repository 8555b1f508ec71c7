// For `restartOnChange`: what each workload gets from the ConfigMaps and Secrets of its own set.
import { isConfig, isWorkload } from '../api/object.js';
import { describeEntry, ignoredPaths, type IgnoreRule } from '../api/set.js';
import type { SealedDraft } from '../charts/helm/output.js';
import { digestOf, isJsonObject, parseJson, stepsOf, stringAt, valueAt, type Json } from '../lib/json.js';
import { lookupMarkOf, type RenderJob } from '../manifests/job.js';
import { wordsOf } from '../manifests/redact.js';

/** Gives each workload that uses one of `all` its `configDigest`. Hooks are not among them. */
export function withConfigDigests(all: readonly SealedDraft[], job: RenderJob): SealedDraft[] {
  const keyFor = (kind: string, name: string, namespace = job.targetNamespace): string =>
    `${kind}/${namespace}/${name}`;
  const configs = new Map(
    all
      .filter(({ sealed }) => isConfig(sealed))
      .map((one) => [keyFor(one.sealed.kind, one.sealed.name, one.sealed.namespace), dataDigestOf(one, job)]),
  );
  return all.map((one) => {
    const { object, sealed } = one;
    if (!isWorkload(sealed)) return one;
    const keys = configsUsedBy(valueAt(object, 'spec', 'template', 'spec'))
      .map(([kind, name]) => keyFor(kind, name, sealed.namespace))
      .filter((key) => configs.has(key));
    // The names are left out: one may be generated, and a new name changes the Pod template anyway.
    const digests = [...new Set(keys)].map((key) => configs.get(key));
    return digests.length > 0 ? { ...one, sealed: { ...sealed, configDigest: digestOf(digests) } } : one;
  });
}

/** The kind and the name of each ConfigMap and Secret in a Pod's volumes and environments. */
function configsUsedBy(pod: Json | undefined): [kind: string, name: string][] {
  const itemsAt = (holders: (Json | undefined)[], ...path: string[]): Json[] =>
    holders.flatMap((holder) => valueAt(holder, ...path) ?? []);
  const volumes = itemsAt([pod], 'volumes');
  const containers = [...itemsAt([pod], 'initContainers'), ...itemsAt([pod], 'containers')];
  const holders = [
    ...volumes,
    ...itemsAt(volumes, 'projected', 'sources'),
    ...itemsAt(containers, 'envFrom'),
    ...itemsAt(itemsAt(containers, 'env'), 'valueFrom'),
  ];
  const named = (kind: string, fields: string[]): [string, string][] =>
    fields
      .flatMap((field) => itemsAt(holders, field))
      .map((ref) => [kind, stringAt(ref, 'secretName') ?? stringAt(ref, 'name') ?? '']);
  return [
    ...named('ConfigMap', ['configMap', 'configMapRef', 'configMapKeyRef']),
    ...named('Secret', ['secret', 'secretRef', 'secretKeyRef']),
  ];
}

/** Covers the keys whose values the source decides. A chart may generate a value in one run and look it up in the next. */
function dataDigestOf({ object, sealed }: SealedDraft, job: RenderJob): string {
  const rules: IgnoreRule[] = job.restartOnChange?.ignoreFields ?? [];
  const ignored = ignoredPaths(rules, { ...sealed, namespace: sealed.namespace ?? job.targetNamespace });
  const skipped = [...ignored, ...(sealed.ignored ?? []), ...(sealed.generated ?? [])].map(stepsOf);
  const files = sealed.lookedUp ? (job.charts?.[describeEntry(sealed.entry)]?.files ?? []) : [];
  const lookedUp = new Set(files.flatMap((file) => (file.place === sealed.place && file.lookedUp) || []));
  const isDecided = (field: string, key: string): boolean => {
    const written = stringAt(object, 'stringData', key) ?? stringAt(object, field, key) ?? '';
    if (lookedUp.size > 0 && wordsOf(written).some((word) => lookedUp.has(lookupMarkOf(word)))) return false;
    return !skipped.some((steps) => steps.every((step, at) => step === '*' || step === [field, key][at]));
  };
  const sent = parseJson(sealed.body);
  const entries = ['data', 'binaryData'].flatMap((field) => {
    const data = valueAt(sent, field);
    return isJsonObject(data) ? Object.entries(data).filter(([key]) => isDecided(field, key)) : [];
  });
  return digestOf(Object.fromEntries(entries));
}
