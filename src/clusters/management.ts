import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { TlsOptions } from '../kube/channel.js';
import { KubeClient } from '../kube/client.js';
import { Transport } from '../kube/transport.js';
import { tunnelsOf, type Tunnels } from '../kube/tunnel.js';
import { messageOf } from '../lib/text.js';
import { parseKubeconfig } from './kubeconfig.js';

/** The operator's connection to the management cluster. */
export interface Management {
  client: KubeClient;
  server: string;
  /** The context's, if it has one. */
  namespace?: string;
}

/** How a Pod reaches the API server of its own cluster. */
export interface InCluster {
  server: URL;
  /** The folder with `ca.crt` and `token`. */
  serviceAccountDir: string;
}

/** The operator's own kubeconfig or service account. It is trusted, so it may name files and run credential plugins. */
interface OwnConfig {
  server: string;
  /** The context's, if it has one. */
  namespace?: string;
  credentials(): Promise<{ tls: TlsOptions; authorization?: string }>;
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
  choice: { kubeconfig?: string; context?: string; proxyApiServers?: boolean; caFile?: string },
  env: NodeJS.ProcessEnv,
  inCluster: InCluster | undefined,
): Promise<Management> {
  const load = async (): Promise<OwnConfig> => {
    if (inCluster && !(choice.kubeconfig ?? choice.context ?? env.KUBECONFIG)) return serviceAccountConfig(inCluster);
    const files = choice.kubeconfig ? [choice.kubeconfig] : kubeconfigFiles(env);
    return (await inlineConfig(files, choice.context)) ?? loadKubeconfigs(files, choice.context);
  };
  const tunnels = choice.proxyApiServers
    ? tunnelsOf(env, { except: inCluster?.server, authority: choice.caFile })
    : undefined;
  const config = await load();
  return { client: await connectWith(config, load, tunnels), server: config.server, namespace: config.namespace };
}

function kubeconfigFiles(env: NodeJS.ProcessEnv): string[] {
  const candidates = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = candidates.filter((file) => existsSync(file));
  if (files.length > 0) return files;
  throw new Error(
    `no management cluster: ${candidates.join(', ')} does not exist; give --kubeconfig, or try "outfitter demo"`,
  );
}

/** Importing client-node takes a second and 70 MiB, which one file with inline credentials need not cost. */
async function inlineConfig([file, second]: string[], context: string | undefined): Promise<OwnConfig | undefined> {
  if (file === undefined || second !== undefined) return undefined;
  try {
    const { route, tls, authorization, namespace } = parseKubeconfig(await readFile(file), context);
    return { server: route.server, namespace, credentials: () => Promise.resolve({ tls, authorization }) };
  } catch {
    return undefined;
  }
}

function serviceAccountConfig(inCluster: InCluster): OwnConfig {
  return {
    server: inCluster.server.href,
    async credentials() {
      const token = await readFile(join(inCluster.serviceAccountDir, 'token'), 'utf8');
      return { tls: { ca: await readInClusterCa(inCluster) }, authorization: `Bearer ${token.trim()}` };
    },
  };
}

/** Merges the kubeconfig files in order. */
async function loadKubeconfigs(files: string[], context: string | undefined): Promise<OwnConfig> {
  const library = await import('@kubernetes/client-node');
  const config = new library.KubeConfig();
  for (const file of files) {
    const part = new library.KubeConfig();
    try {
      part.loadFromFile(file);
    } catch (error) {
      // A parse error goes on to quote the file, tokens and all.
      throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
    }
    // The library finds the first of each name, as kubectl does.
    config.loadFromOptions({
      clusters: [...config.clusters, ...part.clusters],
      users: [...config.users, ...part.users],
      contexts: [...config.contexts, ...part.contexts],
      currentContext: context ?? (config.currentContext || part.currentContext),
    });
  }
  const cluster = config.getCurrentCluster();
  const which = context === undefined ? 'current context' : `context "${context}"`;
  if (!cluster) throw new Error(`the kubeconfig ${files.join(', ')} has no ${which} with a cluster`);
  if (!cluster.server.startsWith('https://')) throw new Error('the management API server must have an https address');
  if (cluster.proxyUrl) throw new Error("the kubeconfig's proxy-url is not supported");
  return {
    server: cluster.server,
    namespace: config.getContextObject(config.currentContext)?.namespace,
    async credentials() {
      const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
      await config.applyToHTTPSOptions(options);
      const { ca, cert, key, rejectUnauthorized = true, auth, headers } = options;
      return {
        tls: { ca, cert, key, rejectUnauthorized, servername: cluster.tlsServerName },
        authorization: auth ? `Basic ${Buffer.from(auth).toString('base64')}` : headers.Authorization?.trim(),
      };
    },
  };
}

/** A client whose credentials are read again periodically. After a 401 its config is reloaded too. */
async function connectWith(first: OwnConfig, reload: () => Promise<OwnConfig>, tunnels?: Tunnels): Promise<KubeClient> {
  let config = first;
  let current = await config.credentials();
  let readAt = Date.now();
  const transport = new Transport({ server: new URL(config.server), tls: () => current.tls, tunnels });
  return new KubeClient(transport, {
    async authorization() {
      if (Date.now() - readAt > REREAD_MS) {
        readAt = Date.now();
        current = await config.credentials();
      }
      return current.authorization;
    },
    async renew(refused) {
      const before = String(current.tls.cert);
      const loaded = await reload();
      // Someone may have switched the current context meanwhile.
      if (loaded.server !== config.server) return false;
      config = loaded;
      current = await config.credentials();
      const newCertificate = String(current.tls.cert) !== before;
      if (newCertificate) transport.reconnect();
      return newCertificate || current.authorization !== refused;
    },
  });
}
