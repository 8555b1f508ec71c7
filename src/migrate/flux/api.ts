// The fields of Flux's objects that are read. Each converter names the fields that it does not know.
import * as z from 'zod';
import { describeObject, groupOf, type KubeObject } from '../../api/object.js';
import { FLUX_SOURCE_GROUP, FLUX_SOURCE_KINDS } from '../../api/repository.js';
import { isJsonObject, type JsonObject } from '../../lib/json.js';
import { InputError } from '../../manifests/errors.js';

export const KUSTOMIZE_GROUP = 'kustomize.toolkit.fluxcd.io';
export const NOTIFICATION_GROUP = 'notification.toolkit.fluxcd.io';
export const HELM_GROUP = 'helm.toolkit.fluxcd.io';

/** The kinds that a Kustomization or a HelmRelease may refer to, by group. */
export const SOURCE_KINDS: Record<string, readonly string[]> = {
  [FLUX_SOURCE_GROUP]: [...FLUX_SOURCE_KINDS, 'HelmRepository', 'HelmChart'],
  'source.extensions.fluxcd.io': ['ArtifactGenerator'],
};

const text = z.string().optional();
const flag = z.boolean().optional();
const texts = z.record(z.string(), z.coerce.string()).optional();
const listOf = <S extends z.ZodType>(item: S): z.ZodDefault<z.ZodArray<S>> => z.array(item).default([]);
const named = z.object({ name: z.string() }).optional();
const reference = z.object({ kind: z.string(), name: z.string(), namespace: text });
const dataReference = z.object({ kind: z.enum(['ConfigMap', 'Secret']), name: z.string(), optional: flag });

const selector = z.object({
  group: text,
  version: text,
  kind: text,
  name: text,
  namespace: text,
  labelSelector: text,
  annotationSelector: text,
});
const patch = z.object({ patch: z.string(), target: selector.optional() });
const ignore = z.object({ paths: z.array(z.string()), target: selector.optional() });

const common = z.looseObject({
  suspend: flag,
  timeout: text,
  serviceAccountName: text,
  kubeConfig: z.looseObject({ secretRef: z.object({ name: z.string(), key: text }).optional() }).optional(),
  targetNamespace: text,
  dependsOn: listOf(z.object({ name: z.string(), namespace: text, readyExpr: text })),
  commonMetadata: z.object({ labels: texts, annotations: texts }).optional(),
  healthCheckExprs: z
    .array(z.object({ apiVersion: z.string(), kind: text, current: z.string(), failed: text, inProgress: text }))
    .optional(),
});

export const kustomizationSpec = common.extend({
  sourceRef: reference,
  path: text,
  prune: flag,
  deletionPolicy: text,
  force: flag,
  wait: flag,
  components: z.array(z.string()).optional(),
  namePrefix: text,
  nameSuffix: text,
  images: listOf(z.object({ name: z.string(), newName: text, newTag: z.coerce.string().optional(), digest: text })),
  decryption: z.looseObject({ secretRef: named }).optional(),
  patches: listOf(patch),
  ignore: listOf(ignore),
  healthChecks: listOf(reference),
  postBuild: z
    .looseObject({ substituteStrategy: text, substitute: texts, substituteFrom: listOf(dataReference) })
    .optional(),
});

export const chartSpec = z.looseObject({
  chart: z.string(),
  version: text,
  sourceRef: reference,
  valuesFiles: z.array(z.string()).optional(),
});

export const helmReleaseSpec = common.extend({
  chart: z.object({ spec: chartSpec }).optional(),
  chartRef: reference.optional(),
  releaseName: text,
  storageNamespace: text,
  values: z.custom<JsonObject>(isJsonObject, 'must be a map').optional(),
  valuesFrom: listOf(dataReference.extend({ valuesKey: text, targetPath: text, literal: flag })),
  driftDetection: z
    .object({ mode: z.enum(['enabled', 'warn', 'disabled']).optional(), ignore: listOf(ignore) })
    .optional(),
  postRenderers: listOf(z.object({ kustomize: z.looseObject({ patches: listOf(patch) }).optional() })),
});

export const sourceSpec = z.looseObject({
  url: text,
  interval: text,
  provider: text,
  insecure: flag,
  ignore: text,
  secretRef: named,
  certSecretRef: named,
  ref: z
    .object({ branch: text, tag: text, semver: text, semverFilter: text, name: text, commit: text, digest: text })
    .optional(),
});

export const alertSpec = z.looseObject({
  providerRef: z.object({ name: z.string() }),
  eventSeverity: text,
  suspend: flag,
});

export const providerSpec = z.looseObject({ type: z.string(), address: text, secretRef: named, suspend: flag });

export const generatorSpec = z.object({
  sources: listOf(reference.extend({ alias: z.string() })),
  artifacts: listOf(z.object({ name: z.string(), copy: listOf(z.looseObject({ from: z.string(), to: z.string() })) })),
});

export type CommonSpec = z.infer<typeof common>;
export type KustomizationSpec = z.infer<typeof kustomizationSpec>;
export type HelmReleaseSpec = z.infer<typeof helmReleaseSpec>;
export type ChartSpec = z.infer<typeof chartSpec>;
export type SourceSpec = z.infer<typeof sourceSpec>;
export type FluxReference = z.infer<typeof reference>;
export type DataReference = z.infer<typeof dataReference>;
export type Selector = z.infer<typeof selector>;
export type FluxPatch = z.infer<typeof patch>;
export type FluxIgnoreRule = z.infer<typeof ignore>;

/**
 * Reads an object's spec, and throws if Flux would not accept it. A null counts as absent, as it does for an API
 * server.
 */
export function parseSpec<S extends z.ZodType>(object: KubeObject & { spec?: unknown }, schema: S): z.output<S> {
  const fields = isJsonObject(object.spec) ? Object.entries(object.spec).filter(([, value]) => value !== null) : [];
  const { data, error } = schema.safeParse(Object.fromEntries(fields));
  if (!error) return data;
  const causes = error.issues.map(({ path, message }) => `spec.${path.join('.')}: ${message}`);
  throw new InputError(`${describeManifest(object)} is not valid: ${causes.join('; ')}`);
}

export function isKustomization({ apiVersion, kind }: KubeObject): boolean {
  return groupOf(apiVersion) === KUSTOMIZE_GROUP && kind === 'Kustomization';
}

export function isHelmRelease({ apiVersion, kind }: KubeObject): boolean {
  return groupOf(apiVersion) === HELM_GROUP && kind === 'HelmRelease';
}

export function isInstaller(object: KubeObject): boolean {
  return isKustomization(object) || isHelmRelease(object);
}

export function describeManifest({ kind, metadata }: KubeObject): string {
  return describeObject({ ...metadata, kind });
}

/** Whether the object is of a kind that only Flux's controllers act on. */
export function isFluxObject({ apiVersion }: KubeObject): boolean {
  return /\.(toolkit|extensions)\.fluxcd\.io$|^fluxcd\.controlplane\.io$/.test(groupOf(apiVersion));
}
