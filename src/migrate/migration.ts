import { CORE_GROUP } from '../api/core-set.js';
import { groupOf, keyOf, type KubeObject } from '../api/object.js';
import { count } from '../lib/text.js';
import { InputError } from '../manifests/errors.js';
import { isDraft, type Conversion, type Procedure, type WrittenName } from './conversion.js';
import { coreSteps, fromCoreSet } from './core-set.js';
import { fluxConversions } from './flux/conversions.js';
import { discoverFlux, type Build } from './flux/discovery.js';
import { FluxObjects, homeOfContents } from './flux/objects.js';
import { fluxSteps } from './flux/steps.js';
import { fromHelmChartProxy, proxySteps } from './helm-chart-proxy.js';
import { proxyReleaseOf, type ProxyRelease } from './proxy-releases.js';

export interface MigrationInput {
  objects: readonly KubeObject[];
  /** Every release of the HelmChartProxies. Default: those of the HelmReleaseProxies among `objects`, if any. */
  releases?: ProxyRelease[];
  /** The Cluster that Flux runs on. */
  cluster?: WrittenName;
  build?: Build;
}

export interface Migration {
  conversions: Conversion[];
  procedures: Procedure[];
  /** Which of Flux's objects were left out, and why. */
  warning?: string;
}

/** Converts the core sets, HelmChartProxies, Kustomizations and HelmReleases among the objects. */
export async function migrationOf({ objects, releases, cluster, build }: MigrationInput): Promise<Migration> {
  const ofKind = (kind: string): KubeObject[] =>
    objects.filter((object) => groupOf(object.apiVersion) === CORE_GROUP && object.kind === kind);
  const cores = ofKind('ClusterResourceSet').map(fromCoreSet);
  const known = releases ?? ofKind('HelmReleaseProxy').map(proxyReleaseOf);
  const proxies = ofKind('HelmChartProxy').flatMap((proxy) => {
    const own = known.filter((release) => keyOf(release.proxy) === keyOf(proxy.metadata));
    const converted = fromHelmChartProxy(proxy, releases || own.length > 0 ? own : undefined);
    if (cores.some(({ from }) => from.name === proxy.metadata.name && from.namespace === proxy.metadata.namespace))
      for (const { obstacles } of converted) obstacles.push('a core set has its name');
    return converted;
  });
  const others = [...cores, ...proxies];
  let warning: string | undefined;
  const setup = await discoverFlux(objects, build ?? (() => Promise.resolve(undefined))).catch((error: unknown) => {
    // Core sets and proxies are often in a repository whose overlays for Flux are no objects by themselves.
    if (!(error instanceof InputError) || others.length === 0 || cluster || build) throw error;
    warning = `Left out Flux's objects: ${error.message}`;
    return { installers: [], objects: new FluxObjects() };
  });
  // On a management cluster, what Flux installs without a kubeconfig is not an add-on of any workload cluster.
  const remote = setup.installers.filter((one) => homeOfContents(one) !== undefined);
  const chosen = cluster || others.length + remote.length === 0 ? setup.installers : remote;
  const skipped = setup.installers.length - chosen.length;
  if (skipped > 0)
    warning = `Left out ${count(skipped, 'Flux object')} with no kubeConfig. To convert them, name the Cluster that Flux runs on with --cluster`;
  const flux = [
    ...fluxConversions(
      setup,
      chosen,
      cluster,
      others.map(({ from }) => from),
    ),
  ];
  const finished = (some: Conversion[]): WrittenName[] => some.flatMap((one) => (isDraft(one) ? [] : one.from));
  const procedure = <T>(some: T[], stepsOf: (some: T[]) => Procedure): Procedure[] =>
    some.length > 0 ? [stepsOf(some)] : [];
  const unfinished = new Set(proxies.filter(isDraft).map(({ from }) => `${from.namespace}/${from.name}`));
  return {
    conversions: [...others, ...flux.map(([, conversion]) => conversion)],
    procedures: [
      ...procedure(finished(cores), coreSteps),
      ...procedure(
        finished(proxies).filter(({ namespace, name }) => !unfinished.has(`${namespace}/${name}`)),
        proxySteps,
      ),
      ...procedure(
        flux.flatMap(([installer, conversion]) => (isDraft(conversion) ? [] : installer)),
        fluxSteps,
      ),
    ],
    warning,
  };
}
