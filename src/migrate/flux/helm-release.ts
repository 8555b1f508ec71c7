import { isExactVersion } from '../../api/chart.js';
import type { DriftPolicy, SetSpec } from '../../api/set.js';
import { sha256, valueAt } from '../../lib/json.js';
import { unknownFields } from '../conversion.js';
import type { HelmRelease } from './objects.js';
import { ignoreRulesOf, metadataPatches, patchesOf } from './patches.js';
import type { ConversionScope } from './scope.js';
import { chartOf, installedVersionOf } from './sources.js';
import { valuesOf } from './values.js';

const KNOWN_FIELDS =
  'chart chartRef interval kubeConfig suspend releaseName targetNamespace storageNamespace dependsOn timeout maxHistory ' +
  'serviceAccountName persistentClient driftDetection install upgrade test rollback uninstall valuesFrom values ' +
  'commonMetadata postRenderers postRenderStrategy waitStrategy healthCheckExprs';

/** Settings that change what is installed. */
const OBSTACLES: Record<string, string> = {
  'install.skipCRDs': "the chart's CRDs are applied. Remove them with a patch",
  'upgrade.preserveValues': 'copy the values from "helm get values" into chartValues',
  'install.disableSchemaValidation': "values are checked against the chart's schema",
  'upgrade.disableSchemaValidation': "values are checked against the chart's schema",
};

/** Settings that change only how it is installed. */
const LEFT_OUT: Record<string, string> = {
  'install.remediation': 'a failed install is tried again without an uninstall',
  'upgrade.remediation': 'for a rollback, give the set a rollout with onFailure: Rollback',
  'upgrade.force': 'an object is made anew only if it is annotated for that',
  'install.disableWait': 'the set is Ready only once its objects are healthy',
  'upgrade.disableWait': 'the set is Ready only once its objects are healthy',
  'install.disableOpenAPIValidation': 'every object is validated',
  'upgrade.disableOpenAPIValidation': 'every object is validated',
  'test.enable': "a chart's tests never run",
  rollback: 'a rollback is an ordinary update, with the rollback hooks',
  uninstall: 'deleting the set leaves the objects, unless it has deletionPolicy: Delete',
  postRenderStrategy: 'check with "outfitter diff" which objects the patches reach',
};

const DRIFT_POLICIES: Record<string, DriftPolicy> = { enabled: 'Repair', warn: 'Report', disabled: 'Ignore' };
const MAX_RELEASE_NAME = 53;

export interface Release {
  name: string;
  namespace: string;
  /** Where Helm's release Secrets are. */
  storageNamespace: string;
}

/** The release's name and namespaces, as helm-controller works them out. */
export function releaseOf({ object: { metadata }, spec }: HelmRelease): Release {
  const { releaseName, targetNamespace, storageNamespace } = spec;
  const full = releaseName || (targetNamespace ? `${targetNamespace}-${metadata.name}` : metadata.name);
  const name = full.length > MAX_RELEASE_NAME ? `${full.slice(0, 40)}-${sha256(full).slice(0, 12)}` : full;
  return {
    name,
    namespace: targetNamespace || metadata.namespace,
    storageNamespace: storageNamespace || metadata.namespace,
  };
}

export function fromHelmRelease(release: HelmRelease, scope: ConversionScope): SetSpec {
  const { spec } = release;
  const { obstacles, notes } = scope;
  const at = (path: string): unknown => valueAt(spec, ...path.split('.'));
  obstacles.push(...unknownFields(spec, KNOWN_FIELDS));
  for (const [path, why] of Object.entries(OBSTACLES))
    if (at(path)) obstacles.push(`spec.${path} has no counterpart: ${why}`);
  for (const [path, why] of Object.entries(LEFT_OUT)) if (at(path)) notes.push(`spec.${path} is left out: ${why}`);
  if (at('install.crds') === 'Skip') obstacles.push(`spec.install.crds is Skip, but ${OBSTACLES['install.skipCRDs']}`);
  if (at('upgrade.crds') === 'Skip' || at('upgrade.crds') === 'Create')
    notes.push("spec.upgrade.crds is left out: the chart's CRDs are updated with it");
  const skipsHooks = [at('install.disableHooks'), at('upgrade.disableHooks')].filter(Boolean).length;
  if (skipsHooks === 1)
    obstacles.push('it disables the hooks of only one of install and upgrade. hooks: Skip is for both');
  const { name, namespace } = releaseOf(release);
  if (!namespace) obstacles.push("it has no namespace, so the release's is not known. Give the entry one");
  const chart = chartOf(release, scope);
  const installed = installedVersionOf(release);
  if (installed && !isExactVersion(chart.version))
    notes.push(`Flux has installed version ${installed}. The set gets the highest one in the range`);
  const { valuesFrom, valuesTemplate, inline } = valuesOf(release, scope);
  const patches = spec.postRenderers.flatMap(({ kustomize }, index) => {
    const place = `spec.postRenderers[${index}].kustomize`;
    const others = Object.keys(kustomize ?? {}).filter((field) => field !== 'patches');
    obstacles.push(...others.map((field) => `${place}.${field} is not converted. Use the chart's values, or a patch`));
    return patchesOf(kustomize?.patches ?? [], `${place}.patches`, scope);
  });
  return {
    resources: [
      { kind: 'HelmChart', name, namespace, chart, valuesTemplate, hooks: skipsHooks > 0 ? 'Skip' : undefined },
    ],
    values: Object.keys(inline).length > 0 ? { chartValues: { [name]: inline } } : undefined,
    valuesFrom,
    patches: [...patches, ...metadataPatches(spec.commonMetadata)],
    prune: true,
    driftPolicy: DRIFT_POLICIES[spec.driftDetection?.mode ?? 'disabled'],
    ignoreFields: ignoreRulesOf(spec.driftDetection?.ignore ?? [], 'spec.driftDetection.ignore', scope),
  };
}
