// The arguments that the Cluster API Operator derives from a provider's `spec.manager`, where Outfitter has no flag of that name.
import { Option } from '@commander-js/extra-typings';
import type { Address } from '../../runtime/endpoints.js';
import type { CliCommand } from '../shared/cli-command.js';
import { positiveInteger, trueOrFalse } from '../shared/flag-values.js';
import { DEBUG_VERBOSITY, type ControllerFlags } from './flags.js';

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

/**
 * Accepts the Operator's arguments that --help does not list: aliases, and those that are ignored. Returns a list
 * that, once the arguments are parsed, has a warning for each flag that was given and has no effect.
 */
export function addHiddenOperatorFlags(program: CliCommand, command: CliCommand): string[] {
  const warnings: string[] = [];
  const addHidden = (flag: string, onValue: (text: string) => unknown): void => {
    command.addOption(new Option(`${flag} <value>`).argParser(onValue).hideHelp());
  };
  const ignore = (flag: string, why: string): void =>
    addHidden(flag, () => warnings.push(`${flag} has no effect: ${why}`));
  const alias = (flag: string, name: keyof ControllerFlags, parse: (text: string) => unknown): void =>
    addHidden(flag, (text) => command.setOptionValue(name, parse(text)));

  alias('--enable-leader-election', 'leaderElect', trueOrFalse);
  for (const [flag, why] of Object.entries(IGNORED)) ignore(flag, why);
  // The names of the concurrency flags depend on the kinds, so they are added once the arguments are known.
  program.hook('preSubcommand', ({ args }, chosen) => {
    if (chosen !== command) return;
    for (const arg of args) {
      const [flag, kind] = KIND_CONCURRENCY.exec(arg) ?? [];
      if (!flag || command.options.some(({ long }) => long === flag)) continue;
      if (kind === 'addonbinding') alias(flag, 'addonbindingConcurrency', positiveInteger);
      else ignore(flag, 'only the concurrency of AddonBindings can be set');
    }
  });
  return warnings;
}

/**
 * Translates the Operator's flags into Outfitter's own. The Operator's flags win, since the Operator can add arguments
 * to those in the provider's manifest but cannot remove any.
 */
export function withOperatorFlags(
  parsed: ControllerFlags,
  env: NodeJS.ProcessEnv,
): { flags: ControllerFlags; warnings: string[] } {
  const { namespace, fleetNamespace = [], syncPeriod, v: verbosity = 0 } = parsed;
  const flags = { ...parsed, fleetNamespace, metricsAddr: chooseMetricsAddress(parsed) };
  const warnings: string[] = [];
  flags.concurrency = parsed.addonbindingConcurrency ?? parsed.maxConcurrentReconciles ?? parsed.concurrency;
  if (verbosity >= DEBUG_VERBOSITY) flags.logLevel = 'debug';
  if (syncPeriod) flags.timing = { ...parsed.timing, resyncMs: syncPeriod };
  // The manifest makes the controller's own namespace a fleet namespace, and `cacheNamespace` adds --namespace.
  if (namespace && fleetNamespace.length === 1 && fleetNamespace[0] === env.POD_NAMESPACE) {
    flags.fleetNamespace = [];
    warnings.push('--fleet-namespace has no effect: --namespace is set');
  }
  const expectsTls = typeof parsed.diagnosticsAddress === 'object' && !parsed.insecureDiagnostics;
  if (expectsTls) warnings.push('--diagnostics-address serves metrics over plain HTTP, with no authentication');
  return { flags, warnings };
}

function chooseMetricsAddress(flags: ControllerFlags): Address | undefined {
  const chosen = flags.diagnosticsAddress ?? flags.metricsBindAddr ?? flags.metricsAddr;
  return chosen === 'off' ? undefined : chosen;
}
