import type { CliCommand } from '../shared/cli-command.js';
import { VALUES_OPTIONS, type ValuesFlags } from './flags.js';

export function addValuesCommand(program: CliCommand): void {
  program
    .command('values')
    .summary("Print a cluster's values, and what has set each")
    .description(
      "Print each value that a set gives one cluster, with the place that set it and what it overrode. Without files, this is for the revision that the cluster has. No server is needed if the files include the Cluster. A chart's own defaults are not listed.",
    )
    .argument('<set>', 'the set, as NAME or NAMESPACE/NAME')
    .addOptions(VALUES_OPTIONS)
    .addKustomizeOption()
    .examples(
      'outfitter values cilium --cluster edge-1',
      'outfitter values cilium --cluster edge-1 -f fleet/ clusters/ -o json',
    )
    .action(async (set: string, flags: ValuesFlags) => (await import('./run.js')).runValues(set, flags));
}
