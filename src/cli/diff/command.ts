import type { Command } from 'commander';
import type { Flags } from './run.js';
import { positiveInteger, repeated } from '../flag-values.js';
import { examples, outputOption, withRendering } from '../shared-flags.js';

export function addDiffCommand(program: Command): void {
  withRendering(program.command('diff'))
    .summary('Show what a change would do across the fleet')
    .description(
      'Show what applying the files would create, change and prune on each cluster, by dry run. It writes nothing. It exits with 0 if nothing would change, 1 if something would, and 2 after an error.',
    )
    .option('--delete <set>', 'as if this set were deleted too; may be repeated', repeated(String))
    .option('--skip-unreachable', 'report a cluster that cannot be reached, but do not count it as an error')
    .option('--concurrency <count>', 'clusters that are asked at once', positiveInteger, 50)
    .addOption(outputOption('wide'))
    .addHelpText(
      'after',
      examples(
        'outfitter diff -f fleet/',
        'outfitter diff -f addons/ -l tier=canary',
        'outfitter diff -f new-name.yaml --delete old-name',
      ),
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .action(async (flags: Flags) => {
      process.exitCode = 2;
      process.exitCode = await (await import('./run.js')).runDiff(flags);
    });
}
