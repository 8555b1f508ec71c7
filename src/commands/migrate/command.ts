import { InvalidArgumentError } from 'commander';
import { repeated } from '../shared/flag-values.js';
import { filenameOption, namedFolder, type CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

export function addMigrateCommand(program: CliCommand): void {
  program
    .command('migrate')
    .summary("Convert core sets, HelmChartProxies and Flux's objects")
    .description(
      'Print an Outfitter set for each core ClusterResourceSet, HelmChartProxy, Flux Kustomization and HelmRelease, read from a cluster or from files, with the migration steps in a safe order. Changes nothing. If something cannot be converted, prints a draft that is commented out, and exits with 1.',
    )
    .addOption(filenameOption())
    .option('-A, --all-namespaces', 'read all namespaces')
    .option('-l, --selector <labels>', 'only objects on the management cluster that match these labels')
    .option(
      '--source <name=folder>',
      "a local checkout of Flux's source of that name (repeatable)",
      repeated(namedFolder),
    )
    .option('--cluster <name>', 'the Cluster that Flux runs on, as NAME or NAMESPACE/NAME', clusterName)
    .outputOption()
    .serverOptions()
    .examples(
      'outfitter migrate -A > sets.yaml',
      'outfitter migrate -f cluster-template.yaml',
      'outfitter migrate -f clusters/east --source flux-system=. --cluster fleet/east',
    )
    .action(async (flags: Flags) => (await import('./run.js')).runMigrate(flags));
}

function clusterName(text: string): Flags['cluster'] {
  const [, namespace, name] = /^(?:([a-z\d][a-z\d-]*)\/)?([a-z\d][a-z\d.-]*)$/.exec(text) ?? [];
  if (name) return { name, namespace };
  throw new InvalidArgumentError('It must be NAME or NAMESPACE/NAME.');
}
