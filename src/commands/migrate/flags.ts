import { InvalidArgumentError, Option } from '@commander-js/extra-typings';
import type { WrittenName } from '../../migrate/conversion.js';
import { namedFolder, repeated } from '../shared/flag-values.js';
import { ALL_NAMESPACES_OPTION, filenameOption, outputOption, SERVER_OPTIONS, type FlagsOf } from '../shared/flags.js';

export const MIGRATE_OPTIONS = [
  filenameOption(),
  ALL_NAMESPACES_OPTION,
  new Option('-l, --selector <labels>', 'only objects on the management cluster that match these labels'),
  new Option('--source <name=folder>', "a local checkout of Flux's source of that name (repeatable)").argParser(
    repeated(namedFolder),
  ),
  new Option('--cluster <name>', 'the Cluster that Flux runs on, as NAME or NAMESPACE/NAME').argParser(clusterName),
  new Option('--out <folder>', 'write a file for each set, and the steps as a script, to this new folder').conflicts(
    'output',
  ),
  outputOption(),
  ...SERVER_OPTIONS,
] as const;

export type MigrateFlags = FlagsOf<typeof MIGRATE_OPTIONS>;

function clusterName(text: string): WrittenName {
  const [, namespace, name] = /^(?:([a-z\d][a-z\d-]*)\/)?([a-z\d][a-z\d.-]*)$/.exec(text) ?? [];
  if (name) return { name, namespace };
  throw new InvalidArgumentError('It must be NAME or NAMESPACE/NAME.');
}
