import { Option } from '@commander-js/extra-typings';
import { pastTime } from '../shared/flag-values.js';
import { ALL_NAMESPACES_OPTION, CLUSTER_OPTION, outputOption, SERVER_OPTIONS, type FlagsOf } from '../shared/flags.js';

export const HISTORY_OPTIONS = [
  CLUSTER_OPTION,
  new Option('--since <time>', 'only the last 12h or 2d, say, or since a time such as 2026-03-01T22:00:00Z').argParser(
    pastTime,
  ),
  ALL_NAMESPACES_OPTION,
  outputOption('wide'),
  ...SERVER_OPTIONS,
] as const;

export type HistoryFlags = FlagsOf<typeof HISTORY_OPTIONS>;
