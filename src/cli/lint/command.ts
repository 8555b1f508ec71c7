import type { Command } from 'commander';
import { namespaceName } from '../flag-values.js';
import type { Flags } from './run.js';
import { catalogOption, examples, filenameOption, outputOption } from '../shared-flags.js';

export function addLintCommand(program: Command): void {
  program
    .command('lint')
    .summary('Check sets and catalogs, with no server')
    .description(
      'Check sets, bindings, catalogs and their sources, with no server and no network. Each set is rendered for the Clusters in the files, or else for a sample. It exits with 1 if it finds an error.',
    )
    .argument('[path...]', 'files, folders with all below them, or - for standard input')
    .addOption(filenameOption().hideHelp())
    .addOption(catalogOption())
    .option('-n, --namespace <name>', 'the namespace for objects that name none', namespaceName)
    .option('--strict', 'let warnings fail it too')
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples(
        'outfitter lint .',
        'outfitter lint addons/agent',
        'kustomize build fleet | outfitter lint - --catalog platform=addons/',
      ),
    )
    .action(async (paths: string[], flags: Flags) => (await import('./run.js')).runLint(paths, flags));
}
