// Loads the operator's own kubeconfig, or the Pod's service account, with @kubernetes/client-node. Both are trusted, so
// they may name files and run credential plugins. A workload cluster's kubeconfig must never come here: kubeconfig.ts
// reads those.
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { dirname, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import type { TlsOptions } from '../kube/dial.js';
import { messageOf } from '../lib/text.js';
import { withoutFinalSlashes } from '../lib/urls.js';
import { decodeText } from '../manifests/text.js';

export interface OwnCredentials {
  tls: TlsOptions;
  authorization?: string;
}

export interface OwnConfig {
  server: string;
  /** The context's namespace, if it has one. */
  namespace?: string;
  /** The user's `as`, if it has one. */
  impersonatedUser?: string;
  readCredentials(): Promise<OwnCredentials>;
}

/** The library's `loadFromCluster` is of no use here, since it knows only the default folder. */
export function loadInCluster(server: URL, serviceAccountDir: string): OwnConfig {
  const caFile = join(serviceAccountDir, 'ca.crt');
  const authProvider = { name: 'tokenFile', config: { tokenFile: join(serviceAccountDir, 'token') } };
  return {
    server: server.href,
    readCredentials() {
      // A KubeConfig caches the token for a minute, so each read takes a new one.
      const config = new KubeConfig();
      const cluster = { name: 'inCluster', server: server.href, caFile, skipTLSVerify: false };
      config.loadFromClusterAndUser(cluster, { name: 'inClusterUser', authProvider });
      return readCredentials(config);
    },
  };
}

export async function loadKubeconfigs(files: string[], context: string | undefined): Promise<OwnConfig> {
  const [first, second] = files;
  const config = first && !second ? await loadAlone(first, context) : await loadMerged(files, context);
  const cluster = config.getCurrentCluster();
  const which = context === undefined ? 'current context' : `context "${context}"`;
  if (!cluster) throw new Error(`the kubeconfig ${files.join(', ')} has no ${which} with a cluster`);
  const url = URL.parse(cluster.server);
  if (url?.protocol !== 'https:') throw new Error('the management API server must have an https address');
  if (cluster.proxyUrl) throw new Error("the kubeconfig's proxy-url is not supported");
  return {
    server: url.origin + withoutFinalSlashes(url.pathname),
    namespace: config.getContextObject(config.currentContext)?.namespace,
    impersonatedUser: config.getCurrentUser()?.impersonateUser || undefined,
    readCredentials: () => readCredentials(config),
  };
}

/** Merges the files in order. The library finds the first entry of each name, as kubectl does. */
async function loadMerged(files: string[], context: string | undefined): Promise<KubeConfig> {
  const parts: KubeConfig[] = [];
  for (const file of files) parts.push(await loadFile(file, 'throw'));
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: context ?? parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  return config;
}

/** A file that stands alone may have invalid entries, provided that the chosen context needs none of them. */
async function loadAlone(file: string, context: string | undefined): Promise<KubeConfig> {
  try {
    return chooseContext(await loadFile(file, 'throw'), context);
  } catch (error) {
    const config = await loadFile(file, 'filter');
    // No defaults here: the only entry that is left need not be the only one in the file.
    if (context) config.setCurrentContext(context);
    if (config.getCurrentCluster() && config.getCurrentUser()) return config;
    throw error;
  }
}

/** A file's only context need not be named as the current one, and that context need not name the only user. */
function chooseContext(config: KubeConfig, context: string | undefined): KubeConfig {
  const onlyName = (entries: { name: string }[]): string => (entries.length === 1 && entries[0]?.name) || '';
  config.setCurrentContext((context ?? config.currentContext) || onlyName(config.contexts));
  config.contexts = config.contexts.map((entry) => ({ ...entry, user: entry.user || onlyName(config.users) }));
  return config;
}

async function loadFile(file: string, onInvalidEntry: 'throw' | 'filter'): Promise<KubeConfig> {
  const config = new KubeConfig();
  try {
    // The library alone would not read UTF-16, which PowerShell writes.
    const text = decodeText(await readFile(file));
    // As for kubectl, an empty file has no entries.
    if (text.trim() !== '') config.loadFromString(text, { onInvalidEntry });
    config.makePathsAbsolute(dirname(file));
    return config;
  } catch (error) {
    throw new Error(`cannot read the kubeconfig ${file}: ${describeWithoutQuoting(error)}`);
  }
}

/** A YAML error quotes the file after its first line, and a bad alias or tag within it. Either may be a token. */
function describeWithoutQuoting(error: unknown): string {
  const [firstLine = ''] = messageOf(error).split('\n');
  const { mark } = error as { mark?: { line: number; column: number } };
  if (!mark || !/alias|tag/.test(firstLine)) return firstLine;
  return `an alias or a tag is not valid (${mark.line + 1}:${mark.column + 1})`;
}

async function readCredentials(config: KubeConfig): Promise<OwnCredentials> {
  const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
  try {
    await config.applyToHTTPSOptions(options);
  } catch (error) {
    // The message of JSON.parse quotes the text, which may be a token.
    throw error instanceof SyntaxError ? new Error("the kubeconfig's credential plugin gave no valid JSON") : error;
  }
  const { ca, cert, key, rejectUnauthorized = true, headers } = options;
  const bearer = headers.Authorization?.replace(/^Bearer\s+/, 'Bearer ').trim();
  return {
    tls: { ca, cert, key, rejectUnauthorized, servername: config.getCurrentCluster()?.tlsServerName },
    authorization: bearer ?? basicAuthorization(config),
  };
}

function basicAuthorization(config: KubeConfig): string | undefined {
  const user = config.getCurrentUser();
  if (!user?.username) return undefined;
  return `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
}
