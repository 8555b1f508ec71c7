import semver from 'semver';
import { isExactVersion } from '../api/chart.js';
import { DURATION } from '../api/duration.js';
import { isEmptySelector, type LabelSelector } from '../api/fields.js';
import { Label } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { ResourceRef, SetSpec } from '../api/set.js';
import { valueAt, type JsonObject } from '../lib/json.js';
import { firstFew } from '../lib/text.js';
import { withoutFinalSlashes } from '../lib/urls.js';
import {
  bindingOf,
  conversionOf,
  kubectlLines,
  remarksOf,
  unknownFields,
  type Conversion,
  type Procedure,
  type Remarks,
  type WrittenName,
} from './conversion.js';
import { fromGoTemplate } from './go-template.js';
import { PROXY_LABEL, type ProxyRelease } from './proxy-releases.js';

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

/** `releases` is undefined if nothing shows what is installed. The result has a set for each name that they have. */
export function fromHelmChartProxy(proxy: HelmChartProxy, releases: ProxyRelease[] | undefined): Conversion[] {
  const { spec, metadata } = proxy;
  const generated = spec?.releaseName ? [] : [...new Set(releases?.flatMap(({ name }) => name ?? []))];
  if (generated.length > 1) {
    return generated.map((release) => {
      const own = releases?.filter(({ name }) => name === release) ?? [];
      const remarks = remarksOf(
        'Each cluster has a generated release name, and so a set of its own. For new clusters, write one with a selector that leaves these out',
      );
      const name = `${metadata.name}-${own[0]?.cluster}`;
      const companions = own.map(({ cluster }) => bindingOf({ name, namespace: metadata.namespace }, cluster));
      const converted = { ...specOf(proxy, release, own, remarks), clusterSelector: undefined };
      return conversionOf(proxy, converted, remarks, { name, companions });
    });
  }
  const remarks = remarksOf();
  if (generated[0]) remarks.notes.push('The release name is the one that the provider generated');
  if (!spec?.releaseName && !releases)
    remarks.obstacles.push(
      "it has no releaseName, so the provider generates one. Run migrate on the management cluster, which has it. If nothing is installed yet, keep the proxy's name",
    );
  const release = spec?.releaseName || (generated[0] ?? metadata.name);
  return [conversionOf(proxy, specOf(proxy, release, releases ?? [], remarks), remarks)];
}

function specOf(proxy: HelmChartProxy, release: string, releases: ProxyRelease[], remarks: Remarks): SetSpec {
  const { spec = {}, metadata } = proxy;
  const { chartName = '', repoURL = '', options = {}, credentials, tlsConfig } = spec;
  const { obstacles, notes } = remarks;
  obstacles.push(...unknownFields(spec, KNOWN_FIELDS));
  const version = versionOf(spec.version, releases, remarks);
  if (tlsConfig?.insecureSkipTLSVerify)
    obstacles.push('insecureSkipTLSVerify has no counterpart. Give the CA in tlsConfig.caSecret');
  for (const [option, instead] of Object.entries(IGNORED_OPTIONS)) {
    if (valueAt(options, ...option.split('.'))) notes.push(`options.${option} is left out: ${instead}`);
  }
  const secretRef = (credentials ?? tlsConfig?.caSecret) && { name: `${metadata.name}-chart` };
  const plainHTTP = (credentials && repoURL.startsWith('http:')) || undefined;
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
    name: release,
    namespace: spec.namespace || 'default',
    chart: { repository: withoutFinalSlashes(repoURL), name: chartName, version, secretRef, plainHTTP },
    valuesTemplate: templateOf(spec.valuesTemplate, remarks),
    hooks: options.disableHooks ? 'Skip' : undefined,
  };
  const isOnce = spec.reconcileStrategy === 'InstallOnce';
  if (!isOnce)
    notes.push(
      'Drift is repaired. A cluster that stops matching keeps the chart, unless you add deletionPolicy: Delete',
    );
  return {
    clusterSelector: selectsAll ? EVERY_CLUSTER : spec.clusterSelector,
    strategy: isOnce ? 'ApplyOnce' : 'Reconcile',
    prune: isOnce ? undefined : true,
    healthTimeout: options.timeout && DURATION.test(options.timeout) ? options.timeout : undefined,
    resources: [entry],
  };
}

function templateOf(source: string | undefined, { obstacles }: Remarks): string | undefined {
  if (!source) return undefined;
  const { template, obstacles: left } = fromGoTemplate(source);
  obstacles.push(...left);
  return template;
}

/** The proxy's exact version, or else the highest that is installed, so that the takeover is no upgrade. */
function versionOf(asked: string | undefined, releases: ProxyRelease[], { obstacles, notes }: Remarks): string {
  if (asked && (isExactVersion(asked) || asked.includes('${'))) return asked;
  const installed = [...new Set(releases.flatMap(({ version }) => (semver.valid(version) && version) || []))];
  const [highest] = semver.rsort(installed);
  const unread = firstFew(releases.flatMap(({ cluster, unread: why }) => (why ? `${cluster}: ${why}` : [])));
  if (unread) (highest ? notes : obstacles).push(`The installed version could not be read on ${unread}`);
  if (installed.length > 1) notes.push(`Its clusters have the versions ${installed.join(', ')}. All get the highest`);
  if (highest) notes.push(`The version is the installed one. To follow new ones as before, write "${asked || '*'}"`);
  else notes.push('It has no exact version, so the set follows the highest one, as the provider does');
  return highest ?? (asked || '*');
}

export function proxySteps(proxies: WrittenName[]): Procedure {
  const releases = (name: string): string => `helmreleaseproxies -l ${PROXY_LABEL}=${name}`;
  return {
    title: 'HelmChartProxies',
    steps: [
      'Look at "outfitter diff -f" of these sets. Labels and generated values aside, it should show nothing.',
      "Scale the Helm add-on provider's Deployment to 0.",
      'Apply these sets, and wait until "outfitter status --wait" ends.',
      'On each workload cluster, delete what Helm remembers. Do not skip this: deleting a proxy uninstalls any release that Helm still knows.\n  kubectl -n NAMESPACE delete secret -l owner=helm,name=RELEASE',
      `Delete the proxies.${kubectlLines(proxies, ({ name }) => `delete --wait=false helmchartproxy ${name}`)}${kubectlLines(proxies, ({ name }) => `delete --wait=false ${releases(name)}`)}`,
      'Scale the provider up again. It finds no release, and lets the proxies go.',
    ],
  };
}
