import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeClient } from '../kube/client.js';
import { Transport } from '../kube/transport.js';
import { tunnelsFromEnv, type Tunnels } from '../kube/tunnel.js';
import type { Clock } from '../runtime/timings.js';
import type { OwnConfig } from './own-kubeconfig.js';

/** The operator's connection to the management cluster. */
export interface Management {
  client: KubeClient;
  server: string;
  /** The context's namespace, if it has one. */
  namespace?: string;
}

/** How a Pod reaches the API server of its own cluster. */
export interface InCluster {
  server: URL;
  /** The folder with `ca.crt` and `token`. */
  serviceAccountDir: string;
}

/** The flags that say how to reach the management cluster. */
interface ManagementFlags {
  kubeconfig?: string;
  context?: string;
  proxyApiServers?: boolean;
  caFile?: string;
}

const REREAD_MS = 30_000;

export function inClusterConfig(env: NodeJS.ProcessEnv, serviceAccountDir: string): InCluster | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) return undefined;
  return { server: new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`), serviceAccountDir };
}

export function readInClusterCa({ serviceAccountDir }: InCluster): Promise<string> {
  return readFile(join(serviceAccountDir, 'ca.crt'), 'utf8');
}

/** Connects by the flag, $KUBECONFIG, the Pod's service account or ~/.kube/config, in that order. */
export async function connectManagement(
  flags: ManagementFlags,
  env: NodeJS.ProcessEnv,
  inCluster: InCluster | undefined,
  clock: Clock,
): Promise<Management> {
  const tunnels = flags.proxyApiServers
    ? tunnelsFromEnv(env, { except: inCluster?.server, authority: flags.caFile })
    : undefined;
  const load = (): Promise<OwnConfig> => loadOwnConfig(flags, env, inCluster);
  const config = await load();
  const client = await connectWith(config, load, tunnels, clock);
  return { client, server: config.server, namespace: config.namespace };
}

async function loadOwnConfig(
  { kubeconfig, context }: ManagementFlags,
  env: NodeJS.ProcessEnv,
  inCluster: InCluster | undefined,
): Promise<OwnConfig> {
  // Imported here, so that commands which need no cluster do not load the library.
  const { loadInCluster, loadKubeconfigs } = await import('./own-kubeconfig.js');
  const wantsKubeconfig = kubeconfig ?? context ?? env.KUBECONFIG;
  if (inCluster && !wantsKubeconfig) return loadInCluster(inCluster.server, inCluster.serviceAccountDir);
  return loadKubeconfigs(kubeconfig ? [kubeconfig] : kubeconfigFiles(env), context);
}

function kubeconfigFiles(env: NodeJS.ProcessEnv): string[] {
  const candidates = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = candidates.filter((file) => existsSync(file));
  if (files.length > 0) return files;
  throw new Error(
    `no management cluster: ${candidates.join(', ')} does not exist; give --kubeconfig, or try "outfitter demo"`,
  );
}

/** A client whose credentials are read again periodically. After a 401 its config is reloaded too. */
async function connectWith(
  first: OwnConfig,
  reload: () => Promise<OwnConfig>,
  tunnels: Tunnels | undefined,
  clock: Clock,
): Promise<KubeClient> {
  let config = first;
  let current = await config.readCredentials();
  let readAt = clock();
  const transport = new Transport({ server: new URL(config.server), tls: () => current.tls, tunnels });
  return new KubeClient(transport, {
    impersonatedUser: first.impersonatedUser,
    async authorization() {
      if (clock() - readAt > REREAD_MS) {
        readAt = clock();
        current = await config.readCredentials();
      }
      return current.authorization;
    },
    async renew(refused) {
      const before = String(current.tls.cert);
      const loaded = await reload();
      // Someone may have switched the current context meanwhile.
      if (loaded.server !== config.server) return false;
      config = loaded;
      current = await config.readCredentials();
      const newCertificate = String(current.tls.cert) !== before;
      if (newCertificate) transport.reconnect();
      return newCertificate || current.authorization !== refused;
    },
  });
}
