import type { CliCommand } from '../shared/cli-command.js';
import { UI_OPTIONS, type UiFlags } from './flags.js';

export function addUiCommand(program: CliCommand): void {
  program
    .command('ui')
    .summary('Show the fleet in a web browser')
    .description(
      'Serve a live, read-only view of the fleet on 127.0.0.1, with your own kubeconfig, until Ctrl-C. Open the address that it prints: the token in it is new for each run.',
    )
    .addOptions(UI_OPTIONS)
    .examples('outfitter ui', 'outfitter ui --context production -n team-a --port 8080', 'outfitter demo --ui')
    .action(async (flags: UiFlags) => (await import('./run.js')).runUi(flags));
}
