import type { Command } from 'commander';
import type { Flags } from './run.js';
import { examples, outputOption, withServer } from '../shared-flags.js';

export function addCatalogCommand(program: Command): void {
  const catalog = program
    .command('catalog')
    .description('List add-ons, and show their versions and values')
    .addHelpText(
      'after',
      examples(
        'outfitter catalog list',
        'outfitter catalog show flannel',
        'outfitter catalog list -f addons/',
        'outfitter catalog show agent --catalog platform -n fleet',
      ),
    );
  const add = (name: string, description: string, example: string): Command =>
    withServer(
      catalog
        .command(name)
        .description(description)
        .option('-f, --filename <folder>', 'a folder of add-ons (default: the built-in catalog)')
        .option('--catalog <name>', 'an AddonCatalog on the management cluster, at the commit in use')
        .addOption(outputOption())
        .addHelpText('after', examples(`outfitter catalog ${name} ${example}`)),
    );
  add('list', "List a catalog's add-ons", '--catalog platform -n fleet').action(async (flags: Flags) =>
    (await import('./run.js')).list(flags),
  );
  add('show', "Show an add-on's versions and values", 'cloud-provider-aws')
    .argument('<add-on>', "the add-on's name")
    .action(async (name: string, flags: Flags) => (await import('./run.js')).show(name, flags));
}
