import type { CliCommand } from '../shared/cli-command.js';
import { MIGRATE_OPTIONS, type MigrateFlags } from './flags.js';

export function addMigrateCommand(program: CliCommand): void {
  program
    .command('migrate')
    .summary("Convert core sets, HelmChartProxies and Flux's objects")
    .description(
      'Print an Outfitter set for each core ClusterResourceSet, HelmChartProxy, Flux Kustomization and HelmRelease, read from a cluster or from files, with the migration steps in a safe order. Changes nothing. If something cannot be converted, prints a draft that is commented out, and exits with 1.',
    )
    .addOptions(MIGRATE_OPTIONS)
    .examples(
      'outfitter migrate -A > sets.yaml',
      'outfitter migrate -f cluster-template.yaml',
      'outfitter migrate -f clusters/east --source flux-system=. --cluster fleet/east --out moved',
    )
    .action(async (flags: MigrateFlags) => (await import('./run.js')).runMigrate(flags));
}
