import type { CliCommand } from '../shared/cli-command.js';
import { RENDER_OPTIONS, type RenderFlags } from './flags.js';

export function addRenderCommand(program: CliCommand): void {
  program
    .command('render')
    .summary('Print the objects that a cluster would get')
    .description(
      'Print the objects that the sets in the files render for each cluster. No server is needed if the files include the Cluster. Otherwise, or with --kubeconfig or --context, anything missing from the files is read from the management cluster.',
    )
    .addOptions(RENDER_OPTIONS)
    .addKustomizeOption()
    .requireFilesOrSource()
    .examples(
      'outfitter render -f fleet/ --cluster edge-1',
      'outfitter render -f set.yaml -f cluster.yaml --catalog platform=addons/',
      'kustomize build fleet | outfitter render -f - --cluster edge-1 -o json',
    )
    .action(async (flags: RenderFlags) => (await import('./run.js')).runRender(flags));
}
