import { filenameOption, type CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

export function addOutdatedCommand(program: CliCommand): void {
  program
    .command('outdated')
    .summary('List newer versions of the charts and add-ons in use')
    .description(
      "Ask each chart repository, OCI registry and catalog for newer versions, within each entry's range and beyond it. It checks the sets on the management cluster, in all namespaces that you may read unless you pass -n. With -f it checks the sets in the files, and needs no server. Exits with 0 if all are up to date, 1 if something is newer, and 2 if something could not be checked.",
    )
    .argument('[set...]', 'only these sets, as NAME or NAMESPACE/NAME')
    .addOption(filenameOption())
    .option('-A, --all-namespaces', 'check the sets of all namespaces (the default without -n)')
    .catalogOption()
    .downloadOptions()
    .outputOption('wide')
    .serverOptions('only the sets of this namespace; with -f, the namespace for objects that specify none')
    .examples('outfitter outdated', 'outfitter outdated -f fleet/', 'outfitter outdated ingress -o json')
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .action(async (names: string[], flags: Flags) => {
      // Set first, so that a thrown error exits with 2.
      process.exitCode = 2;
      process.exitCode = await (await import('./run.js')).runOutdated(names, flags);
    });
}
