import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { Option, type Command } from 'commander';
import { LIMIT_NAMES, limitFlag, LIMITS, type Limits } from '../api/limits.js';
import type { NamespacedName } from '../api/object.js';
import { messageOf } from '../api/reasons.js';
import { DEFAULT_CONCURRENCY, DEFAULT_UNINSTALL_TIMEOUT_MS } from '../controllers/defaults.js';
import { connectOwnCluster, inClusterConfig } from '../kube/own-config.js';
import type { Mirror } from '../render/mirrors.js';
import { createLog, LOG_LEVELS } from '../runtime/log.js';
import { serveProbes, type Address } from '../runtime/probes.js';
import {
  address,
  certificates,
  milliseconds,
  mirror,
  repeated,
  namespacedName,
  namespaceName,
  positiveInteger,
} from './flag-values.js';
import { stopSignal, untilStopped } from './signals.js';

interface Flags extends Limits {
  kubeconfig?: string;
  namespace?: string;
  fleetNamespace?: string[];
  registryMirror?: Mirror[];
  caFile?: string;
  selfHostedCluster?: NamespacedName;
  serviceAccountDir: string;
  concurrency: number;
  uninstallTimeout: number;
  healthAddr: Address;
  logLevel: string;
}

export function addControllerCommand(program: Command): void {
  const command = program
    .command('controller')
    .description('Run the controller against a Cluster API management cluster')
    .option(
      '--kubeconfig <file>',
      "the management cluster (default: $KUBECONFIG, the Pod's own cluster, ~/.kube/config)",
    )
    .option('-n, --namespace <name>', 'work in this namespace alone (default: all)', namespaceName)
    .option(
      '--fleet-namespace <name>',
      'let the sets there serve other namespaces; may be repeated',
      repeated(namespaceName),
    )
    .option('--registry-mirror <from=to>', 'redirect charts and container images; may be repeated', repeated(mirror))
    .option('--ca-file <file>', 'more CAs for chart repositories, registries and Git servers', certificates)
    .option(
      '--self-hosted-cluster <namespace/name>',
      'the Cluster that is the management cluster itself',
      namespacedName,
    )
    .option(
      '--service-account-dir <folder>',
      "the Pod's ca.crt and token",
      '/var/run/secrets/kubernetes.io/serviceaccount',
    )
    .option('--concurrency <count>', 'bindings that are worked on at once', positiveInteger, DEFAULT_CONCURRENCY)
    .addOption(
      new Option('--uninstall-timeout <duration>', 'how long an uninstall may hold up a deletion')
        .argParser(milliseconds)
        .default(DEFAULT_UNINSTALL_TIMEOUT_MS, '5m'),
    )
    .addOption(
      new Option('--health-addr <host:port>', 'where to serve /healthz and /readyz')
        .argParser(address)
        .default({ port: 9440 }, ':9440'),
    )
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'))
    .addHelpText(
      'after',
      '\nExample:\n  outfitter controller --kubeconfig management.kubeconfig --health-addr 127.0.0.1:9440',
    )
    .action(run)
    .optionsGroup('Limits:');
  for (const name of LIMIT_NAMES) {
    command.option(`${limitFlag(name)} <count>`, LIMITS[name].description, positiveInteger, LIMITS[name].default);
  }
}

async function run(flags: Flags): Promise<void> {
  const { env } = process;
  const signal = stopSignal();
  const log = createLog(flags.logLevel);
  const inCluster = inClusterConfig(env, flags.serviceAccountDir);
  if (flags.selfHostedCluster && !inCluster) {
    throw new Error('--self-hosted-cluster needs KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, which a Pod has');
  }
  const fleetNamespaces = flags.fleetNamespace?.filter(Boolean) ?? [];
  if (flags.namespace && fleetNamespaces.length > 0)
    throw new Error('--fleet-namespace needs all namespaces: leave out --namespace');
  const { POD_NAMESPACE: namespace, POD_NAME: name, POD_UID: uid } = env;
  const ownPod = namespace && name && uid ? { namespace, name, uid } : undefined;
  let notReady = (): string | undefined => 'starting';
  const probes = await serveProbes(flags.healthAddr, () => notReady()).catch((error: unknown) => {
    throw new Error(`cannot serve the probes (--health-addr): ${messageOf(error)}`);
  });
  try {
    const { startController } = await import('../controllers/controller.js');
    const controller = await startController({
      client: await connectOwnCluster(kubeconfigFiles(flags.kubeconfig, env, inCluster !== undefined), inCluster),
      namespace: flags.namespace || undefined,
      fleetNamespaces,
      mirrors: flags.registryMirror ?? [],
      authority: flags.caFile,
      env,
      limits: Object.fromEntries(LIMIT_NAMES.map((limit) => [limit, flags[limit]])) as Limits,
      concurrency: flags.concurrency,
      uninstallTimeoutMs: flags.uninstallTimeout,
      selfHosting: { inCluster, named: flags.selfHostedCluster, ownPod },
      log,
    });
    notReady = () => controller.notReady();
    log.info({ healthPort: probes.port }, 'started');
    await untilStopped(signal);
    await controller.stop();
    log.info('stopped');
  } finally {
    probes.close();
  }
}

/** None means the Pod's service account. */
function kubeconfigFiles(flag: string | undefined, env: NodeJS.ProcessEnv, inPod: boolean): string[] {
  if (flag) return [flag];
  if (!env.KUBECONFIG && inPod) return [];
  const candidates = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = candidates.filter((file) => existsSync(file));
  if (files.length > 0) return files;
  throw new Error(
    `no management cluster: ${candidates.join(', ')} does not exist; give --kubeconfig, or try "outfitter demo"`,
  );
}
