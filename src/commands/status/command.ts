import { Option } from 'commander';
import { milliseconds, repeated } from '../shared/flag-values.js';
import type { CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

export function addStatusCommand(program: CliCommand): void {
  program
    .command('status')
    .summary('Show what each cluster has, and why anything is not ready')
    .description('Show the sets and their clusters, then everything that is not ready, grouped by cause.')
    .argument('[set...]', 'only these sets')
    .option('--cluster <name>', 'show this Cluster in detail, and why other sets skip it', repeated(String))
    .selectorOption()
    .option('-A, --all-namespaces', 'read all namespaces')
    .addOption(
      new Option(
        '--version [name@version]',
        'list the clusters that run a version of an add-on or chart: cilium@1.16, "cilium<1.17", cilium, 1.16.3, or nothing for all',
      ).conflicts(['watch', 'wait']),
    )
    .option('-w, --watch', 'print the status again after each change')
    .option('--wait', 'wait until everything is ready')
    .option('--timeout <duration>', 'stop watching or waiting after this long, and exit with 1', milliseconds)
    .outputOption('wide')
    .serverOptions()
    .examples(
      'outfitter status -A',
      'outfitter status --cluster edge-1',
      'outfitter status -A --version cilium@1.16',
      'outfitter status network -l tier=canary --wait --timeout 10m',
    )
    .action(async (sets: string[], flags: Flags) => (await import('./run.js')).runStatus(sets, flags));
}
