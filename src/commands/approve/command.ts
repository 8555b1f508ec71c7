import type { CliCommand } from '../shared/cli-command.js';
import { setName } from '../shared/flag-values.js';
import { APPROVE_OPTIONS, type ApproveFlags } from './flags.js';

export function addApproveCommand(program: CliCommand): void {
  program
    .command('approve')
    .summary('Approve a wave of a rollout, or a held uninstall or prune')
    .description(
      'Show a wave or a deletion that is waiting for approval, and approve it by creating an AddonApproval. If a deletion is a mistake, undo the change instead: that clears the hold.',
    )
    .argument('<set>', 'name of the set', setName)
    .addOptions(APPROVE_OPTIONS)
    .examples(
      'outfitter approve network -n fleet --dry-run',
      'outfitter approve network -n fleet --id 7ff56e2524',
      'outfitter approve network --dry-run -o yaml > approval.yaml',
    )
    .action(async (set: string, flags: ApproveFlags) => (await import('./run.js')).runApprove(set, flags));
}
