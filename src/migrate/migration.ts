// The entry point of `outfitter migrate`: runs each converter, and collects the steps that the user must take.
import { CORE_GROUP } from '../api/core-set.js';
import { groupOf, keyOf, type KubeObject } from '../api/object.js';
import { valueAt } from '../lib/json.js';
import { count } from '../lib/text.js';
import { InputError } from '../manifests/errors.js';
import { isDraft, type Conversion, type Procedure, type WrittenName } from './conversion.js';
import { coreSteps, fromCoreSet } from './core-set.js';
import { convertSetup, type FluxConversions } from './flux/conversions.js';
import { discoverFlux, type Build, type FluxSetup } from './flux/discovery.js';
import { targetClusterOf } from './flux/objects.js';
import { fluxSteps } from './flux/steps.js';
import { fromHelmChartProxy, proxySteps } from './helm-chart-proxy.js';
import { readProxyRelease, type ProxyRelease } from './proxy-releases.js';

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
  /** Each of Flux's objects that nothing stands for, with the reason. */
  leftOut: string[];
  warning?: string;
}

/** Converts the core sets, HelmChartProxies, Kustomizations and HelmReleases among the objects. */
export async function planMigration(input: MigrationInput): Promise<Migration> {
  const cores = clusterApiObjects(input.objects, 'ClusterResourceSet').map(fromCoreSet);
  const proxies = convertProxies(input, cores);
  const flux = await convertFlux(input, [...cores, ...proxies]);

  const finishedCores = cores.filter((core) => !isDraft(core)).map(({ from }) => from);
  const finishedProxies = findFinishedProxies(proxies);
  const finishedInstallers = [...flux.installers]
    .filter(([, conversion]) => !isDraft(conversion))
    .map(([installer]) => installer);
  const conversions = [...cores, ...proxies, ...flux.installers.values(), ...flux.notifiers];
  const copies = conversions.filter((conversion) => !isDraft(conversion)).flatMap((conversion) => conversion.copies);
  const procedures: Procedure[] = [];
  if (finishedCores.length > 0) procedures.push(coreSteps(finishedCores));
  if (finishedProxies.length > 0) procedures.push(proxySteps(finishedProxies, namesOfSets(proxies)));
  if (finishedInstallers.length > 0)
    procedures.push(fluxSteps(finishedInstallers, copies, namesOfSets([...flux.installers.values()])));

  return { conversions, procedures, leftOut: flux.leftOut, warning: flux.warning };
}

/** The sets that can be applied, and will become ready: none is a draft or suspended. */
function namesOfSets(conversions: Conversion[]): WrittenName[] {
  return conversions
    .filter((conversion) => conversion.set && !isDraft(conversion) && !valueAt(conversion.set, 'spec', 'suspend'))
    .map(({ set }) => set?.metadata as unknown as WrittenName);
}

function clusterApiObjects(objects: readonly KubeObject[], kind: string): KubeObject[] {
  return objects.filter((object) => groupOf(object.apiVersion) === CORE_GROUP && object.kind === kind);
}

function convertProxies({ objects, releases }: MigrationInput, cores: Conversion[]): Conversion[] {
  const allReleases = releases ?? clusterApiObjects(objects, 'HelmReleaseProxy').map(readProxyRelease);
  return clusterApiObjects(objects, 'HelmChartProxy').flatMap((proxy) => {
    const proxyReleases = allReleases.filter((release) => keyOf(release.proxy) === keyOf(proxy.metadata));
    // Files with no HelmReleaseProxy do not show that nothing is installed.
    const knowsReleases = releases !== undefined || proxyReleases.length > 0;
    const conversions = fromHelmChartProxy(proxy, knowsReleases ? proxyReleases : undefined);
    if (cores.some(({ from }) => isSameName(from, proxy.metadata))) {
      for (const { obstacles } of conversions) obstacles.push('a core set has its name');
    }
    return conversions;
  });
}

/** A proxy may give several sets, and is finished only if none of them is a draft. */
function findFinishedProxies(conversions: Conversion[]): WrittenName[] {
  const drafts = conversions.filter(isDraft);
  return conversions.map(({ from }) => from).filter((proxy) => !drafts.some(({ from }) => isSameName(from, proxy)));
}

function isSameName(a: WrittenName, b: WrittenName): boolean {
  return a.name === b.name && a.namespace === b.namespace;
}

interface FluxMigration extends FluxConversions {
  warning?: string;
}

/** `others` are the conversions of core sets and proxies. */
async function convertFlux({ objects, cluster, build }: MigrationInput, others: Conversion[]): Promise<FluxMigration> {
  const buildOrNothing: Build = build ?? (() => Promise.resolve(undefined));
  let setup: FluxSetup;
  try {
    setup = await discoverFlux(objects, buildOrNothing);
  } catch (error) {
    // Core sets and proxies are often in a repository whose overlays for Flux are not valid objects by themselves.
    const isFluxIncidental = others.length > 0 && !cluster && !build;
    if (!(error instanceof InputError && isFluxIncidental)) throw error;
    return { installers: new Map(), notifiers: [], leftOut: [], warning: `Left out Flux's objects: ${error.message}` };
  }

  // On a management cluster, what Flux installs without a kubeconfig is not an add-on of any workload cluster.
  const remote = setup.installers.filter((installer) => targetClusterOf(installer) !== undefined);
  const isManagementCluster = !cluster && (others.length > 0 || remote.length > 0);
  const chosen = isManagementCluster ? remote : setup.installers;
  const takenNames = others.map(({ from }) => from);
  const converted = await convertSetup(setup, chosen, cluster, takenNames, buildOrNothing);

  const skipped = setup.installers.length - chosen.length;
  if (skipped === 0) return converted;
  const warning = `Left out ${count(skipped, 'Flux object')} with no kubeConfig. To convert them, name the Cluster that Flux runs on with --cluster`;
  return { ...converted, warning };
}
