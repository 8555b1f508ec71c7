import type { CliCommand } from '../shared/cli-command.js';
import { STATUS_OPTIONS, type StatusFlags } from './flags.js';

export function addStatusCommand(program: CliCommand): void {
  program
    .command('status')
    .summary('Show what each cluster has, and why anything is not ready')
    .description('Show the sets and their clusters, then everything that is not ready, grouped by cause.')
    .argument('[set...]', 'only these sets')
    .addOptions(STATUS_OPTIONS)
    .examples(
      'outfitter status -A',
      'outfitter status --cluster edge-1',
      'outfitter status -A --version cilium@1.16',
      'outfitter status network -l tier=canary --wait --timeout 10m',
    )
    .action(async (sets: string[], flags: StatusFlags) => (await import('./run.js')).runStatus(sets, flags));
}
