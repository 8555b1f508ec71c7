import type { Command } from 'commander';
import type { Flags } from './run.js';
import { setName } from '../flag-values.js';
import { examples, outputOption, withServer } from '../shared-flags.js';

export function addApproveCommand(program: Command): void {
  withServer(
    program
      .command('approve')
      .summary('Let a held uninstall or prune go ahead')
      .description(
        'Show a deletion that a set is holding, and approve it by creating an AddonApproval. If the deletion is a mistake, undo the change instead: that clears the hold.',
      )
      .argument('<set>', "the set's name", setName),
  )
    .option('--id <id>', 'approve only if the held action is still this one; needed if there are several')
    .option('--dry-run', 'show what would be approved, and create nothing')
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'outfitter approve network -n fleet --dry-run',
        'outfitter approve network -n fleet --id 7ff56e2524',
        'outfitter approve network --dry-run -o yaml > approval.yaml',
      ),
    )
    .action(async (set: string, flags: Flags) => (await import('./run.js')).runApprove(set, flags));
}
