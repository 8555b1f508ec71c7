import { Option } from '@commander-js/extra-typings';
import { fullKubernetesVersion, positiveInteger, repeated } from '../shared/flag-values.js';
import { outputOption, RENDERING_OPTIONS, type FlagsOf } from '../shared/flags.js';

export const DIFF_OPTIONS = [
  ...RENDERING_OPTIONS,
  new Option('--delete <set>', 'also preview the deletion of this set (repeatable)').argParser(repeated(String)),
  new Option('--base <folder>', 'a checkout from before the change; sets that only it has count as deleted'),
  new Option('--offline', 'compare with --base, and contact no cluster').conflicts(['kubeconfig', 'context', 'delete']),
  new Option('--summary', 'name the objects that change, without their fields').conflicts('details'),
  new Option('--details', 'show every changed field, however long the diff is'),
  new Option('--set <name>', 'only this set, in detail (repeatable)').argParser(repeated(String)),
  new Option('--kubernetes-version <version>', "with --offline, version to assume if a cluster's is unknown").argParser(
    fullKubernetesVersion,
  ),
  new Option('--skip-unreachable', 'report clusters that cannot be compared, but do not treat them as an error'),
  new Option('--concurrency <count>', 'number of clusters to compare at once').argParser(positiveInteger).default(50),
  outputOption('wide', 'markdown'),
] as const;

export type DiffFlags = FlagsOf<typeof DIFF_OPTIONS>;
