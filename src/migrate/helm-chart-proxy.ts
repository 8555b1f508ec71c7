import { DURATION } from '../api/duration.js';
import { isEmptySelector, type LabelSelector } from '../api/fields.js';
import { valueAt, type JsonObject } from '../api/json.js';
import { Label } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { ResourceRef, SetSpec } from '../api/set.js';
import { withoutFinalSlashes } from '../api/urls.js';
import { InputError, within } from '../render/errors.js';
import { conversionOf, type Conversion } from './conversion.js';
import { fromGoTemplate } from './go-template.js';

/** The fields that are read from the Helm add-on provider's HelmChartProxy. */
export interface HelmChartProxy extends KubeObject {
  spec?: {
    clusterSelector?: LabelSelector;
    chartName?: string;
    repoURL?: string;
    releaseName?: string;
    namespace?: string;
    version?: string;
    valuesTemplate?: string;
    reconcileStrategy?: string;
    options?: JsonObject & { disableHooks?: boolean; timeout?: string };
    credentials?: { secret?: { name?: string } };
    tlsConfig?: { caSecret?: { name?: string }; insecureSkipTLSVerify?: boolean };
  };
}

const KNOWN_FIELDS =
  'clusterSelector chartName repoURL releaseName namespace version valuesTemplate reconcileStrategy options credentials tlsConfig'.split(
    ' ',
  );

const IGNORED_OPTIONS: Record<string, string> = {
  skipCRDs: "the chart's CRDs are applied",
  atomic: 'for a rollback, give the set a rollout with onFailure: Rollback',
  disableOpenAPIValidation: 'every object is validated',
  'upgrade.force': 'an object is made anew only if it is annotated for that',
  'upgrade.recreate': 'no Pod is restarted but by a change to its template',
  'upgrade.reuseValues': 'the chart gets valuesTemplate alone',
  'upgrade.resetThenReuseValues': 'the chart gets valuesTemplate alone',
};

/** Stands in for an empty selector, which a set may not have. No Cluster has this label. */
const EVERY_CLUSTER: LabelSelector = {
  matchExpressions: [{ key: 'outfitter.cluster.x-k8s.io/excluded', operator: 'DoesNotExist' }],
};

export function fromHelmChartProxy(proxy: HelmChartProxy): Conversion {
  const { spec = {}, metadata } = proxy;
  const { chartName = '', repoURL = '', releaseName, version, options = {}, credentials, tlsConfig } = spec;
  const [obstacles, notes]: [string[], string[]] = [[], []];
  for (const field of Object.keys(spec))
    if (!KNOWN_FIELDS.includes(field)) obstacles.push(`spec.${field} is not known`);
  if (!releaseName)
    obstacles.push(
      'it has no releaseName, so each cluster has a release of another name. Write a set, and uninstall those',
    );
  if (!version || !/^v?\d+\.\d+\.\d+\S*$/.test(version))
    obstacles.push('a chart needs an exact version. Set spec.version to the one that is installed');
  if (tlsConfig?.insecureSkipTLSVerify)
    obstacles.push('insecureSkipTLSVerify has no counterpart. Give the CA in tlsConfig.caSecret');
  for (const [option, instead] of Object.entries(IGNORED_OPTIONS)) {
    if (valueAt(options, ...option.split('.'))) notes.push(`options.${option} is left out: ${instead}`);
  }
  const secretRef = (credentials ?? tlsConfig?.caSecret) && { name: `${metadata.name}-chart` };
  if (secretRef) {
    const keys = [
      credentials && `username and password (from Secret ${credentials.secret?.name})`,
      tlsConfig?.caSecret && `ca.crt (from Secret ${tlsConfig.caSecret.name})`,
    ];
    notes.push(
      `Make the Secret ${secretRef.name} first, with the label ${Label.values}=true and the keys ${keys.filter(Boolean).join(', and ')}`,
    );
  }
  const selectsAll = isEmptySelector(spec.clusterSelector);
  if (selectsAll)
    notes.push('Its empty selector matches every Cluster of its namespace, and so does the one given here');
  const entry: ResourceRef = {
    kind: 'HelmChart',
    name: releaseName ?? '',
    namespace: spec.namespace || 'default',
    chart: { repository: withoutFinalSlashes(repoURL), name: chartName, version: version ?? '', secretRef },
    valuesTemplate: templateOf(spec.valuesTemplate, obstacles, notes),
    hooks: options.disableHooks ? 'Skip' : undefined,
  };
  const isOnce = spec.reconcileStrategy === 'InstallOnce';
  if (!isOnce)
    notes.push(
      'Drift is repaired. A cluster that stops matching keeps the chart, unless you add deletionPolicy: Delete',
    );
  const converted: SetSpec = {
    clusterSelector: selectsAll ? EVERY_CLUSTER : spec.clusterSelector,
    strategy: isOnce ? 'ApplyOnce' : 'Reconcile',
    prune: isOnce ? undefined : true,
    healthTimeout: options.timeout && DURATION.test(options.timeout) ? options.timeout : undefined,
    resources: [entry],
  };
  return conversionOf(proxy, converted, obstacles, notes);
}

function templateOf(source: string | undefined, obstacles: string[], notes: string[]): string | undefined {
  if (!source) return undefined;
  try {
    const template = within('valuesTemplate', () => fromGoTemplate(source));
    if (/\.(labels|annotations)\b/.test(template))
      notes.push('A label or an annotation stays a string. Where the chart wants a number or a boolean, use fromYaml');
    return template;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    obstacles.push(error.message);
    return undefined;
  }
}
