import { dnsLabel } from '../shared/flag-values.js';
import type { CliCommand } from '../shared/flags.js';
import type * as Run from './run.js';

export function addHoldsCommand(program: CliCommand): void {
  const holds = program
    .command('holds')
    .summary("List or release the holds on Clusters' upgrades and deletions")
    .description(
      "List or release the holds on Clusters' upgrades and deletions. These commands need no running controller.",
    )
    .examples('outfitter holds list -A', 'outfitter holds release edge-1', 'outfitter holds release --all -A');
  const add = (name: keyof typeof Run, description: string): CliCommand =>
    holds
      .command(name)
      .description(description)
      .argument('[cluster...]', 'Clusters, as NAME or NAMESPACE/NAME')
      .option('-A, --all-namespaces', 'read all namespaces')
      .option('--watch-filter <value>', "only the holds of the controller with this filter, or with '' none", dnsLabel)
      .serverOptions()
      .action(async (clusters: string[], flags: Run.Flags) => (await import('./run.js'))[name](clusters, flags));
  add('list', 'Show each hold, and what it is waiting for')
    .outputOption()
    .examples('outfitter holds list -A', 'outfitter holds list edge-1 -o json');
  add('release', 'Let a held upgrade or deletion go ahead. A running controller then protects the next one again')
    .option('--all', 'release the holds of every Cluster')
    .option('--dry-run', 'show what would be released, without releasing it')
    .examples('outfitter holds release edge-1', 'outfitter holds release --all -A --dry-run');
}
