import { Option } from '@commander-js/extra-typings';
import {
  CONNECTION_OPTIONS,
  DOWNLOAD_OPTIONS,
  filenameOption,
  LOCAL_FOLDER_OPTIONS,
  namespaceOption,
  outputOption,
  type FlagsOf,
} from '../shared/flags.js';

export const OUTDATED_OPTIONS = [
  filenameOption(),
  new Option('-A, --all-namespaces', 'check the sets of all namespaces (the default without -n)'),
  ...LOCAL_FOLDER_OPTIONS,
  ...DOWNLOAD_OPTIONS,
  outputOption('wide'),
  namespaceOption('only the sets of this namespace; with -f, the namespace for objects that specify none'),
  ...CONNECTION_OPTIONS,
] as const;

export type OutdatedFlags = FlagsOf<typeof OUTDATED_OPTIONS>;
