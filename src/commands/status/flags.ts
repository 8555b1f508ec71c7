import { Option } from '@commander-js/extra-typings';
import { milliseconds, repeated } from '../shared/flag-values.js';
import { ALL_NAMESPACES_OPTION, outputOption, SELECTOR_OPTION, SERVER_OPTIONS, type FlagsOf } from '../shared/flags.js';

export const STATUS_OPTIONS = [
  new Option('--cluster <name>', 'show this Cluster in detail, and why other sets skip it').argParser(repeated(String)),
  SELECTOR_OPTION,
  ALL_NAMESPACES_OPTION,
  new Option(
    '--version [name@version]',
    'list the clusters that run a version of an add-on or chart: cilium@1.16, "cilium<1.17", cilium, 1.16.3, or nothing for all',
  ).conflicts(['watch', 'wait']),
  new Option('-w, --watch', 'print the status again after each change'),
  new Option('--wait', 'wait until everything is ready'),
  new Option('--timeout <duration>', 'stop watching or waiting after this long, and exit with 1').argParser(
    milliseconds,
  ),
  outputOption('wide'),
  ...SERVER_OPTIONS,
] as const;

export type StatusFlags = FlagsOf<typeof STATUS_OPTIONS>;
