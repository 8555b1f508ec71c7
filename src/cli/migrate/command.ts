import type { Command } from 'commander';
import type { Flags } from './run.js';
import { examples, filenameOption, outputOption, withServer } from '../shared-flags.js';

export function addMigrateCommand(program: Command): void {
  const command = program
    .command('migrate')
    .summary('Convert core ClusterResourceSets and HelmChartProxies')
    .description(
      'Print a set for each core ClusterResourceSet and HelmChartProxy, of the management cluster or of files, and the safe order of steps. It changes nothing. It exits with 1 if something cannot be converted, and names it.',
    )
    .addOption(filenameOption())
    .option('-A, --all-namespaces', 'every namespace')
    .option('-l, --selector <labels>', "the management cluster's objects with these labels")
    .addOption(outputOption());
  withServer(command)
    .addHelpText('after', examples('outfitter migrate -A > sets.yaml', 'outfitter migrate -f cluster-template.yaml'))
    .action(async (flags: Flags) => (await import('./run.js')).runMigrate(flags));
}
