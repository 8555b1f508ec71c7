import { CORE_GROUP, type CoreSet } from '../api/core-set.js';
import { Annotation } from '../api/names.js';
import { groupOf, isAnnotated, keyOf, type KubeObject } from '../api/object.js';
import { setSpec } from '../api/set.js';
import { mirrorSpecOf } from '../fleet/adoption.js';
import type { KubeClient } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { pathOf } from '../kube/paths.js';
import { conversionOf, type Conversion } from './conversion.js';
import { fromHelmChartProxy } from './helm-chart-proxy.js';

export interface Migration {
  conversions: Conversion[];
  /** Instructions for the user, in an order that uninstalls nothing. */
  steps: { title: string; steps: string[] }[];
}

const KINDS = ['ClusterResourceSet', 'HelmChartProxy'];

/** The core sets and the HelmChartProxies of a management cluster. */
export async function readPredecessors(
  client: KubeClient,
  namespace: string | undefined,
  labelSelector: string | undefined,
): Promise<KubeObject[]> {
  const discovery = new Discovery(client);
  const apiVersions = (await discovery.versions(CORE_GROUP)).map((version) => `${CORE_GROUP}/${version}`);
  const lists = KINDS.map(async (kind) => {
    for (const apiVersion of apiVersions) {
      const served = await discovery.find(apiVersion, kind);
      if (!served) continue;
      const path = pathOf({ apiVersion, ...served }, { namespace });
      return (await client.list<KubeObject>(path, { query: { labelSelector } })).items;
    }
    return [];
  });
  return (await Promise.all(lists)).flat();
}

/** Converts the core sets and HelmChartProxies among these objects, and ignores the rest. */
export function migrationOf(objects: readonly KubeObject[]): Migration {
  const predecessors = objects.filter(
    ({ apiVersion, kind }) => groupOf(apiVersion) === CORE_GROUP && KINDS.includes(kind),
  );
  const coreSets = new Set(
    predecessors.flatMap(({ kind, metadata }) => (kind === 'HelmChartProxy' ? [] : keyOf(metadata))),
  );
  const conversions = predecessors.map((object) => {
    if (object.kind !== 'HelmChartProxy') return validated(fromCoreSet(object));
    const conversion = validated(fromHelmChartProxy(object));
    return coreSets.has(keyOf(object.metadata)) ? rejected(conversion, ['a core set has its name']) : conversion;
  });
  const [sets = [], proxies = []] = KINDS.map((kind) =>
    conversions.filter(({ from, set }) => set && from.kind === kind).map(({ from }) => from),
  );
  const steps = [sets.length > 0 ? coreSteps(sets) : [], proxies.length > 0 ? proxySteps(proxies) : []].flat();
  return { conversions, steps };
}

function fromCoreSet(core: CoreSet): Conversion {
  const spec = mirrorSpecOf(core);
  const notes: string[] = [];
  if (!spec.clusterSelector) notes.push('Its empty selector matches no Cluster, so it is left out');
  if (spec.strategy === 'Reconcile')
    notes.push('Drift is repaired from now on. To keep things as they were, add driftPolicy: Ignore');
  if (isAnnotated(core, Annotation.paused) && !isAnnotated(core, Annotation.adopted))
    notes.push('It is paused. The new set is not, unless you add suspend: true');
  return conversionOf(core, spec, [], notes);
}

/** Validates the new set against the schema. A clusterctl `${VARIABLE}` is assumed to have a valid value. */
function validated(conversion: Conversion): Conversion {
  if (!conversion.set) return conversion;
  const issues =
    setSpec.safeParse(JSON.parse(JSON.stringify(conversion.set.spec).replace(/\$\{[^}]*\}/g, 'x'))).error?.issues ?? [];
  const obstacles = issues.map(({ path, message }) => `spec.${path.join('.')}: ${message}`);
  return obstacles.length > 0 ? rejected(conversion, obstacles) : conversion;
}

function rejected(conversion: Conversion, obstacles: string[]): Conversion {
  return { ...conversion, set: undefined, obstacles: [...conversion.obstacles, ...obstacles] };
}

function commands(objects: Conversion['from'][], command: (name: string) => string): string {
  return objects
    .map(({ name, namespace }) => `\n  kubectl${namespace ? ` -n ${namespace}` : ''} ${command(name)}`)
    .join('');
}

function coreSteps(sets: Conversion['from'][]): Migration['steps'][number] {
  const kind = `clusterresourcesets.${CORE_GROUP}`;
  return {
    title: 'Core sets',
    steps: [
      `Have Outfitter adopt them. Do not skip this: deleting a core set that was never adopted deletes its sources.${commands(sets, (name) => `annotate ${kind} ${name} ${Annotation.adopt}=true`)}`,
      'Wait until "outfitter status --wait" ends.',
      'Apply these sets.',
      `Delete the core sets.${commands(sets, (name) => `delete ${kind} ${name}`)}`,
    ],
  };
}

function proxySteps(proxies: Conversion['from'][]): Migration['steps'][number] {
  const releases = (name: string): string =>
    `helmreleaseproxies -l helmreleaseproxy.${CORE_GROUP}/helmchartproxy-name=${name}`;
  return {
    title: 'HelmChartProxies',
    steps: [
      'Look at "outfitter diff -f" of these sets. Labels and generated values aside, it should show nothing.',
      "Scale the Helm add-on provider's Deployment to 0.",
      'Apply these sets, and wait until "outfitter status --wait" ends.',
      'On each workload cluster, delete what Helm remembers. Do not skip this: deleting a proxy uninstalls any release that Helm still knows.\n  kubectl -n NAMESPACE delete secret -l owner=helm,name=RELEASE',
      `Delete the proxies.${commands(proxies, (name) => `delete --wait=false helmchartproxy ${name}`)}${commands(proxies, (name) => `delete --wait=false ${releases(name)}`)}`,
      'Scale the provider up again. It finds no release, and lets the proxies go.',
    ],
  };
}
