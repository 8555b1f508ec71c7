import { Option } from '@commander-js/extra-typings';
import { mirror, repeated } from '../shared/flag-values.js';
import {
  CA_FILE_OPTION,
  filenameOption,
  LOCAL_FOLDER_OPTIONS,
  MIRROR_LOGIN_OPTION,
  namespaceOption,
  outputOption,
  type FlagsOf,
} from '../shared/flags.js';

export const LINT_OPTIONS = [
  filenameOption().hideHelp(),
  ...LOCAL_FOLDER_OPTIONS,
  namespaceOption('namespace for objects that specify none'),
  new Option('--strict', 'treat warnings as errors'),
  new Option('--fetch', 'also download and render charts, and fetch catalogs that have no folder'),
  new Option('--registry-mirror <from=to>', 'with --fetch, redirect charts (repeatable)').argParser(repeated(mirror)),
  MIRROR_LOGIN_OPTION,
  CA_FILE_OPTION,
  outputOption(),
] as const;

export type LintFlags = FlagsOf<typeof LINT_OPTIONS>;
