import type { Command } from 'commander';
import { milliseconds, repeated } from '../flag-values.js';
import { examples, outputOption, selectorOption, withServer } from '../shared-flags.js';
import type { Flags } from './run.js';

export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .summary('Show what each cluster has, and why anything is not ready')
    .description('Show the sets and their clusters, then whatever is not ready, grouped by cause.')
    .argument('[set...]', 'these sets alone')
    .option('--cluster <name>', 'this Cluster in full, with why other sets are not for it', repeated(String))
    .addOption(selectorOption())
    .option('-A, --all-namespaces', 'every namespace')
    .option('-w, --watch', 'show it again after each change')
    .option('--wait', 'end only when everything is ready')
    .option('--timeout <duration>', 'how long to watch or wait, after which it exits with 1', milliseconds)
    .addOption(outputOption('wide'));
  withServer(command)
    .addHelpText(
      'after',
      examples(
        'outfitter status -A',
        'outfitter status --cluster edge-1',
        'outfitter status network -l tier=canary --wait --timeout 10m',
      ),
    )
    .action(async (sets: string[], flags: Flags) => (await import('./run.js')).runStatus(sets, flags));
}
