// The arguments that the Cluster API Operator derives from a provider's `spec.manager`, where Outfitter has no flag of that name.
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { AdoptionMode } from '../../api/core-set.js';
import type { Limits } from '../../api/limits.js';
import type { NamespacedName } from '../../api/object.js';
import type { ShardFilter } from '../../fleet/shard-filter.js';
import type { Mirror } from '../../manifests/mirrors.js';
import type { Address } from '../../runtime/endpoints.js';
import type { Timings } from '../../runtime/timings.js';
import { address, milliseconds, namespacedName, positiveInteger, trueOrFalse } from '../shared/flag-values.js';

export interface OperatorFlags {
  diagnosticsAddress?: Address | 'off';
  metricsBindAddr?: Address | 'off';
  insecureDiagnostics?: boolean;
  leaderElectionId?: NamespacedName;
  maxConcurrentReconciles?: number;
  addonbindingConcurrency?: number;
  syncPeriod?: number;
  v?: number;
}

/** Why each of these has no effect. */
const IGNORED: Record<string, string> = {
  '--leader-elect-renew-deadline': 'it follows from --leader-elect-lease-duration',
  '--leader-elect-retry-period': 'it follows from --leader-elect-lease-duration',
  '--feature-gates': 'Outfitter has no feature gates',
  '--profiler-address': 'Outfitter serves no profiler',
  '--webhook-host': 'Outfitter serves no webhooks',
  '--webhook-port': 'Outfitter serves no webhooks',
  '--webhook-cert-dir': 'Outfitter serves no webhooks',
};

/** The Operator makes one of these from each key of `groupKindConcurrency`, which is `Kind` or `Kind.group`. */
const KIND_CONCURRENCY = /^--([a-z0-9]+)(?:\.[a-z0-9.-]+)?-concurrency(?==)/;

/** Kubernetes components log their debugging details from this verbosity on. */
const DEBUG_VERBOSITY = 4;

/** Returns a list that, once the arguments are parsed, has a warning for each flag that was given and has no effect. */
export function addOperatorFlags(program: Command, command: Command): string[] {
  const warnings: string[] = [];
  const hidden = (flag: string, onValue: (text: string) => unknown): void =>
    void command.addOption(new Option(`${flag} <value>`).argParser(onValue).hideHelp());
  const ignore = (flag: string, why: string): void =>
    hidden(flag, () => warnings.push(`${flag} has no effect: ${why}`));
  const alias = (flag: string, name: keyof Flags, parse: (text: string) => unknown): void =>
    hidden(flag, (text) => command.setOptionValue(name, parse(text)));
  command
    .optionsGroup('For the Cluster API Operator:')
    .option('--diagnostics-address <host:port>', 'overrides --metrics-addr; 0 serves no metrics', addressOrOff)
    .option('--metrics-bind-addr <host:port>', 'the earlier name of --diagnostics-address', addressOrOff)
    .option('--insecure-diagnostics [boolean]', 'acknowledge that metrics are served over plain HTTP', trueOrFalse)
    .option('--leader-election-id <namespace/name>', 'the Lease for leader election', namespacedName)
    .option('--max-concurrent-reconciles <count>', 'overrides --concurrency', positiveInteger)
    .option('--addonbinding-concurrency <count>', 'overrides --max-concurrent-reconciles', positiveInteger)
    .option('--sync-period <duration>', 'time between reconciles of a binding at rest (default: 10m)', milliseconds)
    .option('--v <level>', `${DEBUG_VERBOSITY} or more means --log-level=debug`, verbosity);
  alias('--enable-leader-election', 'leaderElect', trueOrFalse);
  for (const [flag, why] of Object.entries(IGNORED)) ignore(flag, why);
  program.hook('preSubcommand', ({ args }, chosen) => {
    for (const arg of chosen === command ? args : []) {
      const [flag, kind] = KIND_CONCURRENCY.exec(arg) ?? [];
      if (!flag || command.options.some(({ long }) => long === flag)) continue;
      if (kind === 'addonbinding') alias(flag, 'addonbindingConcurrency', positiveInteger);
      else ignore(flag, 'only the concurrency of AddonBindings can be set');
    }
  });
  return warnings;
}

/**
 * Translates the Operator's flags into Outfitter's own. They win, since the Operator can add arguments to those in the
 * provider's manifest but cannot remove any.
 */
export function withOperatorFlags(given: Flags, env: NodeJS.ProcessEnv): { flags: Flags; warnings: string[] } {
  const { namespace, fleetNamespace = [], syncPeriod, v = 0 } = given;
  const diagnostics = given.diagnosticsAddress ?? given.metricsBindAddr;
  // The manifest makes the controller's own namespace a fleet namespace, and `cacheNamespace` adds --namespace.
  const dropsFleet = Boolean(namespace) && fleetNamespace.length === 1 && fleetNamespace[0] === env.POD_NAMESPACE;
  const expectsTls = typeof given.diagnosticsAddress === 'object' && !given.insecureDiagnostics;
  return {
    flags: {
      ...given,
      metricsAddr: diagnostics === 'off' ? undefined : (diagnostics ?? given.metricsAddr),
      concurrency: given.addonbindingConcurrency ?? given.maxConcurrentReconciles ?? given.concurrency,
      logLevel: v >= DEBUG_VERBOSITY ? 'debug' : given.logLevel,
      timing: syncPeriod ? { ...given.timing, resyncMs: syncPeriod } : given.timing,
      fleetNamespace: dropsFleet ? [] : fleetNamespace,
    },
    warnings: [
      ...(dropsFleet ? ['--fleet-namespace has no effect: --namespace is set'] : []),
      ...(expectsTls ? ['--diagnostics-address serves metrics over plain HTTP, with no authentication'] : []),
    ],
  };
}

function addressOrOff(text: string): Address | 'off' {
  return text === '0' ? 'off' : address(text);
}

function verbosity(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

export interface Flags extends Limits, ShardFilter, OperatorFlags {
  kubeconfig?: string;
  namespace?: string;
  fleetNamespace?: string[];
  registryMirror?: Mirror[];
  caFile?: string;
  proxyApiServers?: boolean;
  selfHostedCluster?: NamespacedName;
  serviceAccountDir: string;
  concurrency: number;
  uninstallTimeout: number;
  setsFrom?: NamespacedName;
  adoptCoreSets: AdoptionMode;
  leaderElect?: boolean;
  leaderElectLeaseDuration: number;
  healthAddr: Address;
  metricsAddr?: Address;
  logLevel: string;
  timing?: Partial<Timings>;
}
