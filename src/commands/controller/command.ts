import { Option } from 'commander';
import { ADOPTION_MODES } from '../../api/core-set.js';
import { LIMIT_NAMES, limitFlag, LIMITS } from '../../api/limits.js';
import { Label } from '../../api/names.js';
import {
  address,
  certificates,
  DEFAULT_CONCURRENCY,
  DEFAULT_UNINSTALL_TIMEOUT_MS,
  dnsLabel,
  LOG_LEVELS,
  milliseconds,
  mirror,
  namespacedName,
  namespaceName,
  positiveInteger,
  repeated,
  SERVICE_ACCOUNT_DIR,
  timing,
  trueOrFalse,
} from '../shared/flag-values.js';
import { PROXY_HELP, type CliCommand } from '../shared/flags.js';
import { addOperatorFlags, type Flags } from './operator-flags.js';

export function addControllerCommand(program: CliCommand): void {
  const duration = (flags: string, description: string): Option =>
    new Option(`${flags} <duration>`, description).argParser(milliseconds);
  const command = program
    .command('controller')
    .description('Run the controller against a Cluster API management cluster')
    .option('--kubeconfig <file>', 'management cluster kubeconfig (default: $KUBECONFIG, in-cluster, ~/.kube/config)')
    .option('-n, --namespace <name>', 'watch only this namespace (default: all)', namespaceName)
    .option(
      '--fleet-namespace <name>',
      'allow sets in this namespace to select Clusters in other namespaces (repeatable)',
      repeated(namespaceName),
    )
    .option('--shard <name>', `reconcile only Clusters labelled ${Label.shard}=NAME (default: unlabelled)`, dnsLabel)
    .option('--watch-filter <value>', `reconcile only sets and catalogs labelled ${Label.watchFilter}=VALUE`, dnsLabel)
    .option('--registry-mirror <from=to>', 'redirect charts and container images (repeatable)', repeated(mirror))
    .option('--ca-file <file>', 'extra CA certificates for chart repositories, registries and Git', certificates)
    .option('--proxy-api-servers [boolean]', PROXY_HELP, trueOrFalse)
    .option('--self-hosted-cluster <namespace/name>', 'the Cluster that is the management cluster', namespacedName)
    .option('--service-account-dir <folder>', "folder that holds the Pod's ca.crt and token", SERVICE_ACCOUNT_DIR)
    .addOption(
      new Option('--adopt-core-sets <which>', 'which core ClusterResourceSets to adopt')
        .choices(ADOPTION_MODES)
        .default('annotated'),
    )
    .option('--sets-from <namespace/name>', 'ConfigMap in which the Helm chart lists sets to create', namespacedName)
    .option('--leader-elect [boolean]', 'enable leader election, with a Lease in $POD_NAMESPACE', trueOrFalse)
    .addOption(
      duration('--leader-elect-lease-duration', 'how long a standby waits for a dead leader').default(35_000, '35s'),
    )
    .option('--concurrency <count>', 'number of bindings to reconcile at once', positiveInteger, DEFAULT_CONCURRENCY)
    .addOption(
      duration('--uninstall-timeout', 'how long an uninstall may block the deletion of a set or binding').default(
        DEFAULT_UNINSTALL_TIMEOUT_MS,
        '5m',
      ),
    )
    .addOption(
      new Option('--health-addr <host:port>', 'address for /healthz and /readyz')
        .argParser(address)
        .default({ port: 9440 }, ':9440'),
    )
    .option('--metrics-addr <host:port>', 'address for /metrics (default: not served)', address)
    .addOption(new Option('--log-level <level>', 'minimum log level').choices(LOG_LEVELS).default('info'))
    .addOption(new Option('--timing <name=ms>', 'override an internal delay, for tests').argParser(timing).hideHelp())
    .examples('outfitter controller --kubeconfig management.kubeconfig --health-addr 127.0.0.1:9440')
    .optionsGroup('Limits:');
  for (const name of LIMIT_NAMES) {
    const { description, default: value } = LIMITS[name];
    command.option(`${limitFlag(name)} <count>`, `maximum ${description}`, positiveInteger, value);
  }
  const warnings = addOperatorFlags(program, command);
  command.action(async (flags: Flags) => (await import('./run.js')).runController(flags, warnings));
}
