import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../api/reasons.js';
import { KubeClient } from './client.js';
import type { TlsOptions } from './dial.js';
import { Transport } from './transport.js';

/** How a Pod reaches the API server of its own cluster. */
export interface InCluster {
  server: URL;
  /** The folder with `ca.crt` and `token`. */
  serviceAccountDir: string;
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

/**
 * A client with the operator's own credentials: from kubeconfig files, merged in order, or with none from the Pod's
 * service account. These are trusted, so they may name files and run credential plugins.
 */
export async function connectOwnCluster(files: string[], inCluster: InCluster | undefined): Promise<KubeClient> {
  let config = await loadConfig(files, inCluster);
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error(`the kubeconfig ${files.join(', ')} has no current context with a cluster`);
  if (!cluster.server.startsWith('https://')) throw new Error('the management API server must have an https address');
  if (cluster.proxyUrl) throw new Error("the kubeconfig's proxy-url is not supported");
  let current = await resolveCredentials(config);
  let readAt = Date.now();
  const transport = new Transport({ server: new URL(cluster.server), tls: () => current.tls });
  const client = new KubeClient(transport, {
    async authorization() {
      if (Date.now() - readAt > REREAD_MS) {
        readAt = Date.now();
        current = await resolveCredentials(config);
      }
      return current.authorization;
    },
    async renew(refused) {
      const before = String(current.tls.cert);
      config = await loadConfig(files, inCluster);
      current = await resolveCredentials(config);
      const newCertificate = String(current.tls.cert) !== before;
      if (newCertificate) transport.reconnect();
      return newCertificate || current.authorization !== refused;
    },
  });
  return client;
}

async function loadConfig(files: string[], inCluster: InCluster | undefined): Promise<KubeConfig> {
  // Importing it takes about a second, which commands that need no server should not pay.
  const library = await import('@kubernetes/client-node');
  const config = new library.KubeConfig();
  if (files.length === 0 && inCluster) {
    const tokenFile = join(inCluster.serviceAccountDir, 'token');
    const caFile = join(inCluster.serviceAccountDir, 'ca.crt');
    config.loadFromClusterAndUser(
      { name: 'in-cluster', server: inCluster.server.href, caFile, skipTLSVerify: false },
      { name: 'in-cluster', authProvider: { name: 'tokenFile', config: { tokenFile } } },
    );
  }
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
      currentContext: config.currentContext || part.currentContext,
    });
  }
  return config;
}

async function resolveCredentials(config: KubeConfig): Promise<{ tls: TlsOptions; authorization?: string }> {
  const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
  await config.applyToHTTPSOptions(options);
  const { ca, cert, key, rejectUnauthorized, auth, headers } = options;
  return {
    tls: {
      ca,
      cert,
      key,
      rejectUnauthorized: rejectUnauthorized ?? true,
      servername: config.getCurrentCluster()?.tlsServerName,
    },
    authorization: auth ? `Basic ${Buffer.from(auth).toString('base64')}` : headers.Authorization?.trim(),
  };
}
