import type { CliCommand } from '../shared/cli-command.js';
import { DIFF_OPTIONS, type DiffFlags } from './flags.js';

export function addDiffCommand(program: CliCommand): void {
  program
    .command('diff')
    .summary('Show what a change would do across the fleet')
    .description(
      'Show what applying the files would create, update and prune on each cluster. Uses server-side dry runs and writes nothing. With --offline it compares two checkouts instead, and needs no cluster. A long diff is printed as a summary. Exits with 0 if nothing would change, 1 if something would, and 2 on an error.',
    )
    .addOptions(DIFF_OPTIONS)
    .addKustomizeOption()
    .requireFilesOrSource()
    .examples(
      'outfitter diff -f fleet/',
      'outfitter diff -f addons/ -l tier=canary',
      'outfitter diff --source platform=.',
      'outfitter diff -f new-name.yaml --delete old-name',
      'outfitter diff -f fleet/ --offline --base ../main -o markdown',
    )
    .actionWithExitCode(async (flags: DiffFlags) => (await import('./run.js')).runDiff(flags));
}
