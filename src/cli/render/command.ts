import { InvalidArgumentError, type Command } from 'commander';
import { repeated } from '../flag-values.js';
import type { Flags } from './run.js';
import { examples, outputOption, withRendering } from '../shared-flags.js';

export function addRenderCommand(program: Command): void {
  withRendering(program.command('render'))
    .summary('Print what a cluster would get')
    .description(
      'Print the objects that the sets in the files give each cluster. It needs no server if the files hold the Cluster. Otherwise, or with --kubeconfig or --context, what is not in the files is read from the management cluster.',
    )
    .option('--set <name>', 'this set alone; may be repeated', repeated(String))
    .option('--kubernetes-version <version>', 'what a cluster runs, where nothing else tells', kubernetesVersion)
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'outfitter render -f fleet/ --cluster edge-1',
        'outfitter render -f set.yaml -f cluster.yaml --catalog platform=addons/',
        'kustomize build fleet | outfitter render -f - --cluster edge-1 -o json',
      ),
    )
    .action(async (flags: Flags) => (await import('./run.js')).runRender(flags));
}

function kubernetesVersion(text: string): string {
  const [, minor, patch = '.0'] = /^v?(\d+\.\d+)(\.\d+\S*)?$/.exec(text) ?? [];
  if (minor) return `v${minor}${patch}`;
  throw new InvalidArgumentError('It must be a version such as 1.34 or v1.34.3.');
}
