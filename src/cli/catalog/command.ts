import type { CliCommand } from '../shared-flags.js';
import type { Flags } from './run.js';

export function addCatalogCommand(program: CliCommand): void {
  const catalog = program
    .command('catalog')
    .description('List add-ons, and show their versions and values')
    .examples(
      'outfitter catalog list',
      'outfitter catalog show flannel',
      'outfitter catalog list -f addons/',
      'outfitter catalog show agent --catalog platform -n fleet',
    );
  const add = (name: string, description: string, example: string): CliCommand =>
    catalog
      .command(name)
      .description(description)
      .option('-f, --filename <folder>', 'read a local folder of add-ons (default: the built-in catalog)')
      .option('--catalog <name>', 'read this AddonCatalog from the management cluster, at the commit in use')
      .outputOption()
      .serverOptions()
      .examples(`outfitter catalog ${name} ${example}`);
  add('list', "List a catalog's add-ons", '--catalog platform -n fleet').action(async (flags: Flags) =>
    (await import('./run.js')).list(flags),
  );
  add('show', "Show an add-on's versions and values", 'cloud-provider-aws')
    .argument('<add-on>', 'name of the add-on')
    .action(async (name: string, flags: Flags) => (await import('./run.js')).show(name, flags));
}
