import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { KubeClient } from '../kube/client.js';
import {
  connectWith,
  loadKubeconfigs,
  serviceAccountConfig,
  type InCluster,
  type OwnConfig,
} from '../kube/own-config.js';
import { parseKubeconfig } from './kubeconfig.js';

/** The operator's connection to the management cluster. */
export interface Management {
  client: KubeClient;
  server: string;
  /** The context's, if it has one. */
  namespace?: string;
}

export interface ManagementChoice {
  kubeconfig?: string;
  context?: string;
}

/** By the flag, $KUBECONFIG, the Pod's service account or ~/.kube/config, in that order. */
export async function connectManagement(
  choice: ManagementChoice,
  env: NodeJS.ProcessEnv,
  inCluster: InCluster | undefined,
): Promise<Management> {
  const load = async (): Promise<OwnConfig> => {
    if (inCluster && !(choice.kubeconfig ?? choice.context ?? env.KUBECONFIG)) return serviceAccountConfig(inCluster);
    const files = choice.kubeconfig ? [choice.kubeconfig] : kubeconfigFiles(env);
    return (await inlineConfig(files, choice.context)) ?? loadKubeconfigs(files, choice.context);
  };
  const config = await load();
  return { client: await connectWith(config, load), server: config.server, namespace: config.namespace };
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
    return {
      server: route.server,
      namespace,
      credentials: () => Promise.resolve({ tls, authorization }),
    };
  } catch {
    return undefined;
  }
}
