import type { CliCommand } from '../shared/cli-command.js';
import { setName } from '../shared/flag-values.js';
import { HISTORY_OPTIONS, type HistoryFlags } from './flags.js';

export function addHistoryCommand(program: CliCommand): void {
  program
    .command('history')
    .summary('Show what changed on each cluster, when and why')
    .description(
      'Show the last changes to each cluster, oldest first: installs, upgrades, rollbacks, repairs of drift, prunes and uninstalls. It needs only the right to list AddonBindings and AddonHistories.',
    )
    .argument('[set...]', 'only these sets')
    .addOptions(HISTORY_OPTIONS)
    .examples(
      'outfitter history --cluster edge-1 --since 12h   # what changed last night, and why',
      'outfitter history network --since 7d',
      'outfitter history -A -o json',
    )
    .action(async (sets: string[], flags: HistoryFlags) =>
      (await import('./run.js')).runHistory(sets.map(setName), flags),
    );
}
