import { pastTime, repeated, setName } from '../shared/flag-values.js';
import type { CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

export function addHistoryCommand(program: CliCommand): void {
  program
    .command('history')
    .summary('Show what changed on each cluster, when and why')
    .description(
      'Show the last changes to each cluster, oldest first: installs, upgrades, rollbacks, repairs of drift and prunes. It needs only the right to list AddonBindings.',
    )
    .argument('[set...]', 'only these sets')
    .option('--cluster <name>', 'only this Cluster, as NAME or NAMESPACE/NAME (repeatable)', repeated(String))
    .option('--since <time>', 'only the last 12h or 2d, say, or since a time such as 2026-03-01T22:00:00Z', pastTime)
    .option('-A, --all-namespaces', 'read all namespaces')
    .outputOption('wide')
    .serverOptions()
    .examples(
      'outfitter history --cluster edge-1 --since 12h   # what changed last night, and why',
      'outfitter history network --since 7d',
      'outfitter history -A -o json',
    )
    .action(async (sets: string[], flags: Flags) => (await import('./run.js')).runHistory(sets.map(setName), flags));
}
