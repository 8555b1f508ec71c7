import { InvalidArgumentError } from 'commander';
import type { CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

export function addUiCommand(program: CliCommand): void {
  program
    .command('ui')
    .summary('Show the fleet in a web browser')
    .description(
      'Serve a live, read-only view of the fleet on 127.0.0.1, with your own kubeconfig, until Ctrl-C. Open the address that it prints: the token in it is new for each run.',
    )
    .option('--port <number>', 'port to listen on (default: a free one)', port)
    .downloadOptions()
    .serverOptions('show only this namespace (default: all that you may read)')
    .examples('outfitter ui', 'outfitter ui --context production -n team-a --port 8080', 'outfitter demo --ui')
    .action(async (flags: Flags) => (await import('./run.js')).runUi(flags));
}

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('It must be a port from 0 to 65535.');
}
