// Converts the HelmChartProxies of Cluster API's Helm add-on provider.
import semver from 'semver';
import { isExactVersion, type ChartRef } from '../api/chart.js';
import { DURATION } from '../api/duration.js';
import { isEmptySelector, type LabelSelector } from '../api/fields.js';
import { Label } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { ResourceRef, SetSpec } from '../api/set.js';
import { valueAt, type JsonObject } from '../lib/json.js';
import { firstFew } from '../lib/text.js';
import { withoutFinalSlashes } from '../lib/urls.js';
import {
  buildBinding,
  newConversion,
  newRemarks,
  unknownFields,
  type Conversion,
  type Procedure,
  type Remarks,
  type WrittenName,
} from './conversion.js';
import { fromGoTemplate } from './go-template.js';
import { PROXY_LABEL, type ProxyRelease } from './proxy-releases.js';
import { APPLY_SETS, kubectlLines, SHOW_DIFF, waitForSets } from './shell.js';

/** The fields that are read from a HelmChartProxy. */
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

type ProxySpec = NonNullable<HelmChartProxy['spec']>;

const KNOWN_FIELDS =
  'clusterSelector chartName repoURL releaseName namespace version valuesTemplate reconcileStrategy options credentials tlsConfig';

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

/**
 * Converts a proxy to one set, or to a set for each release name if the provider has generated several. `releases` is
 * undefined if nothing shows what is installed.
 */
export function fromHelmChartProxy(proxy: HelmChartProxy, releases: ProxyRelease[] | undefined): Conversion[] {
  const { spec, metadata } = proxy;
  const known = releases ?? [];
  const installedNames = known.map(({ name }) => name).filter((name) => name !== undefined);
  const generatedNames = spec?.releaseName ? [] : [...new Set(installedNames)];
  if (generatedNames.length > 1) return generatedNames.map((name) => fromGeneratedRelease(proxy, name, known));

  const [generatedName] = generatedNames;
  const remarks = newRemarks();
  if (generatedName) remarks.notes.push('The release name is the one that the provider generated');
  if (!spec?.releaseName && !releases) {
    remarks.obstacles.push(
      "it has no releaseName, so the provider generates one. Run migrate on the management cluster, which has it. If nothing is installed yet, keep the proxy's name",
    );
  }
  const releaseName = spec?.releaseName || (generatedName ?? metadata.name);
  return [newConversion(proxy, convertSpec(proxy, releaseName, known, remarks), remarks)];
}

/** Makes the set for one generated release name. It has no selector, and is bound to the clusters with that release. */
function fromGeneratedRelease(proxy: HelmChartProxy, releaseName: string, allReleases: ProxyRelease[]): Conversion {
  const releases = allReleases.filter(({ name }) => name === releaseName);
  const remarks = newRemarks(
    'Each cluster has a generated release name, and so a set of its own. For new clusters, write one with a selector that leaves these out',
  );
  const name = `${proxy.metadata.name}-${releases[0]?.cluster}`;
  const companions = releases.map(({ cluster }) =>
    buildBinding({ name, namespace: proxy.metadata.namespace }, cluster),
  );
  const spec = { ...convertSpec(proxy, releaseName, releases, remarks), clusterSelector: undefined };
  return newConversion(proxy, spec, remarks, { name, companions });
}

function convertSpec(proxy: HelmChartProxy, releaseName: string, releases: ProxyRelease[], remarks: Remarks): SetSpec {
  const { spec = {}, metadata } = proxy;
  const { chartName = '', repoURL = '' } = spec;
  const options = spec.options ?? {};
  remarks.obstacles.push(...unknownFields(spec, KNOWN_FIELDS));
  const version = chooseVersion(spec.version, releases, remarks);
  checkOptions(spec, remarks);
  const secretRef = convertCredentials(spec, `${metadata.name}-chart`, remarks);
  const plainHTTP = (spec.credentials && repoURL.startsWith('http:')) || undefined;
  const entry: ResourceRef = {
    kind: 'HelmChart',
    name: releaseName,
    namespace: spec.namespace || 'default',
    chart: { repository: withoutFinalSlashes(repoURL), name: chartName, version, secretRef, plainHTTP },
    valuesTemplate: convertTemplate(spec.valuesTemplate, remarks),
    hooks: options.disableHooks ? 'Skip' : undefined,
  };
  return {
    clusterSelector: convertSelector(spec.clusterSelector, remarks),
    ...convertStrategy(spec.reconcileStrategy, remarks),
    healthTimeout: options.timeout && DURATION.test(options.timeout) ? options.timeout : undefined,
    resources: [entry],
  };
}

function checkOptions({ options, tlsConfig }: ProxySpec, { obstacles, notes }: Remarks): void {
  if (tlsConfig?.insecureSkipTLSVerify) {
    obstacles.push('insecureSkipTLSVerify has no counterpart. Give the CA in tlsConfig.caSecret');
  }
  for (const [option, instead] of Object.entries(IGNORED_OPTIONS)) {
    if (valueAt(options, ...option.split('.'))) notes.push(`options.${option} is left out: ${instead}`);
  }
}

/** A proxy has one Secret for its login and one for its CA. A set takes a single Secret, which the user must make. */
function convertCredentials(
  { credentials, tlsConfig }: ProxySpec,
  name: string,
  { notes }: Remarks,
): ChartRef['secretRef'] {
  const caSecret = tlsConfig?.caSecret;
  const anySecret = credentials ?? caSecret;
  if (!anySecret) return anySecret;
  const keys: string[] = [];
  if (credentials) keys.push(`username and password (from Secret ${credentials.secret?.name})`);
  if (caSecret) keys.push(`ca.crt (from Secret ${caSecret.name})`);
  notes.push(`Make the Secret ${name} first, with the label ${Label.values}=true and the keys ${keys.join(', and ')}`);
  return { name };
}

function convertSelector(selector: LabelSelector | undefined, { notes }: Remarks): LabelSelector | undefined {
  if (!isEmptySelector(selector)) return selector;
  notes.push('Its empty selector matches every Cluster of its namespace, and so does the one given here');
  return EVERY_CLUSTER;
}

function convertStrategy(
  reconcileStrategy: string | undefined,
  { notes }: Remarks,
): Pick<SetSpec, 'strategy' | 'prune'> {
  if (reconcileStrategy === 'InstallOnce') return { strategy: 'ApplyOnce' };
  notes.push('Drift is repaired. A cluster that stops matching keeps the chart, unless you add deletionPolicy: Delete');
  return { strategy: 'Reconcile', prune: true };
}

function convertTemplate(source: string | undefined, { obstacles }: Remarks): string | undefined {
  if (!source) return undefined;
  const converted = fromGoTemplate(source);
  obstacles.push(...converted.obstacles);
  return converted.template;
}

/** The proxy's exact version, or else the highest that is installed, so that the takeover is no upgrade. */
function chooseVersion(asked: string | undefined, releases: ProxyRelease[], { obstacles, notes }: Remarks): string {
  if (asked && (isExactVersion(asked) || asked.includes('${'))) return asked;
  const versions = releases.map(({ version }) => version).filter((version) => version !== undefined);
  const installed = semver.rsort([...new Set(versions.filter((version) => semver.valid(version)))]);
  const [highest] = installed;
  const failures = releases.filter(({ unread }) => unread).map(({ cluster, unread }) => `${cluster}: ${unread}`);
  if (failures.length > 0) {
    const message = `The installed version could not be read on ${firstFew(failures)}`;
    if (highest) notes.push(message);
    else obstacles.push(message);
  }
  if (installed.length > 1) notes.push(`Its clusters have the versions ${installed.join(', ')}. All get the highest`);
  if (highest) notes.push(`The version is the installed one. To follow new ones as before, write "${asked || '*'}"`);
  else notes.push('It has no exact version, so the set follows the highest one, as the provider does');
  return highest ?? (asked || '*');
}

export function proxySteps(proxies: WrittenName[], sets: WrittenName[]): Procedure {
  const releases = (name: string): string => `helmreleaseproxies -l ${PROXY_LABEL}=${name}`;
  return {
    title: 'HelmChartProxies',
    steps: [
      SHOW_DIFF,
      { text: "By hand, scale the Helm add-on provider's Deployment to 0." },
      { text: 'Apply these sets, and wait until they are ready.', commands: [APPLY_SETS, ...waitForSets(sets)] },
      {
        text: 'By hand, on each workload cluster, delete what Helm remembers: kubectl -n NAMESPACE delete secret -l owner=helm,name=RELEASE. Do not skip this: deleting a proxy uninstalls any release that Helm still knows.',
      },
      {
        text: 'Delete the proxies.',
        commands: [
          ...kubectlLines(proxies, (name) => `delete --wait=false helmchartproxy ${name}`),
          ...kubectlLines(proxies, (name) => `delete --wait=false ${releases(name)}`),
        ],
      },
      { text: 'By hand, scale the provider up again. It finds no release, and lets the proxies go.' },
    ],
  };
}
