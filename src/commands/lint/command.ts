import { mirror, namespaceName, repeated } from '../shared/flag-values.js';
import { filenameOption, type CliCommand } from '../shared/flags.js';
import type { Flags } from './run.js';

export function addLintCommand(program: CliCommand): void {
  program
    .command('lint')
    .summary('Check sets and catalogs offline')
    .description(
      'Check sets, bindings, catalogs and their sources, without a server, and without a network unless you pass --fetch. Each set is rendered for the Clusters in the files, or for a sample Cluster if there are none. Exits with 1 if it finds an error.',
    )
    .argument('[path...]', filenameOption().description)
    .addOption(filenameOption().hideHelp())
    .catalogOption()
    .option('-n, --namespace <name>', 'namespace for objects that specify none', namespaceName)
    .option('--strict', 'treat warnings as errors')
    .option('--fetch', 'also download and render charts, and fetch catalogs that have no folder')
    .option('--registry-mirror <from=to>', 'with --fetch, redirect charts (repeatable)', repeated(mirror))
    .caFileOption()
    .outputOption()
    .examples(
      'outfitter lint .',
      'outfitter lint addons/agent',
      'outfitter lint --fetch fleet/',
      'kustomize build fleet | outfitter lint - --catalog platform=addons/',
    )
    .action(async (paths: string[], flags: Flags) => (await import('./run.js')).runLint(paths, flags));
}
