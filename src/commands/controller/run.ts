import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { LIMIT_NAMES, type Limits } from '../../api/limits.js';
import type { NamespacedName } from '../../api/object.js';
import { connectManagement, inClusterConfig } from '../../clusters/management.js';
import type { Controller, ControllerSettings } from '../../controllers/manager.js';
import { buildLeaseName } from '../../fleet/shard-filter.js';
import type { LeaseOptions } from '../../kube/lease.js';
import { messageOf } from '../../lib/text.js';
import { serveEndpoints, type Address, type EndpointReply, type Endpoints } from '../../runtime/endpoints.js';
import { createLog } from '../../runtime/log.js';
import { DEFAULT_TIMINGS } from '../../runtime/timings.js';
import { stopSignal, untilStopped } from '../shared/signals.js';
import type { ControllerFlags } from './flags.js';
import { withOperatorFlags } from './operator-flags.js';

type Routes = Parameters<typeof serveEndpoints>[1];

/** `ignored` has a warning for each flag that has no effect. */
export async function runController(parsed: ControllerFlags, ignored: string[]): Promise<void> {
  // Without a memory limit, which is the chart's default, V8 lets garbage grow to three times the live heap.
  setFlagsFromString('--heap-growing-percent=25');
  const { env } = process;
  const signal = stopSignal();
  const { flags, warnings } = withOperatorFlags(parsed, env);
  const log = createLog(flags.logLevel);
  for (const warning of [...ignored, ...warnings]) log.warn(warning);
  const settings = settingsFromFlags(flags, env);

  // The endpoints are served first, so that probes are answered while the controller starts.
  let controller: Controller | undefined;
  const servers: Endpoints[] = [];
  const serve = async (flag: string, address: Address, routes: Routes): Promise<number> => {
    const server = await serveEndpoints(address, routes).catch((error: unknown) => {
      throw new Error(`cannot listen on ${flag}: ${messageOf(error)}`);
    });
    servers.push(server);
    return server.port;
  };
  try {
    const healthPort = await serve('--health-addr', flags.healthAddr, {
      '/healthz': () => ({ ok: true, text: 'ok' }),
      '/readyz': () => readinessReply(controller),
    });
    const metricsRoutes = { '/metrics': () => metricsReply(controller) };
    const metricsPort = flags.metricsAddr && (await serve('--metrics-addr', flags.metricsAddr, metricsRoutes));
    const { startController } = await import('../../controllers/manager.js');
    const { client } = await connectManagement(flags, env, settings.selfHosting.inCluster, Date.now);
    controller = await startController({ ...settings, client, clock: Date.now, log });
    log.info({ healthPort, metricsPort }, 'started');
    const lost = await Promise.race([untilStopped(signal), controller.lost]);
    await controller.stop();
    if (lost) throw new Error(`the Lease was lost: ${lost}`);
    log.info('stopped');
  } finally {
    for (const server of servers) server.close();
  }
}

function readinessReply(controller: Controller | undefined): EndpointReply {
  const cause = controller ? controller.notReady() : 'starting';
  return { ok: cause === undefined, text: cause ?? 'ok' };
}

async function metricsReply(controller: Controller | undefined): Promise<EndpointReply> {
  return controller ? { ok: true, text: await controller.metrics() } : { ok: false, text: 'starting' };
}

/** Throws if the flags contradict each other or the environment. */
function settingsFromFlags(
  flags: ControllerFlags,
  env: NodeJS.ProcessEnv,
): Omit<ControllerSettings, 'client' | 'clock' | 'log'> {
  const inCluster = inClusterConfig(env, flags.serviceAccountDir);
  if (flags.selfHostedCluster && !inCluster)
    throw new Error('--self-hosted-cluster needs KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, which a Pod has');
  const fleetNamespaces = flags.fleetNamespace?.filter(Boolean) ?? [];
  if (flags.namespace && fleetNamespaces.length > 0)
    throw new Error('--fleet-namespace needs all namespaces: leave out --namespace');
  return {
    namespace: flags.namespace || undefined,
    fleetNamespaces,
    shard: flags.shard || undefined,
    watchFilter: flags.watchFilter || undefined,
    adoption: flags.adoptCoreSets,
    setsFrom: flags.setsFrom,
    election: electionSettings(flags, env),
    mirrors: flags.registryMirror ?? [],
    mirrorLogin: flags.registryMirrorLogin,
    authority: flags.caFile,
    env,
    limits: Object.fromEntries(LIMIT_NAMES.map((limit) => [limit, flags[limit]])) as Limits,
    concurrency: flags.concurrency,
    uninstallTimeoutMs: flags.uninstallTimeout,
    timings: { ...DEFAULT_TIMINGS, ...flags.timing },
    selfHosting: { inCluster, named: flags.selfHostedCluster, ownPod: identifyOwnPod(env) },
  };
}

function identifyOwnPod(env: NodeJS.ProcessEnv): (NamespacedName & { uid: string }) | undefined {
  const { POD_NAMESPACE: namespace, POD_NAME: name, POD_UID: uid } = env;
  return namespace && name && uid ? { namespace, name, uid } : undefined;
}

function electionSettings(flags: ControllerFlags, env: NodeJS.ProcessEnv): LeaseOptions | undefined {
  if (!flags.leaderElect) return undefined;
  const { POD_NAMESPACE: namespace, POD_NAME: pod } = env;
  const lease = flags.leaderElectionId ?? (namespace && { namespace, name: buildLeaseName(flags) });
  if (!lease) throw new Error('--leader-elect needs POD_NAMESPACE, the namespace for its Lease');
  return { lease, identity: `${pod ?? hostname()}_${randomUUID()}`, durationMs: flags.leaderElectLeaseDuration };
}
