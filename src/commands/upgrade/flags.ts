import { InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { KUBERNETES_VERSION } from '../../api/names.js';
import { positiveInteger } from '../shared/flag-values.js';
import {
  CLUSTER_OPTION,
  DOWNLOAD_OPTIONS,
  filenameOption,
  LOCAL_FOLDER_OPTIONS,
  outputOption,
  SELECTOR_OPTION,
  SERVER_OPTIONS,
  type FlagsOf,
} from '../shared/flags.js';

export const UPGRADE_CHECK_OPTIONS = [
  new Option('--to <version>', 'Kubernetes version, such as 1.35 or v1.35.2')
    .argParser(kubernetesVersion)
    .makeOptionMandatory(),
  CLUSTER_OPTION,
  SELECTOR_OPTION,
  new Option('-A, --all-namespaces', 'check the Clusters of all namespaces'),
  filenameOption(),
  ...LOCAL_FOLDER_OPTIONS,
  ...DOWNLOAD_OPTIONS,
  new Option('--concurrency <count>', 'number of clusters to check at once').argParser(positiveInteger).default(50),
  outputOption('wide'),
  ...SERVER_OPTIONS,
] as const;

export type UpgradeCheckFlags = FlagsOf<typeof UPGRADE_CHECK_OPTIONS>;

function kubernetesVersion(text: string): string {
  if (KUBERNETES_VERSION.test(text)) return text;
  throw new InvalidArgumentError('It must be a Kubernetes version such as 1.35 or v1.35.2.');
}
