import { Option } from 'commander';
import { kubernetesVersion } from '../render/command.js';
import { positiveInteger, repeated } from '../shared/flag-values.js';
import type { CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

export function addDiffCommand(program: CliCommand): void {
  program
    .command('diff')
    .summary('Show what a change would do across the fleet')
    .description(
      'Show what applying the files would create, update and prune on each cluster. Uses server-side dry runs and writes nothing. With --offline it compares two checkouts instead, and needs no cluster. A long diff is printed as a summary. Exits with 0 if nothing would change, 1 if something would, and 2 on an error.',
    )
    .renderingOptions()
    .option('--delete <set>', 'also preview the deletion of this set (repeatable)', repeated(String))
    .option('--base <folder>', 'a checkout from before the change; sets that only it has count as deleted')
    .addOption(
      new Option('--offline', 'compare with --base, and contact no cluster').conflicts([
        'kubeconfig',
        'context',
        'delete',
      ]),
    )
    .addOption(new Option('--summary', 'name the objects that change, without their fields').conflicts('details'))
    .option('--details', 'show every changed field, however long the diff is')
    .option('--set <name>', 'only this set, in detail (repeatable)', repeated(String))
    .option(
      '--kubernetes-version <version>',
      "with --offline, version to assume if a cluster's is unknown",
      kubernetesVersion,
    )
    .option('--skip-unreachable', 'report clusters that cannot be compared, but do not treat them as an error')
    .option('--concurrency <count>', 'number of clusters to compare at once', positiveInteger, 50)
    .outputOption('wide', 'markdown')
    .examples(
      'outfitter diff -f fleet/',
      'outfitter diff -f addons/ -l tier=canary',
      'outfitter diff --source platform=.',
      'outfitter diff -f new-name.yaml --delete old-name',
      'outfitter diff -f fleet/ --offline --base ../main -o markdown',
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .action(async (flags: Flags) => {
      // Set first, so that a thrown error exits with 2: for diff, 1 means that there are changes.
      process.exitCode = 2;
      process.exitCode = await (await import('./run.js')).runDiff(flags);
    });
}
