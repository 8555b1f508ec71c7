import type { CliCommand } from '../shared/cli-command.js';
import { OUTDATED_OPTIONS, type OutdatedFlags } from './flags.js';

export function addOutdatedCommand(program: CliCommand): void {
  program
    .command('outdated')
    .summary('List newer versions of the charts and add-ons in use')
    .description(
      "Ask each chart repository, OCI registry and catalog for newer versions, within each entry's range and beyond it. It checks the sets on the management cluster, in all namespaces that you may read unless you pass -n. With -f it checks the sets in the files, and needs no server. Exits with 0 if all are up to date, 1 if something is newer, and 2 if something could not be checked.",
    )
    .argument('[set...]', 'only these sets, as NAME or NAMESPACE/NAME')
    .addOptions(OUTDATED_OPTIONS)
    .addKustomizeOption()
    .examples('outfitter outdated', 'outfitter outdated -f fleet/', 'outfitter outdated ingress -o json')
    .actionWithExitCode(async (names: string[], flags: OutdatedFlags) =>
      (await import('./run.js')).runOutdated(names, flags),
    );
}
