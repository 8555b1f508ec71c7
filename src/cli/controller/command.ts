import { Option, type Command } from 'commander';
import { ADOPTION_MODES } from '../../api/core-set.js';
import { LIMIT_NAMES, limitFlag, LIMITS } from '../../api/limits.js';
import { Label } from '../../api/names.js';
import {
  DEFAULT_CONCURRENCY,
  DEFAULT_UNINSTALL_TIMEOUT_MS,
  LOG_LEVELS,
  SERVICE_ACCOUNT_DIR,
} from '../../controllers/defaults.js';
import {
  address,
  certificates,
  dnsLabel,
  milliseconds,
  mirror,
  namespacedName,
  namespaceName,
  positiveInteger,
  repeated,
  timing,
} from '../flag-values.js';
import type { Flags } from './run.js';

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
    .option('--shard <name>', `work on the Clusters labelled ${Label.shard}=NAME (default: those without)`, dnsLabel)
    .option(
      '--watch-filter <value>',
      `work on the sets and catalogs labelled ${Label.watchFilter}=VALUE alone`,
      dnsLabel,
    )
    .option('--registry-mirror <from=to>', 'redirect charts and container images; may be repeated', repeated(mirror))
    .option('--ca-file <file>', 'more CAs for chart repositories, registries and Git servers', certificates)
    .option(
      '--self-hosted-cluster <namespace/name>',
      'the Cluster that is the management cluster itself',
      namespacedName,
    )
    .option('--service-account-dir <folder>', "the Pod's ca.crt and token", SERVICE_ACCOUNT_DIR)
    .addOption(
      new Option('--adopt-core-sets <which>', "which of Cluster API's own sets to take over")
        .choices(ADOPTION_MODES)
        .default('annotated'),
    )
    .option('--sets-from <namespace/name>', 'a ConfigMap of sets to make, as the chart writes it', namespacedName)
    .option('--leader-elect', 'work only while holding a Lease in $POD_NAMESPACE')
    .addOption(
      new Option('--leader-elect-lease-duration <duration>', 'how long a standby waits for a leader that has died')
        .argParser(milliseconds)
        .default(35_000, '35s'),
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
    .option('--metrics-addr <host:port>', 'where to serve /metrics (default: nowhere)', address)
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'))
    .addOption(new Option('--timing <name=ms>', 'change one of the waits, for tests').argParser(timing).hideHelp())
    .addHelpText(
      'after',
      '\nExample:\n  outfitter controller --kubeconfig management.kubeconfig --health-addr 127.0.0.1:9440',
    )
    .action(async (flags: Flags) => (await import('./run.js')).runController(flags))
    .optionsGroup('Limits:');
  for (const name of LIMIT_NAMES) {
    command.option(`${limitFlag(name)} <count>`, LIMITS[name].description, positiveInteger, LIMITS[name].default);
  }
}
