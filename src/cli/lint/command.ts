import { namespaceName } from '../flag-values.js';
import { filenameOption, type CliCommand } from '../shared-flags.js';
import type { Flags } from './run.js';

export function addLintCommand(program: CliCommand): void {
  program
    .command('lint')
    .summary('Check sets and catalogs offline')
    .description(
      'Check sets, bindings, catalogs and their sources, without a server or a network. Each set is rendered for the Clusters in the files, or for a sample Cluster if there are none. Exits with 1 if it finds an error.',
    )
    .argument('[path...]', filenameOption().description)
    .addOption(filenameOption().hideHelp())
    .catalogOption()
    .option('-n, --namespace <name>', 'namespace for objects that specify none', namespaceName)
    .option('--strict', 'treat warnings as errors')
    .outputOption()
    .examples(
      'outfitter lint .',
      'outfitter lint addons/agent',
      'kustomize build fleet | outfitter lint - --catalog platform=addons/',
    )
    .action(async (paths: string[], flags: Flags) => (await import('./run.js')).runLint(paths, flags));
}
