import { Option } from 'commander';
import { milliseconds, trueOrFalse } from '../shared/flag-values.js';
import type { CliCommand } from '../shared/flags.js';
import type { RefreshFlags } from './refresh.js';
import type { Flags } from './run.js';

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
  catalog
    .command('refresh')
    .summary('Fetch an AddonCatalog now')
    .description(
      'Make the controller fetch an AddonCatalog now, as a pipeline would after a push, and wait until its add-ons and the Directory entries that read it have the new commit. Exits with 1 if that commit cannot be used.',
    )
    .argument('<catalog>', 'name of the AddonCatalog')
    .option('--wait [bool]', 'wait for the result', trueOrFalse, true)
    .addOption(
      new Option('--timeout <duration>', 'stop waiting after this long, and exit with 1')
        .argParser(milliseconds)
        .default(300_000, '5m'),
    )
    .serverOptions()
    .examples('git push && outfitter catalog refresh platform -n fleet')
    .action(async (name: string, flags: RefreshFlags) => (await import('./refresh.js')).refresh(name, flags));
}
