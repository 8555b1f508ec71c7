import { InvalidArgumentError } from 'commander';
import { repeated } from '../shared/flag-values.js';
import type { CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

export function addRenderCommand(program: CliCommand): void {
  program
    .command('render')
    .summary('Print the objects that a cluster would get')
    .description(
      'Print the objects that the sets in the files render for each cluster. No server is needed if the files include the Cluster. Otherwise, or with --kubeconfig or --context, anything missing from the files is read from the management cluster.',
    )
    .renderingOptions()
    .option('--set <name>', 'only this set (repeatable)', repeated(String))
    .option('--kubernetes-version <version>', "version to assume if a cluster's is unknown", kubernetesVersion)
    .outputOption()
    .examples(
      'outfitter render -f fleet/ --cluster edge-1',
      'outfitter render -f set.yaml -f cluster.yaml --catalog platform=addons/',
      'kustomize build fleet | outfitter render -f - --cluster edge-1 -o json',
    )
    .action(async (flags: Flags) => (await import('./run.js')).runRender(flags));
}

export function kubernetesVersion(text: string): string {
  const [, minor, patch = '.0'] = /^v?(\d+\.\d+)(\.\d+\S*)?$/.exec(text) ?? [];
  if (minor) return `v${minor}${patch}`;
  throw new InvalidArgumentError('It must be a version such as 1.34 or v1.34.3.');
}
