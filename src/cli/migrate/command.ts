import { filenameOption, type CliCommand } from '../shared-flags.js';
import type { Flags } from './run.js';

export function addMigrateCommand(program: CliCommand): void {
  program
    .command('migrate')
    .summary('Convert core ClusterResourceSets and HelmChartProxies')
    .description(
      'Print an Outfitter set for each core ClusterResourceSet and HelmChartProxy, read from the management cluster or from files, with the migration steps in a safe order. Changes nothing. Exits with 1 if something cannot be converted, and names it.',
    )
    .addOption(filenameOption())
    .option('-A, --all-namespaces', 'read all namespaces')
    .option('-l, --selector <labels>', 'only objects on the management cluster that match these labels')
    .outputOption()
    .serverOptions()
    .examples('outfitter migrate -A > sets.yaml', 'outfitter migrate -f cluster-template.yaml')
    .action(async (flags: Flags) => (await import('./run.js')).runMigrate(flags));
}
