import { expect, inject } from 'vitest';
import { holdKindOf } from '../../../src/api/lifecycle.js';
import { test as base } from '../fixtures.js';
import { condition, deployment, eventually, Scenario } from '../scenario.js';
import { makeManagement, startAudited } from '../servers.js';
import { isSkipped } from './programs.js';
import { CAPI, CLUSTER_NAME, clusterClass, labRef, providerCrds, startProviders, topology } from './providers.js';
import { CORE_PROGRAMS, GATES, realCrds, startRealManager } from './real.js';
import { PENDING_HOOKS, standInCrds, startStandIn } from './stand-in.js';

/** The project `capi` runs Cluster API's own manager, and any other the stand-in. */
export const IS_REAL = Boolean((inject as any)('realClusterApi'));

const SKIPPED = IS_REAL && isSkipped("Cluster API's manager", CORE_PROGRAMS);

/** The waits that tests of holds would only sit out. */
export const SHORT_WAITS = { upgradeSettleMs: 1500, pruneGraceMs: 1000, retryBackoffMs: 2000, retrySoonMs: 1000 };

/** What Outfitter reads the manager's feature gates from. No Pod runs for it. */
export function managerDeployment(gates = GATES) {
  const object: any = deployment('capi-controller-manager');
  object.metadata = {
    ...object.metadata,
    namespace: 'default',
    labels: { 'cluster.x-k8s.io/provider': 'cluster-api' },
  };
  Object.assign(object.spec.template.spec.containers[0], { name: 'manager', args: [gates] });
  return object;
}

/** A management cluster with Cluster API and the stand-in providers. */
export async function startClusterApi(sandbox, name) {
  const server = await startAudited(sandbox, name);
  const crds = IS_REAL ? realCrds() : standInCrds();
  await makeManagement(server, crds[0]);
  await server.apply([...crds, ...providerCrds(), managerDeployment()]);
  for (const { spec } of [...crds, ...providerCrds()] as any[])
    await eventually(() => server.list(`${spec.group}/v1beta2 ${spec.names.kind}`));
  const stops = [IS_REAL ? await startRealManager(server) : startStandIn(server), startProviders(server)];
  return { server, stop: () => Promise.all(stops.map((stop) => stop())) };
}

/** Adds to a scenario what a test does with a Cluster of the class `lab`. */
export function withClusterApi(s) {
  const controlPlane = async (short = 'a') => {
    const ref = (await s.get('Cluster', short))?.spec.controlPlaneRef;
    return ref && s.management.get(`${ref.apiGroup}/v1beta2 ${ref.kind}`, ref.name, s.namespace);
  };
  const workers = (kind, short = 'a') =>
    s.management.list(`${CAPI} ${kind}`, s.namespace, `${CLUSTER_NAME}=${s.name(short)}`);
  return Object.assign(s, {
    // Cluster API's webhook refuses a Cluster that refers to nothing.
    clusterSpec: { infrastructureRef: labRef('LabCluster', 'none') },
    controlPlane,
    workers,
    /** Resolves when its control plane runs, and its Machines exist. */
    async classCluster({ short = 'a', version = 'v1.34.3', replicas, ofClass, spec, ...more }: any = {}) {
      await s.apply(clusterClass(ofClass));
      await s.cluster(short, { spec: { ...topology(version, replicas), ...spec }, ...more });
      await s.untilRuns(version, short);
      if (replicas !== undefined) await expect.poll(() => workers('MachineDeployment', short)).toHaveLength(1);
      await expect.poll(() => workers('Machine', short)).toHaveLength(replicas ?? 0);
    },
    /** Cluster API's webhook refuses a new version until the last upgrade has ended. */
    upgradeTo: (version, short = 'a') =>
      eventually(async () => {
        expect((await s.get('Cluster', short)).metadata.annotations?.[PENDING_HOOKS] ?? '').not.toContain(
          'AfterClusterUpgrade',
        );
        await s.patch('Cluster', short, { spec: { topology: { version } } });
      }),
    untilRuns: (version, short = 'a') =>
      expect.poll(async () => (await controlPlane(short))?.status?.version).toBe(version),
    untilGone: (short = 'a') => expect.poll(() => s.get('Cluster', short), { timeout: 60_000 }).toBeUndefined(),
    /** Resolves once Cluster API has upgraded and deleted a later Cluster that nothing holds. */
    async clusterApiBarrier() {
      const control = withClusterApi(new Scenario(s.management, s.namespace));
      await control.classCluster({ access: null });
      await control.upgradeTo('v1.35.0');
      await control.untilRuns('v1.35.0');
      await control.delete('Cluster', 'a');
      await control.untilGone();
    },
    setCondition: async (type, short = 'set') => condition(await s.get('ClusterResourceSet', short), type),
    /** Each hold on the Cluster and its workers, as `Kind hold`. */
    async holds(short = 'a') {
      const found = { Cluster: [(await s.get('Cluster', short)) ?? []].flat() };
      for (const kind of ['MachineDeployment', 'MachinePool', 'Machine']) found[kind] = await workers(kind, short);
      return Object.entries(found).flatMap(([kind, objects]) =>
        objects
          .flatMap(({ metadata }) => [...Object.keys(metadata.annotations ?? {}), ...(metadata.finalizers ?? [])])
          .flatMap((key) => (holdKindOf(key) ? `${kind} ${holdKindOf(key)}` : []))
          .sort(),
      );
    },
  });
}

const fixtures = base.extend<any>({
  clusterApi: [
    async ({ sandbox }, use) => {
      // A teardown deletes every LoadBalancer Service, so the workload cluster is the file's own too.
      const [{ server, stop }, a] = await Promise.all([
        startClusterApi(sandbox, 'capi'),
        startAudited(sandbox, 'workload'),
      ]);
      await use({ management: server, a, b: a });
      await stop();
    },
    { scope: 'file' },
  ],
  /** Makes a scenario beside Cluster API, with a controller of its own. */
  beside: ({ clusterApi, own }, use) =>
    use(async ({ timings, ...options }: any = {}) => {
      return withClusterApi(await own({ servers: clusterApi, timings: { ...SHORT_WAITS, ...timings }, ...options }));
    }),
});

export const test = fixtures.skipIf(SKIPPED);
