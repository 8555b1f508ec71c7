import type { CliCommand } from '../shared/cli-command.js';
import { CATALOG_OPTIONS, REFRESH_OPTIONS, type CatalogFlags, type RefreshFlags } from './flags.js';

export function addCatalogCommand(program: CliCommand): void {
  const catalog = program
    .command('catalog')
    .description('List add-ons, show their versions and values, or fetch a catalog now')
    .examples(
      'outfitter catalog list',
      'outfitter catalog show flannel',
      'outfitter catalog list -f addons/',
      'outfitter catalog refresh platform -n fleet',
      'outfitter catalog show agent --catalog platform -n fleet',
    );
  const add = (name: string, description: string, example: string): CliCommand =>
    catalog
      .command(name)
      .description(description)
      .addOptions(CATALOG_OPTIONS)
      .examples(`outfitter catalog ${name} ${example}`);
  add('list', "List a catalog's add-ons", '--catalog platform -n fleet').action(async (flags: CatalogFlags) =>
    (await import('./run.js')).listAddons(flags),
  );
  add('show', "Show an add-on's versions and values", 'cloud-provider-aws')
    .argument('<add-on>', 'name of the add-on')
    .action(async (name: string, flags: CatalogFlags) => (await import('./run.js')).showAddon(name, flags));
  catalog
    .command('refresh')
    .summary('Fetch an AddonCatalog now')
    .description(
      'Make the controller fetch an AddonCatalog now, as a pipeline would after a push, and wait until its add-ons and the Directory entries that read it have the new commit. Exits with 1 if that commit cannot be used.',
    )
    .argument('<catalog>', 'name of the AddonCatalog')
    .addOptions(REFRESH_OPTIONS)
    .examples('git push && outfitter catalog refresh platform -n fleet')
    .action(async (name: string, flags: RefreshFlags) => (await import('./refresh.js')).refreshCatalog(name, flags));
}
