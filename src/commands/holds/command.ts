import type { CliCommand } from '../shared/cli-command.js';
import { LIFT_HOLDS_OPTIONS, LIST_HOLDS_OPTIONS, type LiftHoldsFlags, type ListHoldsFlags } from './flags.js';

export function addHoldsCommand(program: CliCommand): void {
  const holds = program
    .command('holds')
    .summary("List or release the holds on Clusters' upgrades and deletions")
    .description(
      "List or release the holds on Clusters' upgrades and deletions. These commands need no running controller.",
    )
    .examples('outfitter holds list -A', 'outfitter holds release edge-1', 'outfitter holds release --all -A');
  holds
    .command('list')
    .description('Show each hold, and what it is waiting for')
    .argument('[cluster...]', 'Clusters, as NAME or NAMESPACE/NAME')
    .addOptions(LIST_HOLDS_OPTIONS)
    .examples('outfitter holds list -A', 'outfitter holds list edge-1 -o json')
    .action(async (clusters: string[], flags: ListHoldsFlags) =>
      (await import('./run.js')).runListHolds(clusters, flags),
    );
  holds
    .command('release')
    .description('Let a held upgrade or deletion go ahead. A running controller then protects the next one again')
    .argument('[cluster...]', 'Clusters, as NAME or NAMESPACE/NAME')
    .addOptions(LIFT_HOLDS_OPTIONS)
    .examples('outfitter holds release edge-1', 'outfitter holds release --all -A --dry-run')
    .action(async (clusters: string[], flags: LiftHoldsFlags) =>
      (await import('./run.js')).runLiftHolds(clusters, flags),
    );
}
