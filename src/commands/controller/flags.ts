import { InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { ADOPTION_MODES } from '../../api/core-set.js';
import { LIMIT_NAMES, limitFlag, LIMITS, type Limits } from '../../api/limits.js';
import { Label } from '../../api/names.js';
import type { Address } from '../../runtime/endpoints.js';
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
import { MIRROR_LOGIN_OPTION, namespaceOption, PROXY_HELP, type FlagsOf } from '../shared/flags.js';

/** Kubernetes components log their debugging details from this verbosity on. */
export const DEBUG_VERBOSITY = 4;

const DEFAULT_HEALTH_ADDRESS: Address = { port: 9440 };

export const CONTROLLER_OPTIONS = [
  new Option('--kubeconfig <file>', 'management cluster kubeconfig (default: $KUBECONFIG, in-cluster, ~/.kube/config)'),
  namespaceOption('watch only this namespace (default: all)'),
  new Option(
    '--fleet-namespace <name>',
    'allow sets in this namespace to select Clusters in other namespaces (repeatable)',
  ).argParser(repeated(namespaceName)),
  new Option('--shard <name>', `reconcile only Clusters labelled ${Label.shard}=NAME (default: unlabelled)`).argParser(
    dnsLabel,
  ),
  new Option(
    '--watch-filter <value>',
    `reconcile only sets and catalogs labelled ${Label.watchFilter}=VALUE`,
  ).argParser(dnsLabel),
  new Option('--registry-mirror <from=to>', 'redirect charts and container images (repeatable)').argParser(
    repeated(mirror),
  ),
  MIRROR_LOGIN_OPTION,
  new Option('--ca-file <file>', 'extra CA certificates for chart repositories, registries and Git').argParser(
    certificates,
  ),
  new Option('--proxy-api-servers [boolean]', PROXY_HELP).argParser(trueOrFalse),
  new Option('--self-hosted-cluster <namespace/name>', 'the Cluster that is the management cluster').argParser(
    namespacedName,
  ),
  new Option('--service-account-dir <folder>', "folder that holds the Pod's ca.crt and token").default(
    SERVICE_ACCOUNT_DIR,
  ),
  new Option('--adopt-core-sets <which>', 'which core ClusterResourceSets to adopt')
    .choices(ADOPTION_MODES)
    .default('annotated'),
  new Option('--sets-from <namespace/name>', 'ConfigMap in which the Helm chart lists sets to create').argParser(
    namespacedName,
  ),
  new Option('--leader-elect [boolean]', 'enable leader election, with a Lease in $POD_NAMESPACE').argParser(
    trueOrFalse,
  ),
  new Option('--leader-elect-lease-duration <duration>', 'how long a standby waits for a dead leader')
    .argParser(milliseconds)
    .default(35_000, '35s'),
  new Option('--concurrency <count>', 'number of bindings to reconcile at once')
    .argParser(positiveInteger)
    .default(DEFAULT_CONCURRENCY),
  new Option('--uninstall-timeout <duration>', 'how long an uninstall may block the deletion of a set or binding')
    .argParser(milliseconds)
    .default(DEFAULT_UNINSTALL_TIMEOUT_MS, '5m'),
  new Option('--health-addr <host:port>', 'address for /healthz and /readyz')
    .argParser(address)
    .default(DEFAULT_HEALTH_ADDRESS, ':9440'),
  new Option('--metrics-addr <host:port>', 'address for /metrics (default: not served)').argParser(address),
  new Option('--log-level <level>', 'minimum log level').choices(LOG_LEVELS).default('info'),
  new Option('--timing <name=ms>', 'override an internal delay, for tests').argParser(timing).hideHelp(),
] as const;

export const LIMIT_OPTIONS = LIMIT_NAMES.map((name) =>
  new Option(`${limitFlag(name)} <count>`, `maximum ${LIMITS[name].description}`)
    .argParser(positiveInteger)
    .default(LIMITS[name].default),
);

/** The Cluster API Operator's arguments that have an effect. operator-flags.ts translates them. */
export const OPERATOR_OPTIONS = [
  new Option('--diagnostics-address <host:port>', 'overrides --metrics-addr; 0 serves no metrics').argParser(
    addressOrOff,
  ),
  new Option('--metrics-bind-addr <host:port>', 'the earlier name of --diagnostics-address').argParser(addressOrOff),
  new Option('--insecure-diagnostics [boolean]', 'acknowledge that metrics are served over plain HTTP').argParser(
    trueOrFalse,
  ),
  new Option('--leader-election-id <namespace/name>', 'the Lease for leader election').argParser(namespacedName),
  new Option('--max-concurrent-reconciles <count>', 'overrides --concurrency').argParser(positiveInteger),
  new Option('--addonbinding-concurrency <count>', 'overrides --max-concurrent-reconciles').argParser(positiveInteger),
  new Option('--sync-period <duration>', 'time between reconciles of a binding at rest (default: 10m)').argParser(
    milliseconds,
  ),
  new Option('--v <level>', `${DEBUG_VERBOSITY} or more means --log-level=debug`).argParser(verbosity),
] as const;

export type ControllerFlags = FlagsOf<typeof CONTROLLER_OPTIONS> & Limits & FlagsOf<typeof OPERATOR_OPTIONS>;

function addressOrOff(text: string): Address | 'off' {
  return text === '0' ? 'off' : address(text);
}

function verbosity(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}
