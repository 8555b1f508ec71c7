import { Option } from '@commander-js/extra-typings';
import { fullKubernetesVersion } from '../shared/flag-values.js';
import {
  CONNECTION_OPTIONS,
  DOWNLOAD_OPTIONS,
  filenameOption,
  LOCAL_FOLDER_OPTIONS,
  namespaceOption,
  outputOption,
  type FlagsOf,
} from '../shared/flags.js';

export const VALUES_OPTIONS = [
  new Option('--cluster <name>', 'the Cluster, as NAME or NAMESPACE/NAME').makeOptionMandatory(),
  filenameOption(),
  ...LOCAL_FOLDER_OPTIONS,
  new Option('--latest', "use the set's newest revision, even if its rollout has not reached the cluster"),
  new Option('--show-secrets', 'show values that come from Secrets'),
  new Option('--kubernetes-version <version>', "version to assume if the cluster's is unknown").argParser(
    fullKubernetesVersion,
  ),
  ...DOWNLOAD_OPTIONS,
  namespaceOption("namespace to use (default: the context's)"),
  ...CONNECTION_OPTIONS,
  outputOption('wide'),
] as const;

export type ValuesFlags = FlagsOf<typeof VALUES_OPTIONS>;
