// Converts a HelmRelease to a set with one HelmChart entry.
import { isExactVersion, type HookPolicy } from '../../api/chart.js';
import type { Patch } from '../../api/fields.js';
import type { DriftPolicy, SetSpec } from '../../api/set.js';
import { sha256, valueAt } from '../../lib/json.js';
import { unknownFields, type Remarks } from '../conversion.js';
import type { HelmReleaseSpec } from './api.js';
import type { FluxHelmRelease } from './objects.js';
import { convertIgnoreRules, convertPatches, metadataPatches } from './patches.js';
import type { ConversionScope } from './scope.js';
import { convertChart, installedVersionOf } from './sources.js';
import { convertValues } from './values.js';
import { convertVariables } from './variables.js';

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

export interface ReleaseLocation {
  name: string;
  namespace: string;
  /** Where Helm's release Secrets are. */
  storageNamespace: string;
}

/** The release's name and namespaces, as helm-controller works them out. */
export function resolveRelease({ object: { metadata }, spec }: FluxHelmRelease): ReleaseLocation {
  const { releaseName, targetNamespace, storageNamespace } = spec;
  const full = releaseName || (targetNamespace ? `${targetNamespace}-${metadata.name}` : metadata.name);
  const name = full.length > MAX_RELEASE_NAME ? `${full.slice(0, 40)}-${sha256(full).slice(0, 12)}` : full;
  return {
    name,
    namespace: targetNamespace || metadata.namespace,
    storageNamespace: storageNamespace || metadata.namespace,
  };
}

export function fromHelmRelease(release: FluxHelmRelease, scope: ConversionScope): SetSpec {
  const { spec } = release;
  checkSettings(spec, scope);
  const hooks = convertHookPolicy(spec, scope);
  const { name, namespace } = resolveRelease(release);
  if (!namespace) scope.obstacles.push("it has no namespace, so the release's is not known. Give the entry one");

  const chart = convertChart(release, scope);
  const installed = installedVersionOf(release);
  if (installed && chart.version && !isExactVersion(chart.version)) {
    scope.notes.push(`Flux has installed version ${installed}. The set gets the highest one in the range`);
  }

  const { valuesFrom, valuesTemplate, inline } = convertValues(release, scope);
  const variables = release.hasVariables && release.parent ? convertVariables(release.parent, scope) : undefined;
  return {
    resources: [
      { kind: 'HelmChart', name, namespace, chart, valuesTemplate, hooks, substitute: variables?.substitute },
    ],
    values: Object.keys(inline).length > 0 ? { chartValues: { [name]: inline } } : undefined,
    valuesFrom: [...(variables?.valuesFrom ?? []), ...valuesFrom],
    patches: [...convertPostRenderers(spec, scope), ...metadataPatches(spec.commonMetadata)],
    prune: true,
    driftPolicy: DRIFT_POLICIES[spec.driftDetection?.mode ?? 'disabled'],
    ignoreFields: convertIgnoreRules(spec.driftDetection?.ignore ?? [], 'spec.driftDetection.ignore', scope),
  };
}

/** Remarks on the settings that a set has no field for. */
function checkSettings(spec: HelmReleaseSpec, { obstacles, notes }: Remarks): void {
  const setting = (path: string): unknown => valueAt(spec, ...path.split('.'));
  obstacles.push(...unknownFields(spec, KNOWN_FIELDS));
  for (const [path, why] of Object.entries(OBSTACLES)) {
    if (setting(path)) obstacles.push(`spec.${path} has no counterpart: ${why}`);
  }
  for (const [path, why] of Object.entries(LEFT_OUT)) {
    if (setting(path)) notes.push(`spec.${path} is left out: ${why}`);
  }
  if (setting('install.crds') === 'Skip') {
    obstacles.push(`spec.install.crds is Skip, but ${OBSTACLES['install.skipCRDs']}`);
  }
  if (setting('upgrade.crds') === 'Skip' || setting('upgrade.crds') === 'Create') {
    notes.push("spec.upgrade.crds is left out: the chart's CRDs are updated with it");
  }
}

function convertHookPolicy(spec: HelmReleaseSpec, { obstacles }: Remarks): HookPolicy | undefined {
  const skipsOnInstall = Boolean(valueAt(spec, 'install', 'disableHooks'));
  const skipsOnUpgrade = Boolean(valueAt(spec, 'upgrade', 'disableHooks'));
  if (skipsOnInstall !== skipsOnUpgrade) {
    obstacles.push('it disables the hooks of only one of install and upgrade. hooks: Skip is for both');
  }
  return skipsOnInstall || skipsOnUpgrade ? 'Skip' : undefined;
}

function convertPostRenderers({ postRenderers }: HelmReleaseSpec, remarks: Remarks): Patch[] {
  return postRenderers.flatMap(({ kustomize }, index) => {
    const place = `spec.postRenderers[${index}].kustomize`;
    const otherFields = Object.keys(kustomize ?? {}).filter((field) => field !== 'patches');
    for (const field of otherFields) {
      remarks.obstacles.push(`${place}.${field} is not converted. Use the chart's values, or a patch`);
    }
    return convertPatches(kustomize?.patches ?? [], `${place}.patches`, remarks);
  });
}
