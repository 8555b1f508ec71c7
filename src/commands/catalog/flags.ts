import { Option } from '@commander-js/extra-typings';
import { milliseconds, trueOrFalse } from '../shared/flag-values.js';
import { outputOption, SERVER_OPTIONS, type FlagsOf } from '../shared/flags.js';

/** The options of `catalog list` and `catalog show`. */
export const CATALOG_OPTIONS = [
  new Option('-f, --filename <folder>', 'read a local folder of add-ons (default: the built-in catalog)'),
  new Option('--catalog <name>', 'read this AddonCatalog from the management cluster, at the commit in use'),
  outputOption(),
  ...SERVER_OPTIONS,
] as const;

export const REFRESH_OPTIONS = [
  new Option('--wait [bool]', 'wait for the result').argParser(trueOrFalse).default(true),
  new Option('--timeout <duration>', 'stop waiting after this long, and exit with 1')
    .argParser(milliseconds)
    .default(300_000, '5m'),
  ...SERVER_OPTIONS,
] as const;

export type CatalogFlags = FlagsOf<typeof CATALOG_OPTIONS>;
export type RefreshFlags = FlagsOf<typeof REFRESH_OPTIONS>;
