import type { CliCommand } from '../shared/cli-command.js';
import { filenameOption } from '../shared/flags.js';
import { LINT_OPTIONS, type LintFlags } from './flags.js';

export function addLintCommand(program: CliCommand): void {
  program
    .command('lint')
    .summary('Check sets and catalogs offline')
    .description(
      'Check sets, bindings, catalogs and their sources, without a server, and without a network unless you pass --fetch. Each set is rendered for the Clusters in the files, or for a sample Cluster if there are none. Exits with 1 if it finds an error.',
    )
    .argument('[path...]', filenameOption().description)
    .addOptions(LINT_OPTIONS)
    .addKustomizeOption()
    .examples(
      'outfitter lint .',
      'outfitter lint addons/agent',
      'outfitter lint --fetch fleet/',
      'kustomize build fleet | outfitter lint - --catalog platform=addons/',
    )
    .action(async (paths: string[], flags: LintFlags) => (await import('./run.js')).runLint(paths, flags));
}
